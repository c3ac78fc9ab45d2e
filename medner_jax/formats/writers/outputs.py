"""Choosing the path and format of an output. An unsafe path is refused before any work starts."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from medner_jax.config import OUTPUT_FORMATS
from medner_jax.errors import MednerError
from medner_jax.files import publishing
from medner_jax.formats.writers.conll import write_conll
from medner_jax.formats.writers.destination import check_writable, standard_output, utf8_file
from medner_jax.formats.writers.label_studio import labelling_config, write_label_studio
from medner_jax.formats.writers.losses import Losses
from medner_jax.formats.writers.native import doccano_record, native_record, write_array, write_lines
from medner_jax.formats.writers.spreadsheets import Spool, entity_table, write_csv, write_excel
from medner_jax.progress import say
from medner_jax.records import Document
from medner_jax.render.html import documents_page
from medner_jax.render.terminal import print_highlighted

StreamWriter = Callable[[Iterable[Document], TextIO, Losses], None]
"""Writes the documents to a text file, and counts in Losses what the format cannot hold."""

_STREAM_WRITERS: dict[str, StreamWriter] = {
    "jsonl": lambda documents, file, _: write_lines(map(native_record, documents), file),
    "json": lambda documents, file, _: write_array(map(native_record, documents), file),
    "conll": write_conll,
    "doccano": lambda documents, file, losses: write_lines((doccano_record(d, losses) for d in documents), file),
    "label-studio": write_label_studio,
    "html": lambda documents, file, _: file.writelines(documents_page(documents)),
    "highlight": lambda documents, file, _: print_highlighted(documents, file),
}
"""To add an output format, add its name to `config.OUTPUT_FORMATS`, and its writer here."""

_BY_SUFFIX = {suffix: name for name, suffixes in OUTPUT_FORMATS.items() for suffix in suffixes}


@dataclass(frozen=True)
class Output:
    path: Path | None
    """None for standard output."""
    format: str

    def write(self, documents: Iterable[Document]) -> None:
        """Write the documents, and report what the format cannot store. The files appear only when all are complete."""
        losses = Losses()
        with ExitStack() as stack:
            if self.format not in ("csv", "tsv", "xlsx"):
                with sheet_opener(self.path, self.format, stack)(1) as file:
                    _STREAM_WRITERS[self.format](documents, file, losses)
            else:
                table = entity_table(documents, stack.enter_context(Spool(self.path and self.path.parent)), losses)
                if self.format == "xlsx" and self.path:
                    write_excel({"entities": table}, stack.enter_context(publishing(self.path)), losses)
                else:
                    open_sheet = sheet_opener(self.path, self.format, stack)
                    write_csv(table, open_sheet, losses, self.format, to_file=bool(self.path))
        losses.report(self.format)


def sheet_opener(
    path: Path | None, format_name: str, stack: ExitStack
) -> Callable[[int], AbstractContextManager[TextIO]]:
    """Return a function that opens the file for sheet 1, 2 and so on.

    The files appear when `stack` closes. Extra sheet files from an earlier, longer output are then deleted.
    """
    stale = set(_later_sheets(path, format_name))

    @stack.push
    def remove_stale(error: object, *_: object) -> None:
        for sheet in () if error else stale:
            sheet.unlink()

    def open_sheet(number: int) -> AbstractContextManager[TextIO]:
        if path is None:
            return standard_output()
        stale.discard(own := _sheet_path(path, number))
        if number > 1:
            say(f"A sheet is full, so the rows go on in {own}.")
        return utf8_file(stack.enter_context(publishing(own)), "w")

    return open_sheet


def choose_output(
    out: str | Path | None, format_name: str | None, *, overwrite: bool, inputs: Sequence[str | Path] = ()
) -> Output:
    """Check the destination and return its Output.

    `out` is a file, or None or "-" for standard output. Without `format_name`, the file's suffix selects the format.
    """
    if format_name not in (None, *OUTPUT_FORMATS):
        raise MednerError(f"There is no format {format_name}. The formats are {', '.join(OUTPUT_FORMATS)}.")
    if out is None or str(out) == "-":
        if format_name == "xlsx":
            raise MednerError("An Excel workbook needs a file. Name one that ends in .xlsx.")
        return Output(None, format_name or "jsonl")
    path = Path(out).expanduser()
    format_name = format_name or _BY_SUFFIX.get(path.suffix.lower())
    for each in (path, *_later_sheets(path, format_name)):
        check_writable(each, overwrite=overwrite, inputs=inputs)
    if format_name is None:
        raise MednerError(
            f"{path}: the name does not show a format. End it in {', '.join(_BY_SUFFIX)}, or pass --format."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    return Output(path.resolve() if path.is_symlink() else path, format_name)


def config_beside(output: Output, *, overwrite: bool, inputs: Sequence[str | Path]) -> Path | None:
    """Return the path for the labelling config, or None if the output is not a file of Label Studio tasks."""
    if output.format != "label-studio" or output.path is None:
        return None
    path = output.path.with_name(f"{output.path.name.removesuffix('.json')}.xml")
    check_writable(path, overwrite=overwrite, inputs=inputs)
    return path


def write_labelling_config(
    path: Path, documents: Iterable[Document], labels: Iterable[str] = (), *, shown: Sequence[str] = ()
) -> None:
    types = sorted({*labels, *(entity.label for document in documents for entity in document.entities)})
    with publishing(path) as scratch, utf8_file(scratch, "w") as file:
        file.write(labelling_config(types, shown=shown))
    say(f"The project's labelling config is {path}.")


def _sheet_path(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_name(f"{path.stem}.sheet{number}{path.suffix}")


def _later_sheets(path: Path | None, format_name: str | None) -> list[Path]:
    """List the extra sheet files that an earlier, longer CSV or TSV output left beside this path."""
    found: list[Path] = []
    while path and format_name in ("csv", "tsv") and _sheet_path(path, len(found) + 2).exists():
        found.append(_sheet_path(path, len(found) + 2))
    return found
