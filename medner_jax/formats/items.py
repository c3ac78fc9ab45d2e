"""A text with its annotation still unread, so that `predict` can take the text of any record, sound or not."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.documents import Column, Document, Entity, Origin
from medner_jax.formats.doccano import without_unfinished_rows
from medner_jax.formats.offsets import Marked, OffsetReader
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.provenance import read_version_1, take_provenance, without_column_fields
from medner_jax.formats.reading import BadRecord, Reading, checked_text
from medner_jax.formats.tagged import Tagged, entities_of, scheme_of
from medner_jax.progress import counted
from medner_jax.review import read_review_marks

Annotation = Marked | Tagged | tuple[Entity, ...] | None

TEXT_NAMES = ("text", "originaltext", "sentence", "content", "文本", "内容", "正文", "句子")
_IDENTIFIER = re.compile(r"[A-Za-z_-]{1,24}[0-9]{0,2}")
_USUAL_HEADING = re.compile(
    r"(?:[_ ]?(?:id|no|name|title|ask|question|query|answer|reply|response|note|body|message|description|department"
    r"|date|data|time|speaker|dialogue|label|type|patient|doctor|file)s?){1,3}"
    "|编号|序号|姓名|标题|问题|提问|回答|回复|答案|描述|病情描述|科室|日期|时间|类型|主诉|现病史|既往史|诊断|病历|对话|角色",
    re.IGNORECASE,
)
_RESERVED = ("text", "entities", PROVENANCE)


class Item(NamedTuple):
    document: Document
    annotation: Callable[[], Annotation] = lambda: None
    """Gives None if nobody has annotated the text."""
    states_provenance: bool = False
    """Whether its record had the `medner` key."""


def find_text_columns(names: Iterable[str], wanted: Sequence[str]) -> list[str] | None:
    """The wanted names as the file spells them, or else the one usual name for a text."""
    names = list(names)
    spelt = {name.strip().casefold(): name for name in reversed(names)}
    if not wanted:
        return next(([spelt[name]] for name in TEXT_NAMES if name in spelt), None)
    found = [name if name in names else spelt.get(name.strip().casefold()) for name in wanted]
    return None if None in found else list(dict.fromkeys(filter(None, found)))


def missing_text(names: Iterable[str], wanted: Sequence[str], *, may_be_data: bool = False) -> str:
    """Lists only names that cannot be a patient's data. A table's first row `may_be_data`, if it has no header."""
    names = [name.strip() for name in names if name.strip()]
    fault = f"There is no column {' and '.join(wanted)}" if wanted else "No column is called text"
    shown = list(filter((_USUAL_HEADING if may_be_data else _IDENTIFIER).fullmatch, names))[:30]
    others = [counted(len(names) - len(shown), "other column")] if len(shown) < len(names) or not names else []
    return f"{fault} (found: {', '.join(shown + others)})."


def plain_item(record: Mapping[str, Any], names: Sequence[str]) -> Item:
    """Several text columns are joined by line breaks, and stay among the fields too."""
    texts = [_as_text(record[name]) for name in names]
    columns, start = [], 0
    for name, text in zip(names, texts, strict=True):
        columns.append(Column(name, start, start + len(text)))
        start += len(text) + 1
    if len(names) > 1:
        return make_item("\n".join(texts), record, columns=tuple(columns))
    fields = {key: value for key, value in record.items() if key != names[0]}
    return make_item(texts[0], fields, columns=() if names[0] in TEXT_NAMES else tuple(columns))


def make_item(text: Any, fields: Mapping[str, Any], *, columns: tuple[Column, ...] = ()) -> Item:
    """Takes our own facts out of the fields. A field with a name that the output needs is kept as `input_<name>`."""
    text, fields = checked_text(text), dict(fields)
    facts: dict[str, Any] = {"columns": columns}
    for key in ("dialogue", "speaker"):
        if type(fields.get(key)) in (str, int) and fields[key] != "":
            facts[key] = fields.pop(key)
    stored = take_provenance(fields, None if columns else text)
    if fields.get(PROVENANCE) == "":  # A spreadsheet's other rows have it.
        del fields[PROVENANCE]
    if not fields.keys().isdisjoint(_RESERVED):
        fields = {renamed(key, fields) if key in _RESERVED else key: value for key, value in fields.items()}
    document = Document(text, (), fields, annotated=False, **(facts | stored))
    return Item(document, states_provenance=bool(stored))


def renamed(name: str, taken: Iterable[str]) -> str:
    name = f"input_{name}"
    return renamed(name, taken) if name in taken else name


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes an empty cell as NaN.
        return ""
    if isinstance(value, list | dict | bytes):
        raise BadRecord("The text is not a string.", "Name the text's field with --text-column.")
    return str(value)


def annotated_documents(items: Iterable[tuple[str, Item]], reading: Reading) -> list[Document]:
    """Reads one file's annotations, by the conventions that the whole of it shows."""
    read = list(reading.each(items, lambda item: (item, item.annotation())))
    annotations = [annotation for _, (_, annotation) in read]
    offsets = OffsetReader([each for each in annotations if isinstance(each, Marked)], reading)
    scheme = scheme_of([each for each in annotations if isinstance(each, Tagged)])

    def finished(pair: tuple[Item, Annotation]) -> Document:
        item, annotation = pair
        if isinstance(annotation, Marked):
            annotation = offsets.entities(annotation)
        elif isinstance(annotation, Tagged):
            annotation = entities_of(annotation, scheme, reading)[1]
        if annotation is None:
            return item.document
        document = item.document.with_entities(annotation)
        is_current = item.states_provenance or document.origin != Origin()
        return without_column_fields(document if is_current else read_version_1(document))

    documents = read_review_marks([document for _, document in reading.each(read, finished)])
    from_doccano = any(isinstance(each, Marked) and each.from_doccano for each in annotations)
    return without_unfinished_rows(documents, reading) if from_doccano else documents
