"""What a run prints before it trains."""

from collections.abc import Sequence
from typing import Any

import jax

from medner_jax.corpora import Corpus
from medner_jax.model.model import Model
from medner_jax.nn.formulation import Formulation
from medner_jax.progress import say
from medner_jax.training.folder import RunFolder
from medner_jax.training.tasks.tagging.start import Start


def describe_devices(devices: Sequence[Any]) -> str:
    where = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    return f"{len(devices)} × {devices[0].device_kind}{where}"


def _describe_findings(model: Model) -> str:
    if not model.findings:
        return "none of the types is a known finding, so none gets a status; name yours with --findings"
    return ", ".join(
        f"{name} (status {'learned' if name in model.status_labels else 'by rules'})" for name in model.findings
    )


def announce_run(start: Start, corpus: Corpus, folder: RunFolder, devices: Sequence[Any], form: Formulation) -> None:
    facts = {
        "run": str(folder.path),
        "devices": describe_devices(devices)
        + (", in the accelerator formulation" if form.on_cpu and form.for_accelerator else ""),
        "precision": form.precision,
        "encoder": start.model.provenance.encoder if start.model.architecture.is_small else start.encoder,
    }
    facts |= {name: split.describe() for name, split in corpus.splits.items()}
    if corpus.unlabelled:
        facts["unlabelled"] = corpus.unlabelled.describe()
    if teacher := start.model.config.teacher:
        facts["teacher"] = teacher
    facts["types"] = ", ".join(start.model.labels)
    if terms := start.model.terms:
        facts["terms"] = f"{len(terms.mentions):,} mentions from train, which the model stores"
        if terms.words:
            facts["words"] = (
                f"{len(terms.words):,} from {', '.join(start.model.provenance.word_lists or ())}, stored too"
            )
    facts["findings"] = _describe_findings(start.model)
    for name, fact in facts.items():
        say(f"{name:<10} {fact}")
    for name, split in corpus.splits.items():
        if name != "train" and (count := sum(start.model.training_texts.find(split.documents))):
            say(f"Of the {name} texts, {count:,} are training texts too, and are left out of the scores.")
        if unseen := set(split.labels) - set(start.model.labels):
            say(f"These {name} types are not in train, and will count as missed: {', '.join(sorted(unseen))}.")
