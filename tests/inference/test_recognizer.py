import dataclasses
import itertools

import jax
import pytest

import medner_jax
from medner_jax import Document, MednerError
from medner_jax.inference.building import build_recognizer
from medner_jax.inference.insight import look_inside
from medner_jax.inference.network import Network
from medner_jax.model.export import read_export
from medner_jax.nn.formulation import Formulation
from medner_jax.records.review import mark_reviewed

from support import FIXTURES, json_lines, spans, toy_documents

AWKWARD = [record["text"] for record in json_lines((FIXTURES / "texts.jsonl").read_text(encoding="utf-8"))]


def assert_same(found, expected):
    assert [spans(d) for d in found] == [spans(d) for d in expected]
    scores = [[e.score for d in documents for e in d.entities] for documents in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_any_batch_size_neighbours_or_device_count_give_the_same(run, recognizer):
    found = list(recognizer.pipe(AWKWARD))
    assert [document.text for document in found] == AWKWARD
    assert sum(len(document.entities) for document in found) > 10
    assert_same([recognizer(text) for text in AWKWARD], found)
    alone = build_recognizer(read_export(run / "model"), precision="float32", batch_size=1, devices=jax.devices()[:1])
    assert_same(list(alone.pipe(AWKWARD[::-1]))[::-1], found)


def test_bfloat16_keeps_nearly_all_spans(run, recognizer):
    texts = [document.text for document in toy_documents(300, 5)]
    rounded = medner_jax.load(run, precision="bfloat16", batch_size=2)
    assert medner_jax.evaluate(rounded, list(map(mark_reviewed, recognizer.pipe(texts))))["f1"] >= 0.995


def test_a_long_text_loses_nothing(recognizer):
    (gold,) = toy_documents(1, 3, (3000, 3001))
    unpunctuated = "".join(c if c not in "，。" else "我" for c in gold.text)
    for text in (gold.text, unpunctuated):
        assert len(set(spans(recognizer(text))) & set(spans(gold))) > 0.98 * len(gold.entities)


def test_messy_text_reads_as_clean_text_with_its_own_offsets(recognizer):
    clean, messy = (
        recognizer("孩子头痛，还是发烧，医生说高血压"),
        recognizer(" 孩⼦頭\u200b痛，還是發燒，醫生說⾼⾎壓\n"),
    )
    assert [entity.text for entity in messy.entities] == ["頭\u200b痛", "發燒", "⾼⾎壓"]
    assert [(e.label, e.score) for e in messy.entities] == [(e.label, e.score) for e in clean.entities]


def test_pipe_is_lazy_and_keeps_a_documents_fields(recognizer):
    endless = (Document("孩子头痛", fields={"n": n}, speaker="患者") for n in itertools.count())
    first, second = itertools.islice(recognizer.pipe(endless), 2)
    assert (second.fields, second.speaker, spans(first)) == ({"n": 1}, "患者", [(2, 4, "symptom")])


def test_findings_have_a_status_by_default(recognizer):
    found = recognizer("孩子头痛三天了，没有发烧，吃了布洛芬").entities
    assert [(e.text, e.status, e.cue, e.duration_days, e.concept) for e in found] == [
        ("头痛", "present", None, 3, "头痛"),
        ("发烧", "absent", "没有", None, "发热"),
        ("布洛芬", None, None, None, None),
    ]


@pytest.mark.parametrize(("for_accelerator", "most"), [(False, 8), (True, 2)])
def test_the_predictor_has_few_shapes(run, for_accelerator, most):
    model = read_export(run / "model")
    model = dataclasses.replace(model, config=model.config.override({"model.max_length": 512}))
    form = Formulation(for_accelerator=for_accelerator)
    assert max(len(Network(model, form, rows, jax.devices()).shapes) for rows in range(1, 300)) == most


def test_misuse_is_explained(recognizer):
    with pytest.raises(MednerError, match="many texts"):
        recognizer.pipe("头痛")
    with pytest.raises(MednerError, match="Text 2 is of type float"):
        list(recognizer.pipe(["头痛", float("nan")]))
    with pytest.raises(MednerError, match="longer than 2,000,000"):
        recognizer("头" * 2_000_001)


def test_look_inside(run):
    insight = look_inside(run, "重度头痛")
    assert insight.readings == ["zhong4", "du4", "tou2", "tong4"]
    assert insight.attention.sum(-1).ravel().tolist() == pytest.approx([1] * 8, abs=1e-5)
    assert insight.sentence_gate.shape == insight.state_gate.shape == (4, 32)
    assert str(insight.transitions[0, insight.tags.index("I-drug")]) == "nan"


def test_a_stage_can_be_added_without_changing_the_recognizer(recognizer):
    class OnlyDrugs:
        fingerprint = "drugs"

        def __call__(self, batch):
            def drugs(turn):
                return turn.with_entities(entity for entity in turn.entities if entity.label == "drug")

            return [tagged.with_turns(list(map(drugs, tagged.turns))) for tagged in batch]

    extended, text = recognizer.with_stages([*recognizer.stages, OnlyDrugs()]), "孩子头痛，吃了布洛芬"
    assert [entity.text for entity in extended(text).entities] == ["布洛芬"]
    assert [entity.text for entity in recognizer(text).entities] == ["头痛", "布洛芬"]
    assert extended.fingerprint != recognizer.fingerprint
    with pytest.raises(dataclasses.FrozenInstanceError):
        recognizer.stages = ()
