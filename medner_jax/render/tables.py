"""Rows of results as Markdown, LaTeX and CSV. A column that a row lacks is left blank."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
Rows = Sequence[Mapping[str, Cell]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"${mark}$" for mark in "<>|"} | {"[": "{[}"}


def plain_markdown(value: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&!])", r"\\\1", str(value))


def _columns(rows: Rows) -> list[str]:
    """A column that only some rows have keeps its place after the one before it."""
    columns: list[str] = []
    for row in rows:
        place = 0
        for name in row:
            if name not in columns:
                columns.insert(place, name)
            place = columns.index(name) + 1
    return columns


def _is_text(rows: Rows, column: str) -> bool:
    return any(isinstance(row.get(column), str) for row in rows)


def _lines(rows: Rows) -> list[list[str]]:
    columns = _columns(rows)
    return [columns, *([str(row.get(name, "")) for name in columns] for row in rows)]


def as_markdown(rows: Rows) -> str:
    header, *body = (f"| {' | '.join(map(plain_markdown, line))} |\n" for line in _lines(rows))
    rule = "".join("|---" if _is_text(rows, name) else "|--:" for name in _columns(rows))
    return "".join([header, f"{rule}|\n", *body])


def as_latex(rows: Rows, caption: str) -> str:
    """It needs the booktabs package."""

    def plain(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    header, *body = (" & ".join(map(plain, line)) + r" \\" for line in _lines(rows))
    alignment = "".join("l" if _is_text(rows, name) else "r" for name in _columns(rows))
    opening = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{plain(caption)}}}",
        rf"\begin{{tabular}}{{{alignment or 'l'}}}",
    ]
    return "\n".join(
        [*opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", "\\end{table}\n"]
    )


def as_csv(rows: Rows) -> str:
    """Each number has a column of its own."""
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
