"""Identification of the doctor and the patient from the names of speakers and text columns."""

import functools
import re
from collections.abc import Sequence

from medner_jax.clinical.knowledge import Rules
from medner_jax.errors import MednerError
from medner_jax.records import Column, Document
from medner_jax.text import comparable

_PART_OF_A_NOTE = re.compile(".*(史|诊断|查体|检查|所见|病程|经过|history|diagnosis)")
_THE_PATIENTS_TEXT = re.compile(".*(病情|症状|情况|自述|摘要)|text|content|body|文本|内容|正文|complaint")


def check_dialogue_roles(turns: Sequence[Document], rules: Rules) -> None:
    """Raise if a dialogue has several speakers, any of them is unknown, and none is known to be the doctor.

    If the doctor is known, unknown speakers count as the patient's side. The error message quotes no speaker's name.
    """
    roles = [rules.role_of(speaker) for speaker in {turn.speaker for turn in turns if turn.dialogue is not None}]
    if len(roles) > 1 and None in roles and "doctor" not in roles:
        raise MednerError(
            "It is not clear which of a dialogue's speakers is the doctor, and a doctor's words must not become the "
            'patient\'s findings. Write a file with the two lines [speakers] and doctor = "NAME NAME", and pass it as '
            "--status-rules. If no doctor speaks, list the names under patient. For entities alone, pass --status none."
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
