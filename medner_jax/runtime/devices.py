"""Finding the devices, and placing arrays on them."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

import jax

from medner_jax.config import Device
from medner_jax.errors import MednerError

AXIS = "batch"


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
    if jax.default_backend() == "cpu" and not asked_for_cpu and has_nvidia_card():
        raise MednerError(
            "This machine has an NVIDIA card, but JAX sees only the CPU. Install its CUDA build with "
            '`pip install "jax[cuda12]"` (on Windows, inside WSL2), or pass --device cpu to use the CPU.'
        )
    return jax.devices()


def has_nvidia_card() -> bool:
    tool = shutil.which("nvidia-smi")
    return bool(tool and b"GPU " in subprocess.run([tool, "-L"], capture_output=True, check=False).stdout)


def host_device() -> Any:
    """The CPU, for small jobs that an accelerator would spend longer compiling. JAX_PLATFORMS may have hidden it."""
    platforms = jax.config.values["jax_platforms"]
    return jax.local_devices(backend="cpu" if not platforms or "cpu" in platforms else None)[0]


def replicate(tree: Any, devices: Sequence[Any]) -> Any:
    """A copy on each of these local devices, at its true shape, which is how `pmap` takes it without a transfer."""
    return jax.device_put(tree, shardings(devices)[0])


def shardings(devices: Sequence[Any]) -> tuple[jax.NamedSharding, jax.NamedSharding]:
    """For weights, which every device has whole, and for a batch, whose first axis they share out."""
    mesh = jax.sharding.Mesh(devices, (AXIS,))
    return jax.NamedSharding(mesh, jax.P()), jax.NamedSharding(mesh, jax.P(AXIS))
