"""Detecting a record's format from its keys. Records come from JSON, Parquet or a dataset."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from medner_jax.formats.annotated import dialogues, label_studio
from medner_jax.formats.annotated.dialects import SPAN_LISTS, STATED_OFFSETS, holds_spans, read_spans, span_list_key
from medner_jax.formats.annotated.items import Item, free_field_name, make_item, plain_item
from medner_jax.formats.annotated.tagged import Tagged, parse_tag, parse_tags
from medner_jax.formats.provenance import read_version_1, stored_column_names
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.formats.texts.columns import describe_missing_column, find_text_columns
from medner_jax.records import Document
from medner_jax.text import comparable

TAG_LISTS = ("ner_tags", "tags", "labels", "label", "ner")
_TOKEN_LISTS = ("tokens", "words", "chars", "text", "sentence")


def items_of(
    records: Iterable[tuple[str, Any]],
    reading: Reading,
    *,
    with_annotations: bool,
    tag_names: Sequence[str] = (),
) -> Iterator[tuple[str, Item]]:
    """Yield the items of the records, with their locations. Annotations are read only if they are wanted."""
    names = reading.options.tag_names or tag_names

    def items(record: Any) -> list[tuple[str, Item]]:
        if isinstance(record, Document):
            bare = dataclasses.replace(record, entities=())
            return [("", Item(bare, lambda: record.entities if record.annotated else None, states_provenance=True))]
        if isinstance(record, str):
            return [("", make_item(record, {}))]
        if not isinstance(record, Mapping):
            raise BadRecord('A record must be an object, such as {"text": "...", "entities": []}.')
        text_key = _text_key(record, reading)
        if text_key is None and isinstance(record.get("data"), dict):
            return [label_studio.task_item(record, reading)]
        if text_key is None and dialogues.holds_dialogues(record):
            return list(dialogues.turn_items(record, reading))
        tagged = None if text_key and not with_annotations else _tagged_item(record, text_key, names, reading)
        return [("", tagged or _span_item(record, reading, with_annotations))]

    for place, found in reading.each(label_studio.unflatten_json_min(records) if with_annotations else records, items):
        for within, item in found:
            yield f"{place}{within and f' ({within})'}", item


def _text_key(record: Mapping[str, Any], reading: Reading) -> str | None:
    """Return the key that holds the text as a string, or None. It takes priority over token lists and inner objects."""
    strings = [key for key, value in record.items() if isinstance(value, str)]
    found = _text_columns(record, strings, reading.options.text_columns[:1])
    return found[0] if found else None


def _text_columns(record: Mapping[str, Any], keys: Iterable[str], wanted: Sequence[str]) -> list[str] | None:
    """Return the keys that hold the text, or None.

    Some doccano versions call the text `data`. That name is ambiguous, so it counts only beside a list of labels.
    """
    has_data = not wanted and isinstance(record.get("data"), str)
    is_doccano = has_data and any(isinstance(record.get(key), list) for key in SPAN_LISTS)
    return find_text_columns(keys, wanted) or (["data"] if is_doccano else None)


def _span_item(record: Mapping[str, Any], reading: Reading, with_annotations: bool) -> Item:
    wanted = reading.options.text_columns
    columns = ["text"] if "text" in record and not wanted else _text_columns(record, record, wanted)
    if columns is None:
        raise BadRecord(describe_missing_column(record, wanted), "Name the text's field with --text-column.")
    if with_annotations and len(columns) > 1 and set(columns) == stored_column_names(record) and "text" in record:
        columns = ["text"]  # The text joins these columns already. The options only say who wrote each.
    if not with_annotations or len(columns) > 1:
        # Predictions replace `entities`. Other span lists are renamed, so they are not mistaken for predictions.
        old = [key for key in SPAN_LISTS if holds_spans(record.get(key))]
        kept = ((key, value) for key, value in record.items() if key != "entities" or not isinstance(value, list))
        item = plain_item({free_field_name(key, record) if key in old else key: value for key, value in kept}, columns)
        is_version_1 = isinstance(record.get("entities"), list) and not item.states_provenance
        return item._replace(document=read_version_1(item.document)) if is_version_1 else item
    if (key := span_list_key(record)) is None:
        return plain_item(record, columns)
    item = plain_item({name: value for name, value in record.items() if name not in (key, STATED_OFFSETS)}, columns)
    return item._replace(annotation=lambda: read_spans(item.document.text, record, key))


def _tagged_item(
    record: Mapping[str, Any], text_key: str | None, names: Sequence[str], reading: Reading
) -> Item | None:
    """Make an item from a row of tokens and tags, as in Hugging Face datasets, or return None for other records.

    The tokens may also be the characters of a string.
    """
    if "entities" in record:
        return None
    tags_key = next((key for key in TAG_LISTS if _is_list_of(record.get(key), str | int)), None)
    tokens_key = next((key for key in _TOKEN_LISTS if _is_list_of(record.get(key), str)), None)
    if text_key:
        # If the record has a text, these lists may be keywords and categories, so check that they match the text.
        tags = record.get(tags_key or "", ())
        if tokens_key is None or comparable("".join(record[tokens_key])) != comparable(record[text_key]):
            tokens_key = text_key
        if not (
            tags and len(tags) == len(record[tokens_key]) and all(isinstance(t, int) or parse_tag(t) for t in tags)
        ):
            return None
    elif tokens_key is None or reading.options.text_columns not in ((), (tokens_key,)):
        return None
    tokens = record[tokens_key]
    fields = {key: value for key, value in record.items() if key not in (tokens_key, tags_key)}

    def annotation() -> Tagged | None:
        tags = record[tags_key] if tags_key else None
        if tags is None or (tokens and all(tag == -1 for tag in tags)):  # Datasets hide their test labels as -1.
            return None
        if len(tags) != len(tokens):
            raise BadRecord(f"There are {len(tokens)} tokens but {len(tags)} tags.")
        return Tagged(tokens, parse_tags([_tag_name(tag, names, tags_key, reading) for tag in tags]))

    return make_item("".join(tokens), fields)._replace(annotation=annotation)


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and all(map(isinstance, value, itertools.repeat(kind)))


def _tag_name(tag: str | int, names: Sequence[str], key: str | None, reading: Reading) -> str:
    if isinstance(tag, str):
        return tag
    if not names:
        raise reading.error(
            f"The {key} are integers, and the file has no label names. Give the names in order, as in "
            "--tag-names O B-drug I-drug."
        )
    if not 0 <= tag < len(names):
        raise BadRecord(f"The tag {tag} has no name: there are {len(names)} names.", "Check --tag-names.")
    return names[tag]
