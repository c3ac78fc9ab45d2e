"""Records as a patient-by-finding spreadsheet, with a second sheet that has the evidence for each cell."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from medner_jax.clinical.patient_records import MENTIONED, STATES
from medner_jax.files import publishing
from medner_jax.formats.annotated.items import free_field_name
from medner_jax.formats.writers.losses import Losses
from medner_jax.formats.writers.native import write_array, write_lines
from medner_jax.formats.writers.outputs import Output, sheet_opener
from medner_jax.formats.writers.spreadsheets import Spool, write_csv, write_excel
from medner_jax.progress import say
from medner_jax.records import ASSESSMENT_KEYS

TABLE_FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx")

_GROUPS = (*STATES, "others", *MENTIONED.values())
_OURS = ("record", "dialogue", "text", *_GROUPS)
_EVIDENCE = (
    "record", "concept", "state", "mention", *ASSESSMENT_KEYS, "score", "speaker", "passage", "document",
    "start", "end",
)  # fmt: skip
_FINDING = "\0"
"""The prefix of a finding's key in a row. It keeps the key distinct from the names of the user's columns."""


def evidence_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.evidence{path.suffix}")


def write_table(records: Iterable[Mapping[str, Any]], output: Output, most_columns: int) -> None:
    losses, path = Losses(), output.path
    with ExitStack() as stack:
        if output.format in ("jsonl", "json"):
            with sheet_opener(path, output.format, stack)(1) as file:
                (write_lines if output.format == "jsonl" else write_array)(records, file)
            return
        patients, evidence = (stack.enter_context(Spool(path and path.parent)) for _ in range(2))
        counts: Counter[str] = Counter()
        for record in records:
            patients.add([_row(record)])
            evidence.add(list(_evidence_rows(record)))
            counts.update(entry["concept"] for state in STATES for entry in record[state])
        findings = [concept for concept, _ in counts.most_common(most_columns)]
        if len(findings) < len(counts):
            say(f"{len(findings):,} of {len(counts):,} findings have a column (--columns). Each row lists all its own.")
        own = [name for name in patients.columns if name not in _GROUPS and not name.startswith(_FINDING)]
        header = {name: name for name in (*own, *_GROUPS)}
        for concept in findings:
            header[_FINDING + concept] = f"{concept} (finding)" if concept in header else concept
        sheets = {"patients": patients.table(header), "evidence": evidence.table({name: name for name in _EVIDENCE})}
        if path and output.format == "xlsx":
            write_excel(sheets, stack.enter_context(publishing(path)), losses)
        else:
            for name, place in {"patients": path, **({"evidence": evidence_path(path)} if path else {})}.items():
                write_csv(
                    sheets[name], sheet_opener(place, output.format, stack), losses, output.format, to_file=bool(path)
                )
    losses.report(output.format)


def _row(record: Mapping[str, Any]) -> dict[str, Any]:
    fields = record["fields"]
    row = {"record": record["record"]} | {free_field_name(k, fields) if k in _OURS else k: v for k, v in fields.items()}
    row |= {name: record[name] for name in ("dialogue", "text") if name in record}
    row |= {group: "; ".join(map(_format_entry, record[group])) for group in _GROUPS if record[group]}
    return row | {_FINDING + entry["concept"]: state for state in STATES for entry in record[state]}


def _format_entry(entry: Mapping[str, Any]) -> str:
    detail = entry.get("duration") or entry.get("state")
    return f"{entry['concept']} ({detail})" if detail else entry["concept"]


def _evidence_rows(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for group in _GROUPS:
        for entry in record[group]:
            for mention in entry["evidence"]:
                yield {"record": record["record"], "concept": entry["concept"], "state": group} | mention
