"""Matrix products, which are nearly all of the model's work, in the form that each platform runs fastest."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

from medner_jax.nn.formulation import Formulation

EXACT = jax.lax.Precision.HIGHEST  # Otherwise accelerators round float32 operands.


def matmul(
    a: Float[Array, "*lead I"], b: Float[Array, "I O"], form: Formulation, *, keeps_float32: bool = False
) -> Float[Array, "*lead O"]:
    """Return `a @ b` as float32, after casting the operands to the formulation's dtype.

    An accelerator rounds the result to that dtype too, unless `keeps_float32` is set. Casting it back costs nothing,
    because the cast is fused into the next kernel. On a CPU, a bfloat16 result would be slower than a float32 one.
    """
    flat = a.reshape(-1, a.shape[-1])
    if form.for_accelerator and not keeps_float32:
        product = jnp.dot(flat.astype(form.dtype), b.astype(form.dtype), precision=_precision(form))
    else:
        product = _product(flat.astype(jnp.float32), b, form)
    return product.astype(jnp.float32).reshape(*a.shape[:-1], -1)


def batched_matmul(
    a: Float[Array, "*batch N I"], b: Float[Array, "*batch I O"], form: Formulation
) -> Float[Array, "*batch N O"]:
    """Multiply batches of small matrices, and return float32.

    A CPU always multiplies them in float32, because there XLA fails on some in bfloat16, and bfloat16 is no faster.
    """
    if form.on_cpu:
        return jnp.matmul(form.stored(a).astype(jnp.float32), form.stored(b).astype(jnp.float32))
    return _product(a.astype(jnp.float32), b.astype(jnp.float32), form)


def _precision(form: Formulation) -> jax.lax.Precision | None:
    return EXACT if form.dtype == jnp.float32 else None


def _einsum(subscripts: str, a: Array, b: Array, form: Formulation) -> Array:
    a, b = a.astype(form.dtype), b.astype(form.dtype)
    return jnp.einsum(subscripts, a, b, precision=_precision(form), preferred_element_type=jnp.float32)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product(
    a: Float[Array, "*batch N I"], b: Float[Array, "*batch I O"], form: Formulation
) -> Float[Array, "*batch N O"]:
    return _einsum("...ni,...io->...no", a, b, form)


def _forward(a: Array, b: Array, form: Formulation) -> tuple[Array, tuple[Array, Array]]:
    a, b = a.astype(form.dtype), b.astype(form.dtype)
    return _product(a, b, form), (a, b)


def _backward(form: Formulation, operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    a, b = operands
    return _einsum("...no,...io->...ni", gradient, b, form), _product(transposed(a, form), gradient, form)


_product.defvjp(_forward, _backward)


def transposed(a: Float[Array, "*batch M N"], form: Formulation) -> Float[Array, "*batch N M"]:
    """Transpose the last two axes, with a real copy on a CPU.

    XLA would fuse a plain transpose into the matrix product, which on a CPU then runs at half speed.
    """
    return with_layout_constraint(a.mT, Layout(tuple(range(a.ndim)))) if form.on_cpu else a.mT


class Dense(nn.Module):
    """A version of `nn.Dense` that uses `matmul`.

    Parameters named `kernel` are used only in matrix products, so prediction can round them once, in advance.
    """

    features: int
    form: Formulation
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    keeps_float32: bool = False
    """Keep the result in float32. Emissions need this, because rounding them to bfloat16 would create ties."""

    def __call__(self, x: Float[Array, "*lead I"]) -> Float[Array, "*lead O"]:
        return _affine(x, *self.weights(x.shape[-1]), self)

    @nn.compact
    def weights(self, inputs: int) -> tuple[Float[Array, "I O"], Float[Array, " O"] | None]:
        kernel = self.param("kernel", self.kernel_init, (inputs, self.features))
        return kernel, self.param("bias", nn.initializers.zeros, (self.features,)) if self.use_bias else None


def apply_together(layers: list[Dense], x: Float[Array, "*lead I"]) -> list[Float[Array, "*lead O"]]:
    """Apply several layers of the same shape to one input.

    An accelerator runs them as one wide matrix product. A CPU does not, because joining the kernels costs too much.
    """
    if not layers[0].form.for_accelerator:
        return [layer(x) for layer in layers]
    weights = [layer.weights(x.shape[-1]) for layer in layers]
    kernel, bias = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *weights)
    return jnp.split(_affine(x, kernel, bias, layers[0]), len(layers), axis=-1)


def _affine(x: Array, kernel: Array, bias: Array | None, layer: Dense) -> Array:
    y = matmul(x, kernel, layer.form, keeps_float32=layer.keeps_float32)
    return y if bias is None else y + jnp.broadcast_to(bias, y.shape)
