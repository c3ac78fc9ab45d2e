"""The model card that goes with an export."""

import json
from collections.abc import Mapping
from typing import Any

from medner_jax.evaluation.report import describe_leakage
from medner_jax.model.model import Model
from medner_jax.model.provenance import DEMONSTRATION
from medner_jax.render.tables import format_table, plain_markdown, score_rows

_LIMITS = """## Limits

- It extracts what a text says, which may not be what is true of the patient.
- It has not been clinically validated, and is not for diagnosis.
- Scores come from one run on one corpus, and will be lower on other kinds of text.
- Weights can memorise. If the training data was private, treat them as private too.
- `medner.json` has a short number for each training text, so that scoring can leave it out. No text can be read from
  them, but someone who already has a text, word for word, can check whether it was used.
- The licences of the encoder and of the data apply.
"""
_FLAT = "- Its spans never overlap, so it cannot find an entity inside another.\n"
_TERMS = "- **`terms.json` lists the training data's mentions, and any word list, word for word.**\n"


def model_card(model: Model, manifest: Mapping[str, Any], results: Mapping[str, Any]) -> str:
    """Return the model card as Markdown, with the front matter that the Hugging Face Hub reads."""
    about, settings = model.provenance, model.config.model
    front = {
        "language": "zh",
        "library_name": "medner-jax",
        "pipeline_tag": "token-classification",
        "tags": ["medical", "ner", "jax"],
    }
    if "/" in about.encoder and not model.architecture.is_small:
        front["base_model"] = about.encoder
    check, recorded = about.encoder_check, manifest["config"]
    facts = {
        "Encoder": about.encoder
        + (f" (published outputs {'' if check['passed'] else 'NOT '}reproduced)" if check else ""),
        "Pinyin and glyph embeddings": "yes" if model.architecture.is_chinesebert else "no",
        "Started from": about.init,
        "Teacher": about.teacher and f"{about.teacher}, which labelled {about.unlabelled_texts or 0:,} further texts",
        "Data": f"{about.data}, {about.train_texts or 0:,} training texts",
        "Word lists": ", ".join(about.word_lists or ()),
        "Minimum score": settings.min_score,
        "Types": ", ".join(model.labels),
        "Status": model.findings
        and f"{', '.join(model.findings)}, {'learned' if model.status_source == 'learned' else 'by rules'}",
        "Training": f"config {recorded.get('name')}, seed {recorded.get('seed')}, the weights of step "
        f"{about.best_step:,} of {about.steps:,}, {about.precision} products on {about.devices}",
        "Format version": manifest["format_version"],
    }
    sections = [
        "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items()) + "---",
        "# Medical entities in Chinese text",
        f"**{DEMONSTRATION}**" if about.demonstration else "",
        '```python\nimport medner_jax\n\nrecognizer = medner_jax.load("path/to/this/folder")  # or "hf:owner/name"\n'
        'print(recognizer("头痛三天，吃了布洛芬").entities)\n```',
        "\n".join(f"- **{name}**: {plain_markdown(fact)}" for name, fact in facts.items() if fact),
        *(_scores(split, results[split], about.encoder) for split in ("test", "dev") if split in results),
        _LIMITS + ("" if settings.nests else _FLAT) + (_TERMS if settings.terms else ""),
    ]
    return "\n\n".join(filter(None, sections))


def _scores(split: str, scores: Mapping[str, Any], encoder: str) -> str:
    chosen = " This set chose the weights." if split == "dev" and scores["support"] else ""
    method = f"Exact spans and types, in percent, with the encoder {plain_markdown(encoder)}.{chosen}"
    method = f"{method} {describe_leakage(scores)}".strip()
    return "\n\n".join([f"## Scores on {split}", method, format_table(score_rows(scores), "markdown")])
