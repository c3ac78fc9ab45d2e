"""Python 3.11.2 runs a group's possessive repeat wrongly and silently, which tests on a later Python cannot see."""

import re
import sys
from pathlib import Path

import medner_jax
import medner_jax.clinical.patient_records
from medner_jax.clinical.denials import DENIAL

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    assert all(map(POSSESSIVE_GROUP.search, ["(?:ab)*+", "(a|b){1,3}+", "(?:ab){{0,2}}+"]))
    sources = Path(medner_jax.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text(encoding="utf-8"))] == []


def test_no_status_rule_is_built_with_such_a_group():
    """The rules are put together from parts, so their source does not show what is compiled."""
    modules = [module for name, module in sys.modules.items() if name.startswith("medner_jax.clinical.")]
    patterns = {value for module in modules for value in vars(module).values() if isinstance(value, re.Pattern)}
    assert DENIAL in patterns and not [each for each in patterns if POSSESSIVE_GROUP.search(each.pattern)]
