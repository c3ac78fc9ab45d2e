"""How programs are compiled for a device: the formulation, XLA's options and the cache."""

import os
from pathlib import Path
from typing import Any, get_args

import jax
import jax.numpy as jnp

from medner_jax.config import FormulationName, Precision
from medner_jax.errors import MednerError
from medner_jax.files import cache_folder
from medner_jax.nn.formulation import Formulation
from medner_jax.runtime.devices import has_nvidia_card

_CACHE_BYTES = 2 * 2**30
_GPU_OPTIONS = {
    # By default XLA compiles and times dozens of its own kernels for each product, which outlasts a whole run.
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,
    # Triton's normalisations take a quarter of the compiling, and in a loop each of their weights is copied.
    "xla_disable_hlo_passes": "triton-softmax-rewriter",
}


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
    if has_nvidia_card():
        flags = (f"--{name}={str(value).lower()}" for name, value in _unless_named(_GPU_OPTIONS).items())
        os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


def _unless_named(options: dict[str, Any]) -> dict[str, Any]:
    """An option that XLA_FLAGS names is left as the user has set it."""
    return {name: value for name, value in options.items() if name not in os.environ.get("XLA_FLAGS", "")}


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
