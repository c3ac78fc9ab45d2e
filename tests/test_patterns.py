"""Python 3.11.2 runs a group's possessive repeat wrongly and silently, which tests on a later Python cannot see."""

import re
from pathlib import Path

import medner_jax

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    assert all(map(POSSESSIVE_GROUP.search, ["(?:ab)*+", "(a|b){1,3}+", "(?:ab){{0,2}}+"]))
    sources = Path(medner_jax.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text(encoding="utf-8"))] == []
