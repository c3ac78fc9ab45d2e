"""How the model's arithmetic is arranged for a device. Every formulation computes the same function."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

# The chunked CRF does `tags` times the work of the token-by-token scan, but in far fewer steps. Above this value of
# rows × tags², an H100 should lose more on that work than it saves on kernel launches. This is an estimate; `.ci/gpu`
# times both.
_MOST_CHUNKED_CELLS = 600_000


@dataclass(frozen=True)
class Formulation:
    dtype: Any = jnp.float32
    """The dtype of the operands of matrix products."""
    for_accelerator: bool = False
    """Prefer a few large kernels, few sequential steps and short compile times, even if that needs more arithmetic."""
    on_cpu: bool = True
    """Whether the actual device is a CPU. A CPU can also run the accelerator formulation."""
    has_cudnn_attention: bool = False
    on_tpu: bool = False

    @property
    def precision(self) -> str:
        return jnp.dtype(self.dtype).name

    @property
    def rounding(self) -> str:
        """A name for how values are rounded. Formulations with the same name agree up to float32 error."""
        return self.precision + ("-between-products" if self.for_accelerator and self.precision != "float32" else "")

    def chunks_crf(self, rows: int, tags: int) -> bool:
        """Return whether the CRF should process a row in parallel chunks, rather than token by token.

        A TPU never does: its loops launch no kernel per iteration, and it is slow at the chunked Viterbi's gathers.
        """
        return self.for_accelerator and not self.on_tpu and rows * tags**2 <= _MOST_CHUNKED_CELLS

    def stored(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """Cast a value to the dtype that it is stored in between kernels. Fewer bytes make an accelerator faster."""
        return x.astype(self.dtype) if self.for_accelerator else x


PLAIN = Formulation()
"""Float32, in the CPU's formulation."""
