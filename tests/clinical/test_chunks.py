"""Phenonizer's PS and NS types."""

import pytest

import medner_jax
from medner_jax import Document, Entity
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.chunks import convert_negation_scheme

from support import FIXTURES, bare, json_lines, marked, spans

ASSESSOR = Assessor(["symptom", "PS", "NS", "US"])
EXAMPLE = marked("患者9天前出现[发热|+]、[咳嗽|+]，无[胸闷|-]、[胸痛|-]等不适。")


def converted(document, *schemes):
    for scheme in schemes:
        (document,) = convert_negation_scheme([document], scheme, ASSESSOR)
    return document


def statuses(document):
    return [(entity.start, entity.end, entity.label, entity.status) for entity in document.entities]


def test_the_papers_example(medner, tmp_path):
    medner_jax.write([bare(EXAMPLE)], tmp_path / "in.conll")
    medner("convert", tmp_path / "in.conll", tmp_path / "chunks.conll", "--negation", "chunks")
    assert spans(*medner_jax.read(tmp_path / "chunks.conll")) == [(7, 9, "PS"), (10, 12, "PS"), (13, 22, "NS")]
    medner("convert", tmp_path / "chunks.conll", tmp_path / "back.jsonl", "--negation", "status")
    assert statuses(*medner_jax.read(tmp_path / "back.jsonl")) == statuses(EXAMPLE)
    assert converted(EXAMPLE, "chunks", "blind") == bare(EXAMPLE)


@pytest.mark.parametrize(
    ("chunk", "symptoms"),
    [
        ("否认头痛、头晕及恶心或呕吐", ["头痛", "头晕", "恶心", "呕吐"]),
        ("未见明显水肿", ["水肿"]),
        ("不伴乏力等症状", ["乏力"]),
        ("胸闷、心慌都没有", ["胸闷", "心慌"]),
        ("不发烧不咳嗽", ["发烧", "咳嗽"]),
        ("发烧", ["发烧"]),
        ("无", ["无"]),
    ],
)
def test_a_chunk_without_inner_spans_is_split(chunk, symptoms):
    found = converted(Document(f"我{chunk}", (Entity(1, 1 + len(chunk), "NS", chunk),)), "status")
    assert [(entity.text, entity.status) for entity in found.entities] == [(text, "absent") for text in symptoms]


def test_every_regression_sentence_survives_the_round_trip():
    for case in json_lines((FIXTURES / "assertion.jsonl").read_text(encoding="utf-8")):
        entities = (Entity(m["start"], m["end"], "symptom", m["text"], status=m["status"]) for m in case["mentions"])
        document = Document(case["text"], tuple(entities))
        assert statuses(converted(document, "chunks", "status")) == statuses(document)
