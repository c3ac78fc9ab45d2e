"""Matrix products, which are nearly all of the model's work, in the form that each platform runs fastest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

EXACT = jax.lax.Precision.HIGHEST  # Otherwise accelerators round float32 operands.


def matmul(a: Float[Array, "*lead I"], b: Float[Array, "I O"], dtype: Any) -> Float[Array, "*lead O"]:
    """`a @ b` with operands in `dtype` and a float32 result: on a CPU, a bfloat16 result is slower than float32."""
    return _product(a.reshape(-1, a.shape[-1]), b, dtype).reshape(*a.shape[:-1], -1)


def batched_matmul(
    a: Float[Array, "*batch N I"], b: Float[Array, "*batch I O"], dtype: Any
) -> Float[Array, "*batch N O"]:
    """The same for stacks of small matrices. On a CPU, XLA fails on some of these in bfloat16, and gains nothing."""
    on_cpu = partial(_einsum, "...ni,...io->...no", dtype=jnp.float32)
    return jax.lax.platform_dependent(a, b, cpu=on_cpu, default=partial(_product, dtype=dtype))


def _einsum(subscripts: str, a: Array, b: Array, dtype: Any) -> Array:
    precision = EXACT if dtype == jnp.float32 else None
    return jnp.einsum(
        subscripts, a.astype(dtype), b.astype(dtype), precision=precision, preferred_element_type=jnp.float32
    )


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product(a: Float[Array, "*batch N I"], b: Float[Array, "*batch I O"], dtype: Any) -> Float[Array, "*batch N O"]:
    return _einsum("...ni,...io->...no", a, b, dtype)


def _forward(a: Array, b: Array, dtype: Any) -> tuple[Array, tuple[Array, Array]]:
    a, b = a.astype(dtype), b.astype(dtype)
    return _product(a, b, dtype), (a, b)


def _backward(dtype: Any, operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    a, b = operands
    return _einsum("...no,...io->...ni", gradient, b, dtype), _product(transposed(a), gradient, dtype)


_product.defvjp(_forward, _backward)


def multiplier(weights: Float[Array, "*batch I O"], dtype: Any) -> Callable[[Array], Array]:
    """`batched_matmul` by constant weights, for a scan: the backward pass transposes them once, not at each step."""
    return partial(_times, weights=weights, flipped=transposed(jnp.asarray(weights)), dtype=dtype)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _times(a: Float[Array, "*batch N I"], weights: Array, flipped: Array, dtype: Any) -> Float[Array, "*batch N O"]:
    return batched_matmul(a, weights, dtype)


_times.defvjp(
    lambda a, weights, flipped, dtype: (batched_matmul(a, weights, dtype), flipped),
    lambda dtype, flipped, gradient: (batched_matmul(gradient, flipped, dtype), None, None),
)


def transposed(a: Float[Array, "*batch M N"]) -> Float[Array, "*batch N M"]:
    """For a left operand. XLA folds a plain transpose into the product, which on a CPU then runs at half speed."""
    row_major = Layout(tuple(range(a.ndim)))
    return jax.lax.platform_dependent(a.mT, cpu=lambda t: with_layout_constraint(t, row_major), default=lambda t: t)


class Dense(nn.Module):
    """`nn.Dense` over `matmul`. Parameters named `kernel` are used only as operands in `dtype`."""

    features: int
    dtype: Any
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: Float[Array, "*lead I"]) -> Float[Array, "*lead O"]:
        y = matmul(x, self.param("kernel", self.kernel_init, (x.shape[-1], self.features)), self.dtype)
        if self.use_bias:
            y += jnp.broadcast_to(self.param("bias", nn.initializers.zeros, (self.features,)), y.shape)
        return y
