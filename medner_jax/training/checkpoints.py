"""Training checkpoints. They are written atomically in the background, and only the newest two are kept."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from medner_jax.errors import MednerError
from medner_jax.files import remove
from medner_jax.model.export import checksum
from medner_jax.model.orbax_io import array_handler, quiet_orbax, summarise_error, this_process_alone
from medner_jax.progress import say

_KEPT = 2  # The older one is there in case the newer is damaged.


def saved_steps(folder: Path) -> list[int]:
    return [int(entry.name) for entry in folder.glob("*") if entry.name.isdecimal()]


class Checkpoints:
    """A run's checkpoints. Each holds some JSON notes and NumPy arrays, which restore on any number of devices."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._manager: ocp.CheckpointManager | None = None

    def restore(self, shapes: Any) -> tuple[Any, dict[str, Any]] | None:
        """Return the newest intact checkpoint, as a tree like `shapes` and its notes, or None if there are none."""
        damaged = []
        for step in sorted(saved_steps(self._folder), reverse=True):
            try:
                arrays, notes = self._read(step)
            except (MemoryError, PermissionError):
                raise
            except Exception as error:  # Orbax raises plain Exception for some kinds of damage.
                say(f"The checkpoint of step {step} is damaged ({summarise_error(error)}).")
                damaged.append(step)
                continue
            expected, structure = jax.tree.flatten(shapes)
            if list(map(np.shape, arrays)) != list(map(np.shape, expected)):
                raise MednerError(
                    f"The checkpoints in {self._folder} do not fit this model: has the encoder's folder changed? "
                    "Put it back as it was, or choose another --out."
                )
            self._set_aside(damaged)
            return jax.tree.unflatten(structure, arrays), notes
        if damaged:
            raise MednerError(
                f"No checkpoint in {self._folder} can be read. If the storage was failing, run the command again. "
                "Otherwise empty that folder, and training will start from its backup or from the beginning."
            )
        return None

    def _read(self, step: int) -> tuple[list[np.ndarray], dict[str, Any]]:
        wanted = ocp.args.Composite(arrays=ocp.args.PyTreeRestore(), notes=ocp.args.JsonRestore())
        with quiet_orbax():
            found = self._open().restore(step, args=wanted)
        arrays, notes = found["arrays"]["leaves"], dict(found["notes"])
        if checksum(arrays) != notes.pop("checksum"):
            raise ValueError("its contents have changed")
        return arrays, notes

    def _set_aside(self, steps: list[int]) -> None:
        """Move damaged checkpoints to `damaged/`. Otherwise Orbax would refuse to save any earlier step."""
        self.close()
        if steps:
            remove(self._folder / "damaged")
            (self._folder / "damaged").mkdir()
        for step in steps:
            (self._folder / str(step)).rename(self._folder / "damaged" / str(step))

    def save(self, step: int, tree: Any, notes: dict[str, Any]) -> None:
        """Start saving a checkpoint.

        This returns once the arrays are copied, so the caller may donate their buffers.
        """
        self.wait()
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]
        contents = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave({"leaves": arrays}),
            notes=ocp.args.JsonSave({**notes, "checksum": checksum(arrays)}),
        )
        with self._report_write_errors():
            # Check the space first, because a completely full disk would harm other programs that write to it.
            if shutil.disk_usage(self._folder).free < sum(array.nbytes for array in arrays):
                raise OSError(errno.ENOSPC, "No space left on device")
            self._open().save(step, args=contents)

    def wait(self, *, only_if_done: bool = False) -> None:
        """Wait for the last save, and raise if it failed.

        With `only_if_done`, return at once if it is still running.
        """
        if self._manager and not (only_if_done and self._manager.is_saving_in_progress()):
            with self._report_write_errors():
                self._manager.wait_until_finished()

    def close(self) -> None:
        self.wait()
        if self._manager:
            self._manager.close()
            self._manager = None

    def _remove_unfinished(self) -> None:
        for entry in self._folder.glob("*.orbax-checkpoint-tmp*"):
            remove(entry)

    def _open(self) -> ocp.CheckpointManager:
        if self._manager is None:
            self._remove_unfinished()
            options = ocp.CheckpointManagerOptions(
                preservation_policy=ocp.checkpoint_managers.LatestN(_KEPT),
                create=False,
                multiprocessing_options=this_process_alone(),
            )
            notes = ocp.JsonCheckpointHandler(multiprocessing_options=this_process_alone())
            handlers = {"arrays": array_handler(), "notes": notes}
            self._manager = ocp.CheckpointManager(self._folder, options=options, item_handlers=handlers)
        return self._manager

    @contextmanager
    def _report_write_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            self._manager = None
            self._remove_unfinished()
            steps = saved_steps(self._folder)
            kept = f"the checkpoint of step {max(steps)}" if steps else "the start"
            raise MednerError(
                f"Could not write a checkpoint in {self._folder} ({summarise_error(error)}). "
                f"Make room there, and the same command will go on from {kept}."
            ) from error
