"""Applying the options that name a row's dialogue, its speaker, and who wrote each of its text columns."""

import dataclasses
from collections.abc import Iterable, Iterator

from medner_jax.formats.annotated.items import Item
from medner_jax.formats.reading import Reading
from medner_jax.formats.texts.columns import describe_missing_column, find_text_columns
from medner_jax.records import Document, dialogue_key


def with_speakers(items: Iterable[tuple[str, Item]], reading: Reading) -> Iterator[tuple[str, Item]]:
    """Set each item's dialogue and speakers. A blank cell takes the value above it, like a merged cell."""
    options, dialogue = reading.options, None
    above: Document | None = None
    roles = {"patient": options.patient_columns, "doctor": options.doctor_columns}
    for place, item in items:
        document = item.document
        if options.dialogue_column:
            named = _cell(document, options.dialogue_column, reading, place)
            reading.note("rows without a dialogue, taken to go on with the one above", named is None)
            dialogue = dialogue if named is None else named
            document = dataclasses.replace(document, dialogue=dialogue)
        if options.speaker_column:
            document = dataclasses.replace(document, speaker=_cell(document, options.speaker_column, reading, place))
            if (
                document.speaker is None
                and above
                and document.dialogue is not None
                and dialogue_key(above) == dialogue_key(document)
            ):
                document = dataclasses.replace(document, speaker=above.speaker)
            above = document
        for role, names in roles.items():
            if names and len(options.text_columns) == 1:
                document = dataclasses.replace(document, speaker=role)
            elif named_columns := names and find_text_columns([column.name for column in document.columns], names):
                columns = tuple(c._replace(speaker=role) if c.name in named_columns else c for c in document.columns)
                document = dataclasses.replace(document, columns=columns)
        yield place, item._replace(document=document)


def _cell(document: Document, name: str, reading: Reading, place: str) -> str | int | None:
    own = {"dialogue": document.dialogue, "speaker": document.speaker}
    cells = {key: value for key, value in own.items() if value is not None} | dict(document.fields)
    if not (found := find_text_columns(cells, [name])):
        raise reading.error(
            f"{describe_missing_column(cells, [name])} Check --dialogue-column and --speaker-column.", place
        )
    value = cells[found[0]]
    return value if type(value) is int else (value is not None and str(value).strip()) or None
