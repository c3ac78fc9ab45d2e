"""The records that every other package uses: texts, their entities, dialogues and review state."""

from medner_jax.records.dialogues import dialogue_key, identities, independent_units, join_files, with_origin_file
from medner_jax.records.document import MAX_TEXT_LENGTH, Column, Document, Origin
from medner_jax.records.entity import (
    ASSESSMENT_KEYS,
    DETAIL_TYPES,
    ENTITY_KEYS,
    STATUSES,
    Entity,
    Span,
    copy_as_draft,
    freeze_draft,
    new_entity,
)
from medner_jax.records.overlaps import keep_longest, merge_by_priority

__all__ = [
    "ASSESSMENT_KEYS",
    "DETAIL_TYPES",
    "ENTITY_KEYS",
    "MAX_TEXT_LENGTH",
    "STATUSES",
    "Column",
    "Document",
    "Entity",
    "Origin",
    "Span",
    "copy_as_draft",
    "dialogue_key",
    "freeze_draft",
    "identities",
    "independent_units",
    "join_files",
    "keep_longest",
    "merge_by_priority",
    "new_entity",
    "with_origin_file",
]
