"""The one exception that means "your input or setup needs a change"."""


class MednerError(ValueError):
    """A mistake that the user can mend. Its message gives place, cause and remedy, never patients' text."""
