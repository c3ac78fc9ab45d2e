"""A GPU that is only described, for which XLA compiles on any machine, and what a compiled program would cost it.

This needs JAX's CUDA plugin (the `cuda` extra). It uses private parts of JAX, since no public interface compiles
for a platform without a device, so it is held to the version in tested-versions.txt.
"""

import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

import jax
from jax._src import xla_bridge
from jax._src.cudnn import fused_attention_stablehlo


class Card(NamedTuple):
    """From NVIDIA's data sheets and the CUDA programming guide's table of compute capabilities."""

    name: str
    major: int
    minor: int
    cores: int
    fpus_per_core: int
    clock_ghz: float
    threads_per_core: int
    shared_kib_per_core: int
    shared_kib_per_block: int
    l2_mib: int
    gb_per_second: int
    memory_mib: int


CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", 9, 0, 132, 128, 1.98, 2048, 228, 227, 50, 3352, 81_000),
    "t4": Card("Tesla T4", 7, 5, 40, 64, 1.59, 1024, 64, 64, 4, 320, 15_000),
}
_CUDNN_MINOR = 10


def described_device(card: Card) -> Any:
    """Call this before JAX starts a backend."""
    facts = {
        "core_count": card.cores,
        "fpus_per_core": card.fpus_per_core,
        "clock_rate_ghz": card.clock_ghz,
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "threads_per_core_limit": card.threads_per_core,
        "registers_per_core_limit": 2**16,
        "registers_per_block_limit": 2**16,
        "shared_memory_per_block": 48 * 2**10,
        "shared_memory_per_block_optin": card.shared_kib_per_block * 2**10,
        "shared_memory_per_core": card.shared_kib_per_core * 2**10,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
        "memory_bandwidth": card.gb_per_second * 10**9,
        "l2_cache_size": card.l2_mib * 2**20,
        "device_memory_size": card.memory_mib * 2**20,
    }
    listed = " ".join(f"{name}: {value}" for name, value in facts.items())
    description = (
        f"gpu_device_info {{ cuda_compute_capability {{ major: {card.major} minor: {card.minor} }} {listed} }} "
        f'platform_name: "CUDA" dnn_version_info {{ major: 9 minor: {_CUDNN_MINOR} }} '
        f'device_description_str: "{card.name}"'
    )
    jax.config.update("jax_platforms", "cpu")
    xla_bridge._discover_and_register_pjrt_plugins()
    if "cuda" not in xla_bridge._topology_factories:
        raise SystemExit('This needs JAX\'s CUDA plugin, though no card: pip install -e ".[cuda]"')
    # JAX would ask the installed cuDNN, which it has not loaded on a machine without a card.
    fused_attention_stablehlo.check_cudnn_version = lambda: 90_000 + 100 * _CUDNN_MINOR
    topology: Any = xla_bridge._topology_factories["cuda"](card.name, target_config=description, topology="1x1x1")
    return topology._make_compile_only_devices()[0]


class Cost(NamedTuple):
    launches: int
    """Kernels, library calls and copies. A loop's body counts once for each turn."""
    in_loops: int
    written_mb: float
    """Their results, in loops too. An update in place counts only what it changes, and library scratch is left out."""


class _Instruction(NamedTuple):
    result: str
    operation: str
    rest: str


_HEADING = re.compile(r"(ENTRY )?%(\S+) \(")
_INSTRUCTION = re.compile(r"  (?:ROOT )?%(\S+) = (.*?) ([a-z-]+)\((.*)")
_ARRAY = re.compile(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
_NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "partition-id"}


def cost_of(program: str) -> Cost:
    """Of a compiled program's text."""
    computations: dict[str, dict[str, _Instruction]] = defaultdict(dict)
    current = ""
    for line in program.splitlines():
        if heading := _HEADING.match(line):
            current = "" if heading[1] else heading[2]
        elif found := _INSTRUCTION.match(line):
            computations[current][found[1]] = _Instruction(*found.groups()[1:])

    def of_computation(name: str) -> Cost:
        costs = [of_instruction(each, name) for each in computations[name].values() if each.operation not in _NO_KERNEL]
        return Cost(*map(sum, zip(Cost(0, 0, 0), *costs, strict=True)))

    def of_instruction(instruction: _Instruction, parent: str) -> Cost:
        result, operation, rest = instruction
        if operation == "while":
            turns = int(_first(r'"known_trip_count":\{"n":"(\d+)"', rest))
            body = of_computation(_first(r"body=%([\w.-]+)", rest))
            return Cost(turns * body.launches, turns * body.launches, turns * body.written_mb)
        if operation == "call":
            return of_computation(_first(r"to_apply=%([\w.-]+)", rest))
        if operation == "custom-call" and result.startswith("("):
            result = result.rpartition(", ")[0]  # The last result is the library's scratch.
        inner = computations[_first(r"calls=%([\w.-]+)", rest)] if operation == "fusion" else {"": instruction}
        written = _megabytes(result)
        for each in inner.values():
            if each.operation == "dynamic-update-slice":
                update = (inner if operation == "fusion" else computations[parent])[
                    re.findall(r"%([\w.-]+)", each.rest)[1]
                ]
                written -= _megabytes(each.result) - _megabytes(update.result)
        return Cost(1, 0, max(written, 0))

    return of_computation("")


def _first(pattern: str, text: str) -> str:
    return re.findall(pattern, text)[0]


def _megabytes(arrays: str) -> float:
    sizes = (
        int(bits or 8) / 8 * math.prod(map(int, filter(None, axes.split(",")))) for bits, axes in _ARRAY.findall(arrays)
    )
    return sum(sizes) / 1e6
