"""How the model's arithmetic is arranged for a device. Every formulation computes the same function."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

# The chunked CRF does `tags` times the scan's work, to save most of its steps. Past this many rows × tags², an H100
# should spend longer on that work than on the scan's launches. This is an estimate; `.ci/gpu` times both.
_MOST_CHUNKED_CELLS = 600_000


@dataclass(frozen=True)
class Formulation:
    dtype: Any = jnp.float32
    """Of the operands of matrix products."""
    for_accelerator: bool = False
    """Prefer few large kernels, few sequential steps and little compiling, even where that is more arithmetic."""
    on_cpu: bool = True
    """Where it really runs. A CPU can run the accelerator's formulation too."""
    has_cudnn_attention: bool = False
    on_tpu: bool = False

    @property
    def precision(self) -> str:
        return jnp.dtype(self.dtype).name

    @property
    def rounding(self) -> str:
        """Differs between formulations whose results may differ by more than float32's errors."""
        return self.precision + ("-between-products" if self.for_accelerator and self.precision != "float32" else "")

    def chunks_crf(self, rows: int, tags: int) -> bool:
        """Whether the CRF runs over chunks of a row at once, rather than token by token.

        A TPU keeps the scan: it launches nothing for a loop's turn, and is slow at the chunked Viterbi's gathers.
        """
        return self.for_accelerator and not self.on_tpu and rows * tags**2 <= _MOST_CHUNKED_CELLS

    def stored(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """A value as it waits in memory between kernels. An accelerator's speed depends on those bytes."""
        return x.astype(self.dtype) if self.for_accelerator else x


PLAIN = Formulation()
"""Float32, in the CPU's formulation."""
