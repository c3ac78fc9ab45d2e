"""Finding a model's folder, on this machine or on the Hugging Face Hub. This does not import JAX."""

from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.formats.hub_access import HubRefusal, check_hub_access
from medner_jax.weights.hub import cached_file

MANIFEST = "medner.json"
TERMS = "terms.json"
EXPORT_FILES = (MANIFEST, TERMS, "README.md", "vocab.txt")


def find_model(name: str | Path) -> Path:
    """Return the export folder for a run folder, an export folder or `hf:owner/name`."""
    folder = _download_model(str(name)[3:]) if str(name).startswith("hf:") else Path(name).expanduser()
    for candidate in (folder, folder / "model"):
        if (candidate / MANIFEST).is_file():
            return candidate
    if (folder / "checkpoints").is_dir():
        raise MednerError(f"{name} has not finished training. Run its training command again to go on.")
    problem = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
    raise MednerError(f"{name} is not a model: {problem}. Give a run folder, an export or hf:owner/name.")


def _download_model(repository: str) -> Path:
    """Download the newest version of a model, or use the cached one if the Hub cannot be reached."""
    from huggingface_hub import snapshot_download

    remedy = "download the model elsewhere and give its folder"
    try:
        check_hub_access(repository, MANIFEST, remedy=remedy)
    except MednerError as error:
        if isinstance(error, HubRefusal) or not (cached := cached_file(repository, MANIFEST)):
            raise
        return cached.parent
    try:
        return Path(snapshot_download(repository, allow_patterns=[*EXPORT_FILES, "params/*"]))
    except Exception as error:
        raise MednerError(f"Downloading {repository} failed ({error}). Run the command again, or {remedy}.") from error
