"""Making a run's model into a folder that can be given to others."""

import shutil
from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.files import publishing, read_json
from medner_jax.model.locating import EXPORT_FILES, MANIFEST, TERMS, find_model


def export_run(run: str | Path, folder: Path, *, overwrite: bool = False, with_terms: bool = False) -> None:
    """Check that the run's model is intact, and copy it to `folder` with a model card."""
    source = find_model(run)
    if source.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(source.resolve()):
        raise MednerError(f"{folder} and the model being exported lie one inside the other. Choose another folder.")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        if not overwrite:
            raise MednerError(f"{folder} exists. Pass --overwrite to replace it.")
        ours = {*EXPORT_FILES, "params", ".DS_Store"}
        if not (folder / MANIFEST).is_file() or not {entry.name for entry in folder.iterdir()} <= ours:
            raise MednerError(f"{folder} holds more than an export, so even --overwrite will not replace it.")

    # These import JAX, which is slow, so the paths are checked first.
    from medner_jax.model.card import model_card
    from medner_jax.model.export import read_export

    model = read_export(source)
    terms = model.terms
    if terms and not with_terms:
        listed = f" and {len(terms.words):,} listed words" if terms.words else ""
        raise MednerError(
            f"This model stores {len(terms.mentions):,} mentions from its training data{listed}, word for word, and "
            f"needs them. Read {source / TERMS}, and pass --with-terms if they may be shared."
        )
    with publishing(folder.resolve()) as scratch:
        shutil.copytree(source / "params", scratch / "params")
        for name in (MANIFEST, "vocab.txt", *([TERMS] if terms else [])):
            shutil.copyfile(source / name, scratch / name)
        results = source.parent / "results.json"
        if (source / "README.md").is_file():
            shutil.copyfile(source / "README.md", scratch / "README.md")
        else:
            scores = read_json(results) if source.name == "model" and results.is_file() else {}
            (scratch / "README.md").write_text(
                model_card(model, read_json(source / MANIFEST), scores), encoding="utf-8"
            )
