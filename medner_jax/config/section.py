"""The base class that checks each group of settings."""

from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from medner_jax.errors import MednerError


class Section:
    """Validates settings on creation, so that config files and flags follow the same rules."""

    def __post_init__(self) -> None:
        for name, hint in get_type_hints(type(self)).items():
            value = getattr(self, name)
            if hint == tuple[str, ...]:  # Accept a single name in place of a list, and a Path in place of a string.
                object.__setattr__(self, name, tuple(map(str, [value] if isinstance(value, str | Path) else value)))
            elif isinstance(value, Path):
                object.__setattr__(self, name, str(value))
            elif get_origin(hint) is Literal:
                self._require(value in get_args(hint), name, f"one of {', '.join(get_args(hint))}")
            elif hint in (int, float, bool, str):
                accepted = (int, float) if hint is float else hint
                self._require(isinstance(value, accepted), name, f"of type {hint.__name__}")
            if isinstance(value, int | float):
                self._require(0 <= value < float("inf"), name, "zero or more")
            if name.endswith("dropout"):
                self._require(value < 1, name, "below 1")
        self._check()

    def _check(self) -> None:
        """Check the rules that are specific to this section. Subclasses override it."""

    def _require(self, holds: bool, name: str, rule: str) -> None:
        if not holds:
            section = type(self).__name__.removesuffix("Config").lower()
            setting = f"{section}.{name}".lstrip(".")
            raise MednerError(f"The setting {setting} must be {rule}, not {getattr(self, name)!r}.")
