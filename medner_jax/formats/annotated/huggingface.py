"""Hugging Face datasets (on the Hub, saved in a folder, or in memory) and Parquet files."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from medner_jax.errors import MednerError
from medner_jax.formats.annotated.json_records import TAG_LISTS
from medner_jax.formats.hub_access import check_hub_access
from medner_jax.formats.reading import Reading

Records = tuple[Iterator[tuple[str, Any]], list[str]]
"""The rows, each with its location for error messages, and the names of the integer tags if the source has them."""

_ROWS_AT_ONCE = 1024


def is_dataset_name(source: str | Path) -> bool:
    """Return whether the source is one for `open_dataset`: a Hub name, or a folder made by `save_to_disk`."""
    path = Path(source)
    one_split = all((path / name).is_file() for name in ("state.json", "dataset_info.json"))
    return str(source).startswith("hf:") or (path / "dataset_dict.json").is_file() or one_split


def open_dataset(name: str) -> Any:
    """Open a folder made by `save_to_disk`, or a Hub dataset named `hf:owner/name` or `hf:owner/name:subset`."""
    import datasets

    repository, _, subset = name.removeprefix("hf:").partition(":")
    if name.startswith("hf:") and not datasets.config.HF_HUB_OFFLINE:
        check_hub_access(
            repository,
            "README.md",
            remedy="give a folder made by `save_to_disk`",
            kind="dataset",
            may_be_missing=True,
        )
    try:
        return (
            datasets.load_dataset(repository, subset or None)
            if name.startswith("hf:")
            else datasets.load_from_disk(name)
        )
    except Exception as error:  # `datasets` raises exceptions from many other libraries.
        raise MednerError(f"Could not open the dataset {name}: {str(error).strip() or type(error).__name__}") from error


def python_records(rows: Iterable[Any]) -> Records:
    """Return the rows and tag names of a `Dataset`, a DataFrame, or any iterable of Documents or records."""
    names: list[str] = []
    if "datasets" in sys.modules and hasattr(rows, "features"):
        dataset: Any = rows
        names, rows = (
            _tag_names(dataset.features.to_dict() if dataset.features else {}),
            dataset.with_format(None),
        )
    elif "pandas" in sys.modules and hasattr(rows, "to_dict"):
        rows = rows.to_dict("records")
    return ((f"row {number}", row) for number, row in enumerate(rows, start=1)), names


def parquet_records(path: Path, reading: Reading) -> Records:
    import pyarrow
    import pyarrow.parquet

    def rows() -> Iterator[Any]:
        try:
            with file:
                for batch in file.iter_batches(_ROWS_AT_ONCE):
                    yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError):
            raise reading.error("This Parquet file is damaged.") from None

    try:
        file = pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
    except (pyarrow.ArrowException, OSError, ValueError):
        raise reading.error("This is not a Parquet file, or it is cut short.") from None
    return python_records(rows())[0], _tag_names(stored.get("info", {}).get("features", {}))


def _tag_names(features: Mapping[str, Any]) -> list[str]:
    for key in TAG_LISTS:
        feature = features.get(key)
        inner = feature[0] if isinstance(feature, list) else (feature or {}).get("feature")
        if isinstance(inner, dict) and inner.get("names"):
            return inner["names"]
    return []
