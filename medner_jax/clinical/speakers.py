"""Identification of the doctor and the patient from the names of speakers and text columns."""

import functools
import re
from collections.abc import Sequence

from medner_jax.clinical.knowledge import Rules
from medner_jax.errors import MednerError
from medner_jax.records import Column, Document
from medner_jax.text import comparable

_NOT_A_REPLY = "(?!.*(回答|回复|答复|医生|医师|answer|reply|doctor))"
_PART_OF_A_NOTE = re.compile(f"{_NOT_A_REPLY}.*(史|诊断|查体|检查|所见|病程|经过|history|diagnosis)")
_THE_PATIENTS_TEXT = re.compile(
    f"{_NOT_A_REPLY}.*(病情|症状|情况|自述|摘要)|text|content|body|文本|内容|正文|complaint"
)


def check_dialogue_roles(turns: Sequence[Document], rules: Rules) -> None:
    """Raise if a speaker has an unknown name and another speaker could also be the patient.

    The error message quotes no speaker's name.
    """
    speakers = {turn.speaker for turn in turns if turn.dialogue is not None}
    has_doctor = any(rules.role_of(speaker) == "doctor" for speaker in speakers)
    # A turn with no speaker could be the doctor's only if the dialogue has a doctor.
    others = [rules.role_of(s) for s in speakers if rules.role_of(s) != "doctor" and (s is not None or has_doctor)]
    if None in others and len(others) > 1:
        raise MednerError(
            "It is not clear which of a dialogue's speakers are doctors, and a doctor's words must not become the "
            'patient\'s findings. Write a file with the two lines [speakers] and doctor = "NAME NAME", and pass it as '
            "--status-rules. List relatives and patients under patient, and give every turn a speaker. For entities "
            "alone, pass --status none."
        )


def check_column_roles(columns: Sequence[Column], rules: Rules) -> None:
    """Raise if a column has an unknown name and another column could also be the patient's.

    A column with an unknown name is read as the patient's, which is safe only if it is the only candidate.
    """
    _check_names(tuple(column.speaker or column.name for column in columns), rules)


@functools.lru_cache(maxsize=64)
def _check_names(names: tuple[str, ...], rules: Rules) -> None:
    others = [
        name for name in names if rules.role_of(name) != "doctor" and not _PART_OF_A_NOTE.fullmatch(comparable(name))
    ]
    unknown = [
        name for name in others if not rules.role_of(name) and not _THE_PATIENTS_TEXT.fullmatch(comparable(name))
    ]
    if unknown and len(others) > 1:
        raise MednerError(
            f"It is not clear who wrote {' and '.join(unknown)}, and a doctor's words must not become the patient's "
            "findings. Name each column with --patient-column (also for the parts of a note) or --doctor-column, in "
            "place of --text-column. For entities alone, pass --status none."
        )


def find_doctors_turns(turns: Sequence[Document], rules: Rules) -> list[bool]:
    """Return, for each turn, whether the doctor spoke it.

    A speaker with an unknown name counts as the patient if they spoke the first turn, and otherwise as the doctor.
    """
    first = turns[0].speaker
    return [
        (rules.role_of(turn.speaker) or ("patient" if turn.speaker == first else "doctor")) == "doctor"
        for turn in turns
    ]
