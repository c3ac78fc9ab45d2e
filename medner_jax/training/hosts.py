"""Training on several hosts. Only the first (the leader) uses the Hub and the run folder, and it informs the others."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from medner_jax.config import Device
from medner_jax.errors import MednerError
from medner_jax.progress import silence
from medner_jax.runtime.compiler import set_gpu_options_for_process
from medner_jax.runtime.devices import start_backend

Value = TypeVar("Value")


def join(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    *,
    device: Device = "auto",
) -> None:
    """Connect to the other hosts, if there are any. They are found from the arguments, Slurm or the TPU pod."""
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")  # Before JAX starts, this keeps it from claiming a card's memory.
    given = [value is not None for value in (coordinator, processes, process_id)]
    if any(given) and not all(given):
        raise MednerError("--coordinator, --processes and --process-id go together. Give all three.")
    if processes is not None and process_id not in range(processes):
        raise MednerError(f"--process-id must be from 0 to {processes - 1}.")
    if not jax.distributed.is_initialized():
        if all(given):
            set_gpu_options_for_process()
            jax.distributed.initialize(coordinator, processes, process_id, cluster_detection_method="deactivate")
        elif (found := cluster_arguments(os.environ)) is not None:
            set_gpu_options_for_process()
            try:
                jax.distributed.initialize(**found)
            except RuntimeError as error:
                # A program that has used JAX already cannot join. That is harmless only if it is alone.
                if "before" not in str(error) or jax.process_count() > 1 or "SLURM_STEP_NUM_TASKS" in os.environ:
                    raise MednerError(f"Could not join the other hosts: {error}") from error
    start_backend()
    if jax.distributed.is_initialized() and not is_leader():
        silence()


def cluster_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the arguments that `jax.distributed.initialize` cannot detect itself, or None for a single process."""
    # Do not use SLURM_NTASKS: a batch script sets it too, although without srun only one process is running.
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        visible = [card for card in environment.get("CUDA_VISIBLE_DEVICES", "").split(",") if card]
        alone_on_node = environment["SLURM_STEP_NUM_TASKS"] == environment.get("SLURM_STEP_NUM_NODES")
        # By default JAX uses only GPU number SLURM_LOCALID. That is right only if a node's tasks share its GPUs.
        if visible and (alone_on_node or len(visible) == 1):
            return {"local_device_ids": list(range(len(visible)))}
        return {}
    if "TPU_WORKER_HOSTNAMES" in environment:
        return {} if "," in environment["TPU_WORKER_HOSTNAMES"] else None
    # Importing JAX sets TPU_ML_PLATFORM if there are TPU chips. A Cloud TPU VM can look up its pod, even a one-host
    # pod.
    return {} if "TPU_ML_PLATFORM" in environment and "TPU_SKIP_MDS_QUERY" not in environment else None


def is_leader() -> bool:
    return jax.process_index() == 0


def own_devices(devices: Sequence[Any]) -> list[Any]:
    return [device for device in devices if device.process_index == jax.process_index()]


def from_leader(decide: Callable[[], Value]) -> Value:
    """Run `decide` on the first host. Every host gets its result, which must be plain JSON, or its error."""
    if jax.process_count() == 1:
        return decide()
    outcome: dict[str, Any] = {}
    if is_leader():
        try:
            outcome = {"value": decide()}
        except (MednerError, OSError) as error:
            outcome = {"error": str(error)}
    outcome = gather(outcome)[0]
    if "error" in outcome:
        raise MednerError(outcome["error"])
    return outcome["value"]


def gather(value: Value) -> list[Value]:
    """Return every host's value, in host order. The values must be plain JSON."""
    if jax.process_count() == 1:
        return [value]
    encoded = json.dumps(value).encode()
    longest = multihost_utils.process_allgather(np.int32(len(encoded))).max()
    padded = multihost_utils.process_allgather(np.frombuffer(encoded.ljust(longest), np.uint8))
    return [json.loads(row.tobytes()) for row in padded]


def arrays_from_leader(tree: Any, shapes: Any) -> Any:
    """Broadcast the first host's tree of arrays. Other hosts ignore their `tree` and use only `shapes`."""
    if jax.process_count() == 1:
        return tree
    if not is_leader():
        tree = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes)
    return multihost_utils.broadcast_one_to_all(tree)
