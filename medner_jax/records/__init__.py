"""The records that every other package uses: texts, their entities, dialogues and review state."""

from medner_jax.records.dialogues import dialogue_key, from_file, identities, independent_units, kept_apart
from medner_jax.records.document import MAX_TEXT_LENGTH, Column, Document, Origin
from medner_jax.records.entity import ENTITY_KEYS, STATUSES, Entity, Span, new_entity
from medner_jax.records.overlaps import by_priority, longest_first

__all__ = [
    "ENTITY_KEYS",
    "MAX_TEXT_LENGTH",
    "STATUSES",
    "Column",
    "Document",
    "Entity",
    "Origin",
    "Span",
    "by_priority",
    "dialogue_key",
    "from_file",
    "identities",
    "independent_units",
    "kept_apart",
    "longest_first",
    "new_entity",
]
