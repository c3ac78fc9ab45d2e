"""Finding the columns that hold the text."""

import re
from collections.abc import Iterable, Sequence

from medner_jax.progress import format_count

TEXT_NAMES = ("text", "originaltext", "sentence", "content", "文本", "内容", "正文", "句子")
_IDENTIFIER = re.compile(r"[A-Za-z_-]{1,24}[0-9]{0,2}")
_USUAL_HEADING = re.compile(
    r"(?:[_ ]?(?:id|no|name|title|ask|question|query|answer|reply|response|note|body|message|description|department"
    r"|date|data|time|speaker|dialogue|label|type|patient|doctor|file)s?){1,3}"
    "|编号|序号|姓名|标题|问题|提问|回答|回复|答案|描述|病情描述|科室|日期|时间|类型|主诉|现病史|既往史|诊断|病历|对话|角色",
    re.IGNORECASE,
)


def find_text_columns(names: Iterable[str], wanted: Sequence[str]) -> list[str] | None:
    """Return the `wanted` names as the file spells them, or None if one is missing.

    If `wanted` is empty, look for one column with a usual name from TEXT_NAMES.
    """
    names = list(names)
    spelt = {name.strip().casefold(): name for name in reversed(names)}
    if not wanted:
        return next(([spelt[name]] for name in TEXT_NAMES if name in spelt), None)
    found = [name if name in names else spelt.get(name.strip().casefold()) for name in wanted]
    return None if None in found else list(dict.fromkeys(filter(None, found)))


def describe_missing_column(names: Iterable[str], wanted: Sequence[str], *, may_be_data: bool = False) -> str:
    """Return the message for a missing text column. It lists only names that cannot be a patient's data.

    Set `may_be_data` for a table's first row, which holds data if the table has no header.
    """
    names = [name.strip() for name in names if name.strip()]
    fault = f"There is no column {' and '.join(wanted)}" if wanted else "No column is called text"
    shown = list(filter((_USUAL_HEADING if may_be_data else _IDENTIFIER).fullmatch, names))[:30]
    others = [format_count(len(names) - len(shown), "other column")] if len(shown) < len(names) or not names else []
    return f"{fault} (found: {', '.join(shown + others)})."
