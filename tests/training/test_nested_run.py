"""One run with nested entities, term features, a word list, a twin and misspellings, from training to export."""

import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest

import medner_jax
from medner_jax import Config, Document, Entity, MednerError, preset
from medner_jax.encoding.tags import tag_names
from medner_jax.inference.building import build_recognizer
from medner_jax.model.export import read_export
from medner_jax.training.tasks.tagging.batches import Batches, make_examples
from medner_jax.training.tasks.tagging.transfer import carry_over

from support import STUDENT, json_lines, marked, spans, toy_documents

WITHIN = {"头痛": (0, 1, "body"), "肺炎": (0, 1, "body"), "高血压": (1, 3, "measure")}


def nested_documents(*arguments):
    def inner(entity):
        start, end, label = WITHIN[entity.text]
        return Entity(entity.start + start, entity.start + end, label, entity.text[start:end])

    return [
        Document(d.text.replace("有点", "没有"), (*d.entities, *(inner(e) for e in d.entities if e.text in WITHIN)))
        for d in toy_documents(*arguments)
    ]


def config_of(run):
    return Config.from_settings(json.loads((run / "config.json").read_bytes())["config"])


DATA = {"train": nested_documents(200, 0, (3, 30)), "dev": nested_documents(20, 1)}


@pytest.fixture(scope="module")
def nested_run(encoder, tmp_path_factory):
    out = tmp_path_factory.mktemp("nested") / "run"
    settings = {"model.decoder": "nested_crf", "model.terms": True, "train.misspelling": 0.05, "train.epochs": 8}
    settings |= {"words": out.with_name("words.txt"), "model.min_score": 0.4, "model.twin": 0.4}
    settings["words"].write_bytes("词语\r\n高血壓\t120\r\n阿莫西林\t7\r\n".encode("gb18030"))
    config = preset("fast").override(STUDENT | settings | {"encoder.name": encoder, "out": out})
    medner_jax.train(config, DATA)
    return out


def test_nested_entities_are_found_across_windows_and_assessed(nested_run):
    recognizer, (gold,) = medner_jax.load(nested_run, precision="float32"), nested_documents(1, 2, (300, 301))
    scores = medner_jax.evaluate(recognizer, [gold])
    assert scores["flat_recall_ceiling"] < 0.85
    assert min(scores["precision"], scores["recall"]) > 0.97
    found = recognizer("孩子没有头痛，吃了布洛芬").entities
    assert [(e.text, e.status) for e in found] == [("头", None), ("头痛", "absent"), ("布洛芬", None)]


def test_a_dictionary_term_removes_only_what_it_crosses_or_repeats(nested_run, tmp_path):
    (tmp_path / "terms.tsv").write_text("头\tpart\n炎三\tpart\n", encoding="utf-8")
    recognizer = medner_jax.load(nested_run, precision="float32", dictionary=tmp_path / "terms.tsv")
    text, expected = "我头痛，肺炎三天了", [(1, 2, "part"), (1, 3, "symptom"), (4, 5, "body"), (5, 7, "part")]
    assert spans(recognizer(text)) == spans(medner_jax.annotate([text], model=recognizer)[0]) == expected


def test_terms_are_exported_only_with_consent(nested_run, medner, tmp_path):
    export = tmp_path / "export"
    assert "12 mentions from its training data and 2 listed words" in medner("export", nested_run, export, fails=True)
    assert not export.exists()
    medner("export", nested_run, export, "--with-terms")
    card = (export / "README.md").read_text(encoding="utf-8")
    assert "terms.json" in card
    assert "never overlap" not in card
    assert "**Word lists**: words.txt" in card
    assert str(nested_run.parent) not in (export / "medner.json").read_text(encoding="utf-8")
    stored = json.loads((export / "terms.json").read_bytes())
    assert stored["words"] == ["阿莫西林", "高血压"]
    (export / "terms.json").write_text(json.dumps(stored | {"words": []}), encoding="utf-8")
    with pytest.raises(MednerError, match="damaged"):
        read_export(export)
    shutil.copy(nested_run / "model" / "terms.json", export)
    medner("export", nested_run, export, "--with-terms", "--overwrite")


def test_a_models_minimum_score_is_the_default_except_for_proposals(nested_run, medner, tmp_path):
    texts = [d.text[::-1] + d.text[1::2] for d in nested_documents(40, 3)]
    usual, every = (
        [
            (e.start, e.end, e.score)
            for d in medner_jax.load(nested_run, min_score=least).pipe(texts)
            for e in d.entities
        ]
        for least in (None, 0)
    )
    assert usual == [entity for entity in every if entity[2] >= 0.4] != every
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
    proposed = json_lines(medner("annotate", tmp_path / "texts.txt", "--model", nested_run).out)
    assert sum(len(row["entities"]) for row in proposed) == len(every)


def test_a_later_model_inherits_the_words_and_a_weak_one_keeps_its_entities(nested_run, tmp_path):
    settings = {"init": nested_run, "words": (), "out": tmp_path, "train.epochs": 1, "model.twin": 0}
    dev = [d if number % 4 == 0 else Document(d.text) for number, d in enumerate(DATA["dev"])]
    results = medner_jax.train(config_of(nested_run).override(settings), {"train": DATA["train"][:16], "dev": dev})
    model = read_export(tmp_path / "model")
    assert (model.terms.words, results["word_lists"]) == (["阿莫西林", "高血压"], ["words.txt"])
    assert 0 < model.config.model.min_score < 0.3


@pytest.mark.parametrize("silenced", ["main", "twin"])
def test_each_of_the_twins_has_learned_to_tag_alone(nested_run, silenced):
    model = read_export(nested_run / "model")
    part = model.params if silenced == "main" else model.params["twin"]
    part |= {name: jax.tree.map(np.zeros_like, part[name]) for name in ("head", "terms_to_tags")}
    assert medner_jax.evaluate(build_recognizer(model, precision="float32", min_score=0), DATA["dev"])["f1"] > 0.9


def test_a_run_does_not_go_on_with_other_words(nested_run, tmp_path):
    (tmp_path / "words.txt").write_text("高血压\n阿莫西林\n", encoding="utf-8")
    config = config_of(nested_run).override({"words": tmp_path / "words.txt"})
    assert medner_jax.train(config, DATA)["word_lists"] == ["words.txt"]
    (tmp_path / "words.txt").write_text("高血压\n", encoding="utf-8")
    with pytest.raises(MednerError, match="other word data"):
        medner_jax.train(config, DATA)


def test_a_batch_hides_a_texts_own_terms_and_depends_on_its_step_alone(nested_run):
    model = read_export(nested_run / "model")
    documents = [marked("我[恶心|symptom]三天了，怎么办")]
    model = dataclasses.replace(
        model,
        terms=type(model.terms).of(documents, model.labels),
        config=model.config.override({"train.misspelling": 0.5}),
    )

    def rows(step, **options):
        return Batches(make_examples(documents, model, **options), model, devices=1, local=[0])(step)[0].parts[0]

    assert not any(rows(step).matches.any() for step in range(8))
    assert any(rows(step, gave_terms=False).matches.any() for step in range(8))
    np.testing.assert_array_equal(rows(3).ids, rows(3).ids)
    assert (rows(3).ids != rows(4).ids).any()


def test_a_flat_model_with_other_types_starts_from_the_first_level(nested_run):
    source, labels = read_export(nested_run / "model"), ("drug", "test")
    tagger = dataclasses.replace(
        source, labels=labels, config=source.config.override({"model.decoder": "masked_crf"})
    ).tagger()
    shapes = jax.eval_shape(tagger.init, jax.random.key(0), tagger.blank_rows())["params"]
    params = carry_over(source, jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), shapes), labels)
    old, new = tag_names(source.labels), tag_names(labels)
    for trees in ((source.params, params), (source.params["twin"], params["twin"])):
        before, after = (tree["terms_to_tags"]["mentions"]["kernel"] for tree in trees)
        learned = before[len(old) + old.index("B-drug"), old.index("E-drug")]
        assert after[len(new) + new.index("B-drug"), new.index("E-drug")] == learned != 0
        assert not after[:, new.index("B-test")].any()
