"""State that all readers share: the caller's options, and a count of the records that could not be read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.progress import format_count, say
from medner_jax.records import MAX_TEXT_LENGTH

Raw = TypeVar("Raw")
Result = TypeVar("Result")


class BadRecord(Exception):
    """One record cannot be read. `cause` and `remedy` are full sentences, and never quote a patient's text."""

    def __init__(self, cause: str, remedy: str = "", *, place: str | None = None) -> None:
        self.cause, self.remedy, self.place = cause, remedy, place


class Reading:
    """One pass over one source. Unless `streaming`, it counts all bad records before it raises for the first one."""

    def __init__(self, source: object, options: ReadConfig, *, streaming: bool = False, quiet: bool = False) -> None:
        self.source, self.options, self._streaming, self._quiet = str(source), options, streaming, quiet
        self.file = self.source
        """The file that is being read now. It differs from `source` when the source is a folder."""
        self.wants_proposals = False
        """Whether to take a Label Studio task's prediction, in place of its annotation."""
        self._notes: Counter[str] = Counter()
        self._first_bad: tuple[str, BadRecord] | None = None
        self._bad = 0

    def each(
        self, records: Iterable[tuple[str, Raw]], convert: Callable[[Raw], Result]
    ) -> Iterator[tuple[str, Result]]:
        """Convert each (location, record) pair. A record that raises BadRecord is passed to `reject` and skipped."""
        for place, record in records:
            try:
                yield place, convert(record)
            except BadRecord as problem:
                self.reject(place, problem)

    def reject(self, place: str, problem: BadRecord) -> None:
        place = f"{self.file}, {problem.place or place}"
        self._bad += 1
        self._first_bad = self._first_bad or (place, problem)
        if self.options.skip_bad:
            self._say(f"Left out {place}: {problem.cause}")
        elif self._streaming:
            self.finish()

    def note(self, what: str, count: int = 1) -> None:
        """Count an event. `finish` reports each total to the user once."""
        self._notes[what] += count

    def error(self, message: str, place: str = "") -> MednerError:
        """Return an error about the whole file, which --skip-bad cannot skip."""
        return MednerError(f"{self.file}{', ' if place else ''}{place}: {message}")

    def finish(self) -> None:
        if self._first_bad and not self.options.skip_bad:
            place, problem = self._first_bad
            total = "" if self._streaming else f"In all, {format_count(self._bad, 'record')} cannot be read."
            remedy = problem.remedy or "Correct the file."
            way_on = "Or pass --skip-bad to go on without such records and list them."
            raise MednerError(" ".join(filter(None, (f"{place}: {problem.cause}", total, remedy, way_on))))
        self.note("unreadable records left out", self._bad)
        for what, count in (+self._notes).items():
            self._say(f"{self.source}: {what}: {count:,}.")

    def _say(self, message: str) -> None:
        if not self._quiet:
            say(message)


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise BadRecord("The text is missing, or is not a string.")
    if len(text) > MAX_TEXT_LENGTH:
        raise BadRecord(f"The text is longer than the limit of {MAX_TEXT_LENGTH:,} characters.", "Split it.")
    return text
