"""Setting JAX up for the machine: devices, precision and the compilation cache."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from medner_jax.config import Device, Precision
from medner_jax.errors import MednerError
from medner_jax.files import cache_folder

AXIS = "batch"

_CACHE_BYTES = 2 * 2**30


def start_backend() -> None:
    """Starts JAX on its devices, which fails if a plugin is missing or another process holds a TPU."""
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).split("\n")[0] or "no backend was found"
        raise MednerError(
            f"JAX could not start ({cause}). Mend that, or set JAX_PLATFORMS=cpu to use the CPU."
        ) from error


def training_devices(device: Device) -> list[Any]:
    """Every device that a run will use. A GPU that JAX cannot see would make hours of minutes, so it stops."""
    if device == "cpu":
        return jax.devices("cpu")
    asked_for_cpu = jax.config.values["jax_platforms"] == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if jax.default_backend() == "cpu" and not asked_for_cpu and _has_nvidia_card():
        raise MednerError(
            "This machine has an NVIDIA card, but JAX sees only the CPU. Install its CUDA build with "
            '`pip install "jax[cuda12]"` (on Windows, inside WSL2), or pass --device cpu to use the CPU.'
        )
    return jax.devices()


def _has_nvidia_card() -> bool:
    tool = shutil.which("nvidia-smi")
    return bool(tool and b"GPU " in subprocess.run([tool, "-L"], capture_output=True, check=False).stdout)


def product_dtype(precision: Precision, device: Any) -> Any:
    """The operand type of matrix products. Sums, weights and the CRF are always float32."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise MednerError(f"The precision must be auto, float32 or bfloat16, not {precision!r}.")
    if precision == "auto":
        return jnp.bfloat16 if _gains_by_bfloat16(device) else jnp.float32
    return getattr(jnp, precision)


def _gains_by_bfloat16(device: Any) -> bool:
    if device.platform == "cpu":
        features = Path("/proc/cpuinfo")
        return features.exists() and "avx512_bf16" in features.read_text()
    if device.platform == "gpu":
        capability = str(getattr(device, "compute_capability", ""))
        return capability.replace(".", "").isdigit() and float(capability) >= 8
    return device.platform == "tpu"


def use_compilation_cache() -> None:
    """Keeps compiled programs between processes, unless the caller has set JAX's cache up already."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    try:
        folder = cache_folder("compiled")
    except OSError:  # A read-only home only costs compile time.
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)


def replicated(tree: Any, devices: Sequence[Any]) -> Any:
    """A copy on each of these local devices, at its true shape, which is how `pmap` takes it without a transfer."""
    return jax.device_put(tree, jax.NamedSharding(jax.sharding.Mesh(devices, (AXIS,)), jax.P()))


class OutOfMemory(MednerError):
    def __init__(self, remedy: str) -> None:
        super().__init__(f"Out of memory. {remedy}")


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Turns running out of memory into a message that names the settings which help. The outermost remedy wins."""
    try:
        yield
    except (MemoryError, OutOfMemory) as error:
        raise OutOfMemory(remedy) from error
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
            raise OutOfMemory(remedy) from error
        raise
