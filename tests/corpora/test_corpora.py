import dataclasses
import hashlib
import itertools
import re
from collections import Counter

import pytest

import medner_jax
from medner_jax import Document, MednerError, ReadConfig
from medner_jax.corpora import downloads, load_corpus

from support import SHARED, needs_shared, plain, serving, toy_documents

CONLL = "头 B_symptom\n痛 I_symptom\n了 O\n\n".encode()


def load(data):
    return load_corpus(data, ReadConfig())


def test_the_sample_has_all_types_and_shares_no_template_between_splits():
    def template(document):
        text = document.text
        for entity in reversed(document.entities):
            text = text[: entity.start] + "_" + text[entity.end :]
        return text

    sample = load("sample")
    assert sample.is_demonstration
    assert [len(split.labels) for split in sample.splits.values()] == [26] * 3
    assert not any(re.search(r"[\[\]|]", d.text) for split in sample.splits.values() for d in split.documents)
    for first, second in itertools.combinations(sample.splits.values(), 2):
        assert not set(map(template, first.documents)) & set(map(template, second.documents))


def test_one_file_is_split_three_to_one_to_one_whatever_its_order():
    documents = toy_documents(200, 0, (8, 12))
    corpus = load(documents)
    assert [len(split.documents) for split in corpus.splits.values()] == [120, 40, 40]
    assert sorted(plain(d for split in corpus.splits.values() for d in split.documents)) == sorted(plain(documents))
    assert plain(load(documents[::-1]).test.documents) == plain(corpus.test.documents)[::-1]


def test_dialogues_and_equal_texts_stay_together():
    turns = [dataclasses.replace(d, dialogue=index // 4) for index, d in enumerate(toy_documents(80, 0))]
    turns += [Document("好的", dialogue=index) for index in range(20)]
    texts = toy_documents(30, 1, (8, 12))
    corpus = load(turns + texts + [Document(d.text + " ", d.entities) for d in texts])
    owners = [
        {d.text.strip() if d.dialogue is None else d.dialogue for d in split.documents}
        for split in corpus.splits.values()
    ]
    assert max(Counter(itertools.chain(*owners)).values()) == 1
    assert min(map(len, owners)) >= 5


def test_a_folders_splits_are_found_by_name(tmp_path, capsys):
    for seed, name in enumerate(["Train.char.bio", "corpus_valid.jsonl", "testament.jsonl"]):
        medner_jax.write(toy_documents(10 + seed, seed), tmp_path / name)
    medner_jax.write([Document("没有标注")], tmp_path / "test.jsonl")
    (tmp_path / "._train.txt").write_bytes(b"\0")
    corpus = load(tmp_path)
    assert (len(corpus.train.documents), len(corpus.dev.documents), corpus.test) == (10, 11, None)
    assert "testament.jsonl" in capsys.readouterr().err
    (tmp_path / "corpus_valid.jsonl").unlink()
    assert [len(split.documents) for split in load(tmp_path).splits.values()] == [9, 1]
    medner_jax.write(toy_documents(3, 0), tmp_path / "train.jsonl")
    with pytest.raises(MednerError, match="more than one train file"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'{"text": "a"}\n', "no annotated texts"),
        (b"a O\n\nb O\n", "has no entities"),
        (CONLL * 9, "too few"),
        (None, "no such file"),
    ],
)
def test_a_corpus_with_nothing_to_learn_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "data.txt").write_bytes(content)
    with pytest.raises(MednerError, match=message):
        load(tmp_path / "data.txt")


@pytest.fixture
def published(monkeypatch, tmp_path):
    monkeypatch.setenv("MEDNER_CACHE", str(tmp_path))

    def publish(address, **changes):
        corpus = dataclasses.replace(downloads.PUBLIC_CORPORA["cmedqaner"], address=address, **changes)
        monkeypatch.setitem(downloads.PUBLIC_CORPORA, "cmedqaner", corpus)

    return publish


HASHES = dict.fromkeys(["train.txt", "dev.txt", "test.txt"], hashlib.sha256(CONLL).hexdigest())


def test_a_download_is_checked_cached_and_mended(published, tmp_path):
    with serving(lambda path: (200, {}, CONLL)) as (address, asked):
        published(address, sha256=HASHES)
        assert plain(load("cmedqaner").test.documents) == [("头痛了", [(0, 2, "symptom")])]
        (tmp_path / "corpora" / "cmedqaner" / "dev.txt").write_bytes(b"cut")
        assert load("cmedqaner").name == "cmedqaner"
    assert asked == ["/train.txt", "/dev.txt", "/test.txt", "/dev.txt"]


@pytest.mark.parametrize(("answer", "cause"), [((404, {}, b""), "404"), ((200, {}, b"a login page"), "hash")])
def test_a_failed_download_names_the_files_and_the_folder(published, tmp_path, answer, cause):
    with serving(lambda path: answer) as (address, _), pytest.raises(MednerError, match=cause) as refusal:
        published(address, sha256=HASHES)
        load("cmedqaner")
    folder = tmp_path / "corpora" / "cmedqaner"
    assert all(part in str(refusal.value) for part in (str(folder), *(f"{address}/{name}" for name in HASHES)))
    assert not any(folder.iterdir())
    for name in HASHES:
        (folder / name).write_bytes(CONLL)
    assert load("cmedqaner").train.labels == ("symptom",)


@needs_shared
def test_the_pinned_addresses_and_hashes_are_the_real_corpuss(published):
    source, corpus = (
        (SHARED / "data/cmedqaner/SOURCE.md").read_text(encoding="utf-8"),
        downloads.PUBLIC_CORPORA["cmedqaner"],
    )
    assert all(f"{corpus.address}/{name}" in source for name in corpus.sha256)
    with serving(lambda path: (200, {}, (SHARED / "data/cmedqaner" / path[1:]).read_bytes())) as (address, _):
        published(address)
        assert len(load("cmedqaner").train.documents) == 1673
