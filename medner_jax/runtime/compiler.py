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
    # By default XLA compiles and times dozens of kernels for each matrix product, which takes longer than a whole run.
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,
    # Triton's normalisation kernels take a quarter of the compile time, and inside a loop their weights are copied.
    "xla_disable_hlo_passes": "triton-softmax-rewriter",
}


def choose_formulation(precision: Precision, name: FormulationName, device: Any) -> Formulation:
    """Choose the formulation for a device. This is the only place where hardware decides how the model is computed."""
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
    """Return the XLA options for this package's programs. Other JAX code in the process is not affected."""
    if device.platform == "gpu":
        return _drop_user_options(_GPU_OPTIONS)
    if form.on_cpu and form.for_accelerator:  # Make a CPU round at the same places as an accelerator.
        return _drop_user_options({"xla_allow_excess_precision": False})
    return {}


def set_gpu_options_for_process() -> None:
    """Set the GPU compiler options for the whole process, through XLA_FLAGS. Call this before JAX starts.

    A run on several hosts needs it, because there is no other way to pass options to its `pmap`.
    """
    if has_nvidia_card():
        flags = (f"--{name}={str(value).lower()}" for name, value in _drop_user_options(_GPU_OPTIONS).items())
        os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])


def _drop_user_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that XLA_FLAGS does not mention, so that the user's own settings win."""
    return {name: value for name, value in options.items() if name not in os.environ.get("XLA_FLAGS", "")}


def use_compilation_cache() -> None:
    """Cache compiled programs on disk, unless the caller has already set up JAX's cache."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    try:
        folder = cache_folder("compiled")
    except OSError:  # If the home folder is read-only, work without a cache.
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
