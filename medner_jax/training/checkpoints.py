"""Checkpoints: written in the background, whole or not at all, and at most two at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from medner_jax.errors import MednerError
from medner_jax.files import remove
from medner_jax.progress import say
from medner_jax.weights.export import checksum
from medner_jax.weights.orbax_io import brief, quiet_orbax, this_process_alone

_KEPT = 2  # The older one is there in case the newer is damaged.


class Checkpoints:
    """Each holds a list of arrays and a little JSON. NumPy arrays restore on any number of devices."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._manager: ocp.CheckpointManager | None = None

    def restore(self, shapes: Any) -> tuple[Any, dict[str, Any]] | None:
        """The newest checkpoint that is whole, as a tree like `shapes` and its notes. Damaged ones are set aside."""
        for step in sorted(self._steps(), reverse=True):
            try:
                with quiet_orbax():
                    wanted = ocp.args.Composite(arrays=ocp.args.StandardRestore(), notes=ocp.args.JsonRestore())
                    found = self._open().restore(step, args=wanted)
                arrays, notes = found["arrays"]["leaves"], dict(found["notes"])
                if checksum(arrays) != notes.pop("checksum"):
                    raise ValueError("its contents have changed")
            except (MemoryError, PermissionError):
                raise
            except Exception as error:  # Orbax raises plain Exception for some kinds of damage.
                say(f"The checkpoint of step {step} is damaged ({brief(error)}), so it is set aside.")
                # Orbax would otherwise refuse to save any step before this one.
                self.close()
                remove(self._folder / "damaged")
                (self._folder / str(step)).rename(self._folder / "damaged")
                continue
            expected, structure = jax.tree.flatten(shapes)
            if list(map(np.shape, arrays)) != list(map(np.shape, expected)):
                raise MednerError(
                    f"The checkpoints in {self._folder} do not fit this model: has the encoder's folder changed? "
                    "Put it back as it was, or choose another --out."
                )
            return jax.tree.unflatten(structure, arrays), notes
        return None

    def save(self, step: int, tree: Any, notes: dict[str, Any]) -> None:
        """Returns once the arrays have been copied, so the caller may donate them."""
        self.wait()
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]
        contents = ocp.args.Composite(
            arrays=ocp.args.StandardSave({"leaves": arrays}),
            notes=ocp.args.JsonSave({**notes, "checksum": checksum(arrays)}),
        )
        with self._reporting():
            self._open().save(step, args=contents)

    def wait(self, *, only_if_done: bool = False) -> None:
        """Raises if the last save failed."""
        if self._manager and not (only_if_done and self._manager.is_saving_in_progress()):
            with self._reporting():
                self._manager.wait_until_finished()

    def close(self) -> None:
        self.wait()
        if self._manager:
            self._manager.close()
            self._manager = None

    def _steps(self) -> list[int]:
        return [int(entry.name) for entry in self._folder.iterdir() if entry.name.isdecimal()]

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
            self._manager = ocp.CheckpointManager(self._folder, options=options)
        return self._manager

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            self._manager = None
            self._remove_unfinished()
            kept = f"the checkpoint of step {max(self._steps())}" if self._steps() else "the start"
            raise MednerError(
                f"Could not write a checkpoint in {self._folder} ({brief(error)}). "
                f"Make room there, and the same command will go on from {kept}."
            ) from error
