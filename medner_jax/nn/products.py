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
    """`a @ b` in float32, from operands in the formulation's type.

    An accelerator rounds the result to that type too, unless it `keeps_float32`. The conversion back is free, since
    it joins the next kernel. On a CPU, a bfloat16 result would be slower than a float32 one.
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
    """The same for stacks of small matrices. On a CPU, XLA fails on some of these in bfloat16, and gains nothing."""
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
    """XLA folds a plain transpose into the product, which on a CPU then runs at half speed."""
    return with_layout_constraint(a.mT, Layout(tuple(range(a.ndim)))) if form.on_cpu else a.mT


class Dense(nn.Module):
    """`nn.Dense` over `matmul`. Parameters named `kernel` are used only as operands, so prediction rounds them once."""

    features: int
    form: Formulation
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    keeps_float32: bool = False
    """For tag scores, where bfloat16 would make ties."""

    def __call__(self, x: Float[Array, "*lead I"]) -> Float[Array, "*lead O"]:
        return _affine(x, *self.weights(x.shape[-1]), self)

    @nn.compact
    def weights(self, inputs: int) -> tuple[Float[Array, "I O"], Float[Array, " O"] | None]:
        kernel = self.param("kernel", self.kernel_init, (inputs, self.features))
        return kernel, self.param("bias", nn.initializers.zeros, (self.features,)) if self.use_bias else None


def apply_together(layers: list[Dense], x: Float[Array, "*lead I"]) -> list[Float[Array, "*lead O"]]:
    """Applies like layers to one input. An accelerator takes one wide product; a CPU would lose by the copying."""
    if not layers[0].form.for_accelerator:
        return [layer(x) for layer in layers]
    weights = [layer.weights(x.shape[-1]) for layer in layers]
    kernel, bias = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *weights)
    return jnp.split(_affine(x, kernel, bias, layers[0]), len(layers), axis=-1)


def _affine(x: Array, kernel: Array, bias: Array | None, layer: Dense) -> Array:
    y = matmul(x, kernel, layer.form, keeps_float32=layer.keeps_float32)
    return y if bias is None else y + jnp.broadcast_to(bias, y.shape)
