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
    """Start JAX on its devices. Raise if that fails, as when a plugin is missing or another process holds the TPU."""
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).split("\n")[0] or "no backend was found"
        raise MednerError(
            f"JAX could not start ({cause}). Mend that, or set JAX_PLATFORMS=cpu to use the CPU."
        ) from error


def training_devices(device: Device) -> list[Any]:
    """Return the devices to train on. Raise if JAX cannot see the GPU, because training on the CPU takes hours."""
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
    """Return the CPU device, for small jobs that would take longer to compile on an accelerator.

    If JAX_PLATFORMS hides the CPU, return the default device instead.
    """
    platforms = jax.config.values["jax_platforms"]
    return jax.local_devices(backend="cpu" if not platforms or "cpu" in platforms else None)[0]


def replicate(tree: Any, devices: Sequence[Any]) -> Any:
    """Copy the tree to each of these local devices, with no added device axis. `pmap` then needs no transfer."""
    return jax.device_put(tree, shardings(devices)[0])


def shardings(devices: Sequence[Any]) -> tuple[jax.NamedSharding, jax.NamedSharding]:
    """Return two shardings: one that replicates the weights, and one that splits a batch along its first axis."""
    mesh = jax.sharding.Mesh(devices, (AXIS,))
    return jax.NamedSharding(mesh, jax.P()), jax.NamedSharding(mesh, jax.P(AXIS))
