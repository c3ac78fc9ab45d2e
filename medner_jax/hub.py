"""Finding an encoder's or a model's files, in a folder or on the Hugging Face Hub."""

import re
from dataclasses import dataclass
from pathlib import Path

from medner_jax.config import EncoderConfig
from medner_jax.errors import MednerError
from medner_jax.progress import say

MANIFEST = "medner.json"

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_ENCODER_REMEDY = "download the encoder elsewhere and pass --encoder.name DIR"


class HubRefusal(MednerError):
    """The Hub answered, and the answer was no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """The encoder that these really are, which may be a config's stand-in."""
    config: Path
    vocabulary: Path
    weights: Path


def find_encoder(config: EncoderConfig) -> EncoderFiles:
    """The files of the configured encoder or, only if the Hub definitely refuses it, of its stand-in."""
    try:
        return _find(config.name)
    except HubRefusal as refusal:
        replaced, stand_in = config.stand_in or (None, "")
        if replaced != config.name or refusal.status not in (403, 404):
            raise
        say(f"The Hub refused {config.name} ({refusal.status}), so its stand-in {stand_in} is used instead.")
        return _find(stand_in)


def _find(name: str) -> EncoderFiles:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _in_folder(name, folder)
    if folder.exists() or not _HUB_NAME.fullmatch(name):
        raise MednerError(f"{name}: no such encoder folder. Give a folder, or a Hub name like owner/model.")
    config, vocabulary = _download(name, "config.json"), _download(name, "vocab.txt")
    for filename in _WEIGHTS:
        if cached := _cached(name, filename):
            return EncoderFiles(name, config, vocabulary, cached)
    try:
        weights = _download(name, _WEIGHTS[0])
    except HubRefusal:
        weights = _download(name, _WEIGHTS[1])
    return EncoderFiles(name, config, vocabulary, weights)


def _in_folder(name: str, folder: Path) -> EncoderFiles:
    def first(*filenames: str) -> Path:
        for filename in filenames:
            if (folder / filename).is_file():
                return folder / filename
        raise MednerError(f"{folder} is not an encoder's folder: it has no {' or '.join(filenames)}.")

    return EncoderFiles(name, first("config.json"), first("vocab.txt"), first(*_WEIGHTS))


def _cached(repository: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, filename)
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download

    if cached := _cached(repository, filename):
        return cached
    ask_for(repository, filename, remedy=_ENCODER_REMEDY)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:
        raise MednerError(
            f"Downloading {filename} of {repository} failed ({error}). Run the command again, "
            f"set HF_ENDPOINT to a mirror, or {_ENCODER_REMEDY}."
        ) from error


def ask_for(repository: str, filename: str, *, remedy: str) -> None:
    """Asks the Hub once whether it will serve a file.

    A download retries for minutes, and then reports a refusal and a timeout as the same exception.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        get_hf_file_metadata(hf_hub_url(repository, filename), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # The HTTP client, and so its exceptions, differ between hub versions.
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in (401, 403, 404):
            raise HubRefusal(
                f"{repository} is not a folder here, and the Hub refused its {filename} ({status}). "
                f"Check the name and HF_TOKEN, set HF_ENDPOINT to another mirror, or {remedy}.",
                status,
            ) from error
        raise MednerError(
            f"{repository} is not a folder here, and the Hub could not be reached "
            f"({status or type(error).__name__}). Set HF_ENDPOINT to a mirror, or {remedy}."
        ) from error


def find_model(name: str | Path) -> Path:
    """The export that a run folder or an export folder stands for."""
    folder = Path(name).expanduser()
    for candidate in (folder, folder / "model"):
        if (candidate / MANIFEST).is_file():
            return candidate
    if (folder / "checkpoints").is_dir():
        raise MednerError(f"{name} has not finished training. Run its training command again to go on.")
    problem = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
    raise MednerError(f"{name} is not a model: {problem}. Give a run folder or an export.")
