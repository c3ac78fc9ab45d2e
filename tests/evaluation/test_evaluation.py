import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

import medner_jax
from medner_jax import Document, Entity
from medner_jax.corpora.demonstration import from_markup
from medner_jax.evaluation.analysis import analyse, flat_recall_ceiling
from medner_jax.evaluation.mistakes import find_mistakes
from medner_jax.evaluation.scores import count_by_type, sum_counts

from support import SHARED, documents, needs_shared, spans


def analysed(gold, predicted, train=None):
    return analyse(gold, predicted, train, encoder="none", labels=["a", "b"])


def random_pair(random):
    """Gold and predicted tags, and Documents made from the same segments."""
    sizes = random.integers(1, 4, 8).tolist()
    gold = list(zip(sizes, random.choice(["", "a", "b", "c"], 8), strict=True))
    predicted = [(size, label if random.random() < 0.7 else random.choice(["", "a", "d"])) for size, label in gold]
    predicted[:2] = predicted[1::-1]
    for segments in (gold, predicted):
        tags = [f"{'I' if i else 'B'}-{label}" if label else "O" for size, label in segments for i in range(size)]
        yield (
            tags,
            from_markup("".join(f"[{'字' * size}|{label}]" if label else "字" * size for size, label in segments)),
        )


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_seqevals_strict_mode(seed):
    random = np.random.default_rng(seed)
    gold, predicted = (
        list(zip(*side, strict=True)) for side in zip(*(random_pair(random) for _ in range(1 + seed)), strict=True)
    )
    expected = classification_report(
        list(gold[0]), list(predicted[0]), mode="strict", scheme=IOB2, output_dict=True, zero_division=0
    )
    found = analysed(gold[1], predicted[1])
    for name, scores in {"micro avg": found, "macro avg": found["macro"], **found["per_type"]}.items():
        assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(
            [expected[name][key] for key in ("precision", "recall", "f1-score")]
        )


def test_the_interval_equals_a_plain_bootstrap():
    random = np.random.default_rng(0)
    gold, predicted = zip(*([document for _, document in random_pair(random)] for _ in range(60)), strict=True)
    counts = np.array([sum_counts(count_by_type([a], [b]).values()) for a, b in zip(gold, predicted, strict=True)])
    totals = counts[random.integers(60, size=(20_000, 60))].sum(1)
    expected = np.percentile(2 * totals[:, 0] / totals[:, 1:].sum(1), [2.5, 97.5])
    assert analysed(gold, predicted)["interval"]["f1"] == pytest.approx(expected, abs=0.005)


def test_errors_are_sorted_into_kinds():
    gold = from_markup("[头痛|a]，[发烧|a]，[肺炎|b]，[咳嗽|a]，三天")
    predicted = from_markup("[头痛|a]，[发烧|b]，肺[炎|b]，咳嗽，[三天|a]")
    assert [mistake.kind for mistake in find_mistakes(gold, predicted)] == ["type", "boundary", "missed", "spurious"]
    scores = analysed([gold], [predicted], [from_markup("[頭痛|a][咳嗽|b]")])
    assert scores["seen"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2}
    assert (scores["unseen"]["f1"], scores["unseen"]["support"]) == (0, 2)


@given(documents("字", min_size=14), documents("字", min_size=14))
def test_every_error_is_in_exactly_one_mistake(gold, predicted):
    found = find_mistakes(gold, predicted)
    for side, own, other in ((1, gold, predicted), (2, predicted, gold)):
        assert sorted((m[side].start, m[side].end, m[side].label) for m in found if m[side]) == sorted(
            set(spans(own)) - set(spans(other))
        )


@given(st.lists(documents("字"), max_size=3))
def test_the_ceiling_is_the_largest_flat_subset(gold):
    def largest(own):
        subsets = (subset for size in range(len(own) + 1) for subset in itertools.combinations(own, size))
        return max(len(subset) for subset in subsets if all(a[1] <= b[0] for a, b in itertools.pairwise(subset)))

    total = sum(len(document.entities) for document in gold)
    assert flat_recall_ceiling(gold) == (sum(largest(spans(document)) for document in gold) / total if total else 1)


def test_evaluate_scores_nested_gold_and_says_what_flatters(medner, run, recognizer, tmp_path, monkeypatch):
    monkeypatch.setattr(medner_jax, "load", lambda *_, **__: recognizer)
    nested = Document("孩子头痛", (Entity(2, 4, "symptom", "头痛"), Entity(2, 3, "body", "头")))
    medner_jax.write([nested], gold := tmp_path / "gold.jsonl")
    scores = json.loads(medner("evaluate", run, gold, "--json").out)
    assert (scores["precision"], scores["recall"], scores["flat_recall_ceiling"], scores["encoder"]) == (
        1,
        0.5,
        0.5,
        "tiny-bert",
    )
    medner_jax.write([leaked := Document("还是发烧怎么办")], train := tmp_path / "train.jsonl")
    medner_jax.write([nested, leaked], gold, overwrite=True)
    out = medner("evaluate", run, gold, "--train", train, "--report", tmp_path / "report.html").out
    for words in ("cannot pass 50.0", "1 missed", "trained on them: 1 text", "count as missed: body"):
        assert words in out
        assert words in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_inspect(medner, encoder, tmp_path):
    nested = Document("肺炎𬌗", (Entity(0, 2, "dis", "肺炎"), Entity(0, 1, "bod", "肺")))
    medner_jax.write([from_markup("[头痛|sym]了"), from_markup("[頭痛|dis]，又头痛"), nested], tmp_path / "train.jsonl")
    medner_jax.write([from_markup("[头痛|sym]了 "), Document("好")], tmp_path / "test.jsonl")
    found = json.loads(medner("inspect", tmp_path, "--encoder.name", encoder, "--json").out)
    assert found["splits"]["train"]["types"] == {"dis": 2, "sym": 1, "bod": 1}
    assert (found["splits"]["train"]["nested_pairs"], found["splits"]["test"]["texts_without_entities"]) == (1, 1)
    assert found["leakage"] == [
        {"split": "test", "also_in": "train", "texts": 1, "texts_with_entities": 1, "mentions_seen": 1}
    ]
    assert found["inconsistent"] == [{"text": "头痛", "labels": {"sym": 2, "dis": 1, "(unlabelled)": 1}}]
    assert found["unknown_characters"] == {"𬌗": 1}
    assert "头痛: sym 2, dis 1, (unlabelled) 1" in medner("inspect", tmp_path, "--encoder.name", encoder).out


@needs_shared
def test_inspect_agrees_with_the_published_counts(medner, encoder):
    found = json.loads(
        medner("inspect", SHARED / "data/cmeee/CMeEE-V2_dev.json", "--encoder.name", encoder, "--json").out
    )["splits"]["all"]
    assert (found["overlapping_pairs"], found["nested_pairs"], found["texts_without_entities"]) == (4526, 4522, 18)
