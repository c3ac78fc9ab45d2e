"""Setting JAX up for the machine: devices, the formulation and the compiler."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import jax
import jax.numpy as jnp

from medner_jax.config import Device, FormulationName, Precision
from medner_jax.errors import MednerError
from medner_jax.files import cache_folder
from medner_jax.nn.formulation import Formulation

AXIS = "batch"

_CACHE_BYTES = 2 * 2**30
_GPU_OPTIONS = {
    # By default XLA compiles and times dozens of its own kernels for each product, which outlasts a whole run.
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,
    # Triton's normalisations take a quarter of the compiling, and in a loop each of their weights is copied.
    "xla_disable_hlo_passes": "triton-softmax-rewriter",
}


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


def choose_formulation(precision: Precision, name: FormulationName, device: Any) -> Formulation:
    """The one place where the hardware decides how the model is computed."""
    if precision not in get_args(Precision):
        raise MednerError(f"The precision must be auto, float32 or bfloat16, not {precision!r}.")
    if name not in get_args(FormulationName):
        raise MednerError(f"The formulation must be auto, cpu or accelerator, not {name!r}.")
    on_cpu, is_native = device.platform == "cpu", _has_bfloat16(device)
    for_accelerator = not on_cpu if name == "auto" else name == "accelerator"
    is_rounded = is_native if precision == "auto" else precision == "bfloat16"
    has_cudnn_attention = device.platform == "gpu" and for_accelerator and is_rounded and is_native
    return Formulation(
        jnp.bfloat16 if is_rounded else jnp.float32,
        for_accelerator,
        on_cpu,
        has_cudnn_attention,
        on_tpu=device.platform == "tpu",
    )


def _has_bfloat16(device: Any) -> bool:
    if device.platform == "cpu":
        features = Path("/proc/cpuinfo")
        return features.exists() and "avx512_bf16" in features.read_text()
    if device.platform == "gpu":
        capability = str(getattr(device, "compute_capability", ""))
        return capability.replace(".", "").isdigit() and float(capability) >= 8
    return device.platform == "tpu"


def compiler_options(form: Formulation, device: Any) -> dict[str, Any]:
    """For our own programs alone."""
    if device.platform == "gpu":
        return _unless_named(_GPU_OPTIONS)
    if form.on_cpu and form.for_accelerator:  # So that a CPU really rounds where an accelerator does.
        return _unless_named({"xla_allow_excess_precision": False})
    return {}


def set_gpu_options_for_process() -> None:
    """For a run on several hosts, whose `pmap` can be given options in no other way. Call it before JAX starts."""
    if _has_nvidia_card():
        flags = (f"--{name}={str(value).lower()}" for name, value in _unless_named(_GPU_OPTIONS).items())
        os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


def _unless_named(options: dict[str, Any]) -> dict[str, Any]:
    """An option that XLA_FLAGS names is left as the user has set it."""
    return {name: value for name, value in options.items() if name not in os.environ.get("XLA_FLAGS", "")}


def host_device() -> Any:
    """The CPU, for small jobs that an accelerator would spend longer compiling. JAX_PLATFORMS may have hidden it."""
    platforms = jax.config.values["jax_platforms"]
    return jax.local_devices(backend="cpu" if not platforms or "cpu" in platforms else None)[0]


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
    return jax.device_put(tree, shardings(devices)[0])


def shardings(devices: Sequence[Any]) -> tuple[jax.NamedSharding, jax.NamedSharding]:
    """For weights, which every device has whole, and for a batch, whose first axis they share out."""
    mesh = jax.sharding.Mesh(devices, (AXIS,))
    return jax.NamedSharding(mesh, jax.P()), jax.NamedSharding(mesh, jax.P(AXIS))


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
