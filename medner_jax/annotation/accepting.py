"""Adding a reviewed batch to the training set and the dictionary. This is what `medner accept` does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medner_jax.annotation.rounds import ExtendedSet, extend_training_set, find_new_terms, measure_machine_share
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.files import locking, publishing
from medner_jax.formats import choose_output, read_all, read_annotated
from medner_jax.formats.sources import read_proposals, source_name
from medner_jax.formats.writers.destination import check_writable, utf8_file
from medner_jax.formats.writers.outputs import Output
from medner_jax.records import Document
from medner_jax.records.review import only_reviewed, split_by_review
from medner_jax.terms.dictionaries import read_terms, with_terms


def accept_reviews(
    file: str | Path,
    *,
    proposed: str | Path | None = None,
    data: str | Path | None = None,
    dictionary: str | Path | None = None,
    overwrite: bool = False,
    options: ReadConfig | None = None,
) -> dict[str, Any]:
    """Add the reviewed texts in `file` to the training set `data` and to the `dictionary`, and return a report.

    `proposed` is the file that `medner annotate` wrote. By default, the predictions in `file` are used instead.
    """
    options, name = options or ReadConfig(), source_name(file)
    reviewed = only_reviewed(read_annotated(file, options), name)
    if not reviewed:
        raise MednerError(f"{name} has no reviewed texts. Submit each in Label Studio, and export as JSON.")
    if proposed:
        proposals = read_proposals(proposed, ReadConfig())
    else:
        proposals = read_proposals(file, options) if Path(file).suffix.lower() == ".json" else []
    report = measure_machine_share(reviewed, proposals) | {"reviewed_texts": len(reviewed)}
    if proposed and not report["texts"]:
        raise MednerError(f"{proposed} has proposals for none of the reviewed texts. Check --proposed.")
    inputs = [file, proposed] if proposed else [file]
    with locking(Path(path) for path in (data, dictionary) if path):
        # Both files are read and checked before either one changes.
        output, growth = _extend_data(data, reviewed, inputs, overwrite) if data else (None, None)
        if growth:
            report |= {
                "texts_added": growth.added,
                "texts_replaced": growth.changed,
                "texts_in_data": len(growth.documents),
            }
            reviewed = split_by_review(growth.documents)[0]
        if dictionary:
            report |= _extend_dictionary(Path(dictionary).expanduser().resolve(), reviewed, inputs)
        if output and growth:
            output.write(growth.documents)
    return report


def _extend_data(
    data: str | Path, reviewed: Sequence[Document], inputs: Sequence[str | Path], overwrite: bool
) -> tuple[Output, ExtendedSet]:
    """Compute the new training set, but do not write it. The first of the `inputs` is the reviewed file."""
    output = choose_output(data, None, overwrite=True, inputs=inputs)
    if not output.path or output.format != "jsonl":
        raise MednerError("--data must be a .jsonl file, since other formats lose details. `medner convert` makes one.")
    earlier = read_all(output.path, ReadConfig()) if output.path.exists() else []
    growth = extend_training_set(earlier, reviewed, Path(inputs[0]).name)
    if growth.changed and not overwrite:
        raise MednerError(
            f"{output.path} has other labels for {growth.changed:,} of these texts. Pass --overwrite to replace "
            "them, or settle the difference with `medner vote`."
        )
    return output, growth


def _extend_dictionary(path: Path, reviewed: Sequence[Document], inputs: Sequence[str | Path]) -> dict[str, int]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".csv", ".jsonl"):
        raise MednerError(f"Terms cannot be added to a {path.suffix} file. Name a .tsv or .txt --dictionary.")
    check_writable(path, overwrite=True, inputs=inputs)
    known = read_terms(path) if path.exists() else {}
    terms = find_new_terms(reviewed, known)
    content = with_terms(path, terms)
    with publishing(path) as scratch, utf8_file(scratch, "w") as file:
        file.write(content)
    return {"terms_added": len(terms), "terms_in_dictionary": len(known) + len(terms)}
