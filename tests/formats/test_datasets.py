import datasets
import pytest

import medner_jax
from medner_jax import ReadConfig
from medner_jax.corpora import load_splits

from support import finish, hub, hub_environment, json_lines, plain, start

EXPECTED = [("吃了头孢", [(2, 4, "drug")]), ("好的", [])]


@pytest.fixture
def dataset():
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-drug", "I-drug"]))
    features = datasets.Features({"tokens": datasets.Sequence(datasets.Value("string")), "ner_tags": tags})
    rows = {"tokens": [list("吃了头孢"), list("好的"), list("保密")], "ner_tags": [[0, 0, 1, 2], [0, 0], [-1, -1]]}
    return datasets.Dataset.from_dict(rows, features)


def test_in_memory_saved_and_as_parquet(dataset, tmp_path):
    dataset.save_to_disk(tmp_path / "saved")
    dataset.to_parquet(tmp_path / "data.parquet")
    for source in (dataset, dataset.with_format("numpy"), tmp_path / "saved", tmp_path / "data.parquet"):
        assert plain(medner_jax.read(source)) == EXPECTED


def test_saved_splits(dataset, tmp_path):
    datasets.DatasetDict({"train": dataset, "validation": dataset.select([1])}).save_to_disk(tmp_path)
    splits = load_splits(str(tmp_path), ReadConfig())
    assert {name: plain(split.documents) for name, split in splits.items()} == {"train": EXPECTED, "dev": EXPECTED[1:]}


def test_from_the_hub(dataset, tmp_path):
    dataset.to_parquet(tmp_path / "repository" / "train.parquet")
    with hub({"someone/drugs": tmp_path / "repository"}, otherwise=404) as (address, _):
        environment = hub_environment(address, tmp_path / "cache")
        out, _ = finish(start("convert", "hf:someone/drugs", "-", env=environment))
        _, refusal = finish(start("convert", "hf:someone/absent", "-", env=environment), status=1)
    assert [(r["text"], [e["text"] for e in r["entities"]]) for r in json_lines(out)] == [
        ("吃了头孢", ["头孢"]),
        ("好的", []),
    ]
    assert "refused" in refusal
