"""Matrix products, which are nearly all of the model's work, in the form that each platform runs fastest."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float

EXACT = jax.lax.Precision.HIGHEST  # Otherwise accelerators round float32 operands.


def einsum(subscripts: str, a: Array, b: Array, dtype: Any) -> Array:
    """Operands in `dtype`, result in float32: on a CPU, a bfloat16 result is slower than all float32."""
    precision = EXACT if dtype == jnp.float32 else None
    return jnp.einsum(
        subscripts, a.astype(dtype), b.astype(dtype), precision=precision, preferred_element_type=jnp.float32
    )


def matmul(x: Float[Array, "*lead I"], kernel: Float[Array, "I O"], dtype: Any) -> Float[Array, "*lead O"]:
    flat = x.reshape(-1, x.shape[-1])
    product = einsum("ni,io->no", flat, kernel, dtype) if dtype == jnp.float32 else _bfloat16(flat, kernel)
    return product.reshape(*x.shape[:-1], -1)


def _product(a: Float[Array, "N I"], b: Float[Array, "I O"]) -> Float[Array, "N O"]:
    return einsum("ni,io->no", a, b, jnp.bfloat16)


@jax.custom_vjp
def _bfloat16(x: Float[Array, "N I"], kernel: Float[Array, "I O"]) -> Float[Array, "N O"]:
    return _product(x, kernel)


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return _product(x, kernel), (x, kernel)


def _backward(operands: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, kernel = operands
    return _product(gradient, _transposed(kernel)), _product(_transposed(x), gradient)


_bfloat16.defvjp(_forward, _backward)


def _transposed(a: Float[Array, "M N"]) -> Float[Array, "N M"]:
    # XLA folds a plain transpose into the product, and its fast CPU kernel then does not apply.
    return jax.lax.platform_dependent(
        a.T, cpu=lambda t: with_layout_constraint(t, Layout((0, 1))), default=lambda t: t
    )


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
