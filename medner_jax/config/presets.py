"""Finding and running the Python files that hold configs and experiments."""

import dataclasses
import runpy
import traceback
from pathlib import Path
from typing import TypeVar

from medner_jax.config.run import Config
from medner_jax.errors import MednerError

Value = TypeVar("Value")


def list_shipped_files(within: str = "") -> dict[str, Path]:
    """Return the paths of the shipped config files, or of those in the subfolder `within`, keyed by file stem."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted((folder / within).glob("*.py"))}


def from_file(name: str | Path, kind: type[Value], variable: str, *, within: str = "") -> tuple[Value, Path]:
    """Run a Python file, and return the value of its `variable` and its path. `name` is a path or a shipped name."""
    names = list_shipped_files(within)
    path = names.get(str(name), Path(name))
    if not path.is_file():
        raise MednerError(f"{name}: no such {variable} file. The shipped {variable}s are {', '.join(names)}.")
    try:
        value = runpy.run_path(str(path)).get(variable)
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        raise MednerError(f"{path}{f':{lines[-1]}' if lines else ''}: {error}") from error
    if not isinstance(value, kind):
        raise MednerError(f"{path} must set `{variable}` to a medner_jax {kind.__name__}, as the shipped files do.")
    return value, path


def preset(name: str | Path) -> Config:
    """Load the config from a Python file. `name` is a path, or the name of a shipped config such as "best"."""
    config, path = from_file(name, Config, "config")
    return dataclasses.replace(config, name=path.stem)
