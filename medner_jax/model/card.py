"""The model card that goes with an export."""

import json
from collections.abc import Mapping
from typing import Any

from medner_jax.config import Config
from medner_jax.evaluation.report import describe_leakage
from medner_jax.render.tables import plain_markdown
from medner_jax.render.terminal import score_rows

DEMONSTRATION = (
    "This model is a demonstration: it was trained on the small model-written, model-labelled sample, "
    "and its scores say little about real text."
)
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


def model_card(manifest: Mapping[str, Any], results: Mapping[str, Any]) -> str:
    """Markdown, with the front matter that the Hugging Face Hub reads."""
    about, settings = manifest["about"], Config.from_settings(manifest["config"]).model
    front = {
        "language": "zh",
        "library_name": "medner-jax",
        "pipeline_tag": "token-classification",
        "tags": ["medical", "ner", "jax"],
    }
    if "/" in about["encoder"] and manifest["architecture"].get("dilations") is None:
        front["base_model"] = about["encoder"]
    check = about.get("encoder_check")
    facts = {
        "Encoder": about["encoder"]
        + (f" (published outputs {'' if check['passed'] else 'NOT '}reproduced)" if check else ""),
        "Pinyin and glyph embeddings": "yes" if manifest["architecture"]["is_chinesebert"] else "no",
        "Started from": about.get("init"),
        "Teacher": about.get("teacher")
        and f"{about['teacher']}, which labelled {about.get('unlabelled_texts', 0):,} further texts",
        "Data": f"{about['data']}, {about['train_texts']:,} training texts",
        "Word lists": ", ".join(about.get("word_lists", ())),
        "Minimum score": settings.min_score,
        "Types": ", ".join(manifest["labels"]),
        "Status": manifest.get("findings")
        and f"{', '.join(manifest['findings'])}, {'learned' if about.get('status') == 'learned' else 'by rules'}",
        "Training": f"config {manifest['config']['name']}, seed {manifest['config']['seed']}, the weights of step "
        f"{about['best_step']:,} of {about['steps']:,}, {about['precision']} products on {about['devices']}",
        "Format version": manifest["format_version"],
    }
    sections = [
        "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in front.items()) + "---",
        "# Medical entities in Chinese text",
        f"**{DEMONSTRATION}**" if about["demonstration"] else "",
        '```python\nimport medner_jax\n\nrecognizer = medner_jax.load("path/to/this/folder")  # or "hf:owner/name"\n'
        'print(recognizer("头痛三天，吃了布洛芬").entities)\n```',
        "\n".join(f"- **{name}**: {plain_markdown(fact)}" for name, fact in facts.items() if fact),
        *(_scores(split, results[split], about["encoder"]) for split in ("test", "dev") if split in results),
        _LIMITS + ("" if settings.nests else _FLAT) + (_TERMS if settings.terms else ""),
    ]
    return "\n\n".join(filter(None, sections))


def _scores(split: str, scores: Mapping[str, Any], encoder: str) -> str:
    header, *rows = (f"| {' | '.join(map(plain_markdown, row))} |" for row in score_rows(scores))
    chosen = " This set chose the weights." if split == "dev" and scores["support"] else ""
    method = f"Exact spans and types, in percent, with the encoder {plain_markdown(encoder)}.{chosen}"
    method = f"{method} {describe_leakage(scores)}".strip()
    return "\n".join([f"## Scores on {split}\n", method, "", header, "|---|--:|--:|--:|--:|", *rows])
