"""Finding an encoder's files, in a folder or on the Hugging Face Hub."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from medner_jax.config import EncoderConfig
from medner_jax.errors import MednerError
from medner_jax.formats.hub_access import HUB_NAME, HubRefusal, check_hub_access
from medner_jax.progress import say

Found = TypeVar("Found")

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ENCODER_REMEDY = "download the encoder elsewhere and pass --encoder.name DIR"


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """The encoder that was actually found, which may be the config's stand-in (its fallback encoder)."""
    config: Path
    vocabulary: Path
    weights: Path


def find_encoder(config: EncoderConfig) -> EncoderFiles:
    """Return the configured encoder's files. Fall back to its stand-in only if the Hub answers 403 or 404."""
    return _find_or_use_stand_in(config, _find)


def find_vocabulary(config: EncoderConfig) -> tuple[str, Path]:
    """Return the name and `vocab.txt` of the encoder that `find_encoder` would choose, or of a model's folder."""

    def find(name: str) -> tuple[str, Path]:
        folder = Path(name).expanduser()
        local = [path for path in (folder / "vocab.txt", folder / "model" / "vocab.txt") if path.is_file()]
        return name, local[0] if local else _download(name, "vocab.txt")

    return _find_or_use_stand_in(config, find)


def _find_or_use_stand_in(config: EncoderConfig, find: Callable[[str], Found]) -> Found:
    try:
        return find(config.name)
    except HubRefusal as refusal:
        applies_to, stand_in = config.stand_in or (None, "")
        if applies_to != config.name or refusal.status not in (403, 404):
            raise
        say(f"The Hub refused {config.name} ({refusal.status}), so its stand-in {stand_in} is used instead.")
        return find(stand_in)


def _find(name: str) -> EncoderFiles:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _in_folder(name, folder)
    if folder.exists() or not HUB_NAME.fullmatch(name):
        raise MednerError(f"{name}: no such encoder folder. Give a folder, or a Hub name like owner/model.")
    config, vocabulary = _download(name, "config.json"), _download(name, "vocab.txt")
    for filename in _WEIGHTS:
        if cached := cached_file(name, filename):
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


def cached_file(repository: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, filename) if HUB_NAME.fullmatch(repository) else None
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download

    if cached := cached_file(repository, filename):
        return cached
    check_hub_access(repository, filename, remedy=_ENCODER_REMEDY)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:
        raise MednerError(
            f"Downloading {filename} of {repository} failed ({error}). Run the command again, "
            f"set HF_ENDPOINT to a mirror, or {_ENCODER_REMEDY}."
        ) from error
