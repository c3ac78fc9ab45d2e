"""The one exception that means "your input or setup needs a change"."""

import importlib.util


class MednerError(ValueError):
    """A mistake that the user can fix. The message says where, why and what to do, and never quotes patients' text."""


def require_extra(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise MednerError(f'This needs {module}. Install it with `pip install -e ".[{extra}]"`.')
