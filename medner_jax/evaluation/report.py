"""Evaluation results as sentences, and as an HTML page for browsing the errors."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medner_jax.evaluation.mistakes import KINDS, Mistake, find_mistakes
from medner_jax.progress import format_count
from medner_jax.records import Document, Entity
from medner_jax.render.html import escape, highlight_html, page
from medner_jax.render.tables import score_rows

_CONTEXT = 20
_STYLE = """
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0; }
td, th { padding: .15rem .9rem; text-align: right; border-bottom: 1px solid #8883; }
td:first-child, th:first-child { text-align: left; padding-left: 0; }
nav { position: sticky; top: 0; z-index: 1; background: Canvas; padding: .5rem 0; }
label { display: inline-block; margin: .15rem .8rem .15rem 0; cursor: pointer; }
.pair { display: grid; grid-template-columns: 5rem 1fr; align-items: baseline; }
"""


def describe_scores(scores: Mapping[str, Any]) -> list[str]:
    """Return lines of text that describe the results that are not in the table of scores."""
    low, high = scores["interval"]["f1"]
    errors = ", ".join(f"{count:,} {kind}" for kind, count in scores["errors"].items())
    lines = [
        f"Strict F1 {100 * scores['f1']:.1f} (95% bootstrap interval {100 * low:.1f} to {100 * high:.1f}) "
        f"on {format_count(scores['texts'], 'text')}, with the encoder {scores['encoder']}.",
        f"Errors: {errors}.",
    ]
    if scores["calibration"]["bins"]:
        lines.append(f"The scores' expected calibration error is {scores['calibration']['error']:.3f}.")
    for name in ("seen", "unseen") if "seen" in scores else ():
        own = scores[name]
        lines.append(
            f"Mentions {name} in training ({own['support']:,}): precision {100 * own['precision']:.1f}, "
            f"recall {100 * own['recall']:.1f}, F1 {100 * own['f1']:.1f}."
        )
    if status := scores.get("status"):
        lines.append(describe_status(status))
    if leakage := describe_leakage(scores):
        lines.append(leakage)
    if (ceiling := scores["flat_recall_ceiling"]) < 1:
        lines.append(
            f"Gold entities overlap and all are scored, so a flat model's recall cannot pass {100 * ceiling:.1f}."
        )
    if unknown := scores.get("types_unknown_to_model"):
        lines.append(f"The model was not trained on these types, which count as missed: {', '.join(unknown)}.")
    return lines


def describe_leakage(scores: Mapping[str, Any]) -> str:
    """Describe the training texts that were left out of the scores. Return "" if there were none."""
    if not (count := scores.get("texts_also_in_train")):
        return ""
    return (
        f"Left out because the model was trained on them: {format_count(count, 'text')}. "
        f"With them, as papers count, F1 is {100 * scores['all_texts']['f1']:.1f}."
    )


def describe_status(status: Mapping[str, Any]) -> str:
    by_rules = f" (the rules: {100 * status['rules']['macro_f1']:.1f})" if status["source"] == "learned" else ""
    return (
        f"Status ({status['source']}): macro-F1 {100 * status['gold_spans']['macro_f1']:.1f} on the gold spans"
        f"{by_rules}; F1 of span with status {100 * status['end_to_end']['f1']:.1f}."
    )


def report_page(scores: Mapping[str, Any], scored: Mapping[int, tuple[Document, Document]]) -> Iterator[str]:
    """Yield the HTML report in pieces. `scored` maps each text's number to its gold and predicted documents."""
    labels = {label: f"t{index}" for index, label in enumerate(scores["per_type"])}
    # Radio buttons and :has do the filtering, so the page needs no script.
    filters = "".join(
        f"body:has(#{name}:checked) article:not(.{name}) {{ display: none; }}\n" for name in (*KINDS, *labels.values())
    )

    def body() -> Iterator[str]:
        yield "".join(f"<p>{escape(line)}</p>" for line in describe_scores(scores))
        header, *rows = score_rows(scores)
        yield f"<table>{_row(header, 'th')}{''.join(_row(row, 'td') for row in rows)}</table>\n<h2>Errors</h2>\n"
        kinds = {kind: f"{kind} ({count:,})" for kind, count in scores["errors"].items()}
        types = {name: label for label, name in labels.items()}
        yield f"<nav>{_radio_buttons('kind', kinds)}<br>{_radio_buttons('label', types)}</nav>\n"
        for number, pair in scored.items():
            for mistake in find_mistakes(*pair):
                yield _mistake_html(number, pair[0].text, mistake, labels)

    return page("Evaluation", body(), _STYLE + filters)


def _row(cells: Sequence[object], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _radio_buttons(group: str, choices: Mapping[str, str]) -> str:
    buttons = [
        f'<label><input type="radio" name="{group}" id="{name}"> {escape(shown)}</label>'
        for name, shown in choices.items()
    ]
    return f'<label><input type="radio" name="{group}" checked> every {group}</label>{"".join(buttons)}'


def _mistake_html(number: int, text: str, mistake: Mistake, css_class_of: Mapping[str, str]) -> str:
    """Show the text around a mistake twice: with the gold entity, and with the predicted one."""
    involved = [entity for entity in (mistake.gold, mistake.predicted) if entity]
    excerpt_start = max(min(entity.start for entity in involved) - _CONTEXT, 0)
    excerpt_end = max(entity.end for entity in involved) + _CONTEXT
    lead = "…" if excerpt_start else ""
    excerpt = f"{lead}{text[excerpt_start:excerpt_end]}{'…' if excerpt_end < len(text) else ''}"

    def line(who: str, entity: Entity | None) -> str:
        shift = len(lead) - excerpt_start
        moved = [dataclasses.replace(entity, start=entity.start + shift, end=entity.end + shift)] if entity else []
        return f'<span class="about">{who}</span>{highlight_html(excerpt, moved)}'

    classes = " ".join([mistake.kind, *(css_class_of[entity.label] for entity in involved)])
    score = mistake.predicted and mistake.predicted.score
    about = f"text {number}, offset {involved[0].start} · {mistake.kind}: {KINDS[mistake.kind]}" + (
        f" · score {score:.2f}" if score is not None else ""
    )
    pair = line("gold", mistake.gold) + line("predicted", mistake.predicted)
    return f'<article class="{classes}"><div class="about">{about}</div><div class="pair">{pair}</div></article>\n'
