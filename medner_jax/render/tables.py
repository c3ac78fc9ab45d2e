"""Tables for a terminal, and as Markdown, LaTeX and CSV. A column that a row lacks is left blank."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tabulate import LATEX_ESCAPE_RULES, tabulate

from medner_jax.render.printable import printable
from medner_jax.text import as_text_in_csv


class Spread(NamedTuple):
    mean: float
    deviation: float | None

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.deviation is None else f" ± {self.deviation:.2f}")


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.2f} ({self.low:+.2f}, {self.high:+.2f})"


Cell = str | float | Spread | Interval
ResultRows = Sequence[Mapping[str, Cell]]

_STYLES = {"terminal": "plain", "markdown": "pipe", "latex": "latex_booktabs"}
_MORE_LATEX = str.maketrans({"±": r"$\pm$", "Δ": r"$\Delta$", "|": "$|$", "[": "{[}"})


def format_table(
    lines: Sequence[Sequence[object]],
    style: Literal["terminal", "markdown", "latex"] = "terminal",
    left: Collection[int] = (0,),
) -> str:
    """Format a table whose first line is the header. The columns in `left` are aligned left, and the others right."""
    escape = plain_markdown if style == "markdown" else str
    header, *body = ([printable(escape(cell)) for cell in line] for line in lines)
    alignment = ["left" if column in left else "right" for column in range(len(header))]
    text = tabulate(body, header, _STYLES[style], disable_numparse=True, colalign=alignment if body else None)
    return text.translate(_MORE_LATEX) if style == "latex" else text


def plain_markdown(value: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&!])", r"\\\1", str(value))


def _columns(rows: ResultRows) -> list[str]:
    """Return the column names of all rows. A column that only some rows have stays after the one it follows there."""
    columns: list[str] = []
    for row in rows:
        place = 0
        for name in row:
            if name not in columns:
                columns.insert(place, name)
            place = columns.index(name) + 1
    return columns


def _format_results(rows: ResultRows, style: Literal["markdown", "latex"]) -> str:
    columns = _columns(rows)
    of_words = [index for index, name in enumerate(columns) if any(isinstance(row.get(name), str) for row in rows)]
    return format_table([columns, *([row.get(name, "") for name in columns] for row in rows)], style, of_words) + "\n"


def as_markdown(rows: ResultRows) -> str:
    return _format_results(rows, "markdown")


def as_latex(rows: ResultRows, caption: str) -> str:
    """Format the rows as a LaTeX table, which needs the booktabs package."""
    escaped = "".join(LATEX_ESCAPE_RULES.get(character, character) for character in caption).translate(_MORE_LATEX)
    return f"\\begin{{table}}\n\\centering\n\\caption{{{escaped}}}\n{_format_results(rows, 'latex')}\\end{{table}}\n"


def as_csv(rows: ResultRows) -> str:
    """Format the rows as CSV. Each number of a Spread or an Interval gets its own column."""
    flat = []
    for row in rows:
        cells: dict[str, Cell] = {}
        for name, cell in row.items():
            if isinstance(cell, Spread | Interval):
                names = [name, *(f"{name} {part}" for part in cell._fields[1:])]
                cells |= {n: round(value, 4) for n, value in zip(names, cell, strict=True) if value is not None}
            else:
                cells[name] = as_text_in_csv(cell) if isinstance(cell, str) else cell
        flat.append(cells)
    writer = csv.DictWriter(file := io.StringIO(), _columns(flat))
    writer.writeheader()
    writer.writerows(flat)
    return "\ufeff" + file.getvalue()


def score_rows(scores: Mapping[str, Any]) -> list[list[object]]:
    """Return table rows of scores in percent: each type, the most frequent first, and then the averages."""
    types = sorted(scores["per_type"].items(), key=lambda item: -item[1]["support"])
    averages = [("all (micro)", scores), *([("macro", scores["macro"])] if "macro" in scores else [])]
    body = [
        [name, *(f"{100 * own[key]:.1f}" for key in ("precision", "recall", "f1")), own.get("support", "")]
        for name, own in [*types, *averages]
    ]
    return [["type", "precision", "recall", "F1", "entities"], *body]
