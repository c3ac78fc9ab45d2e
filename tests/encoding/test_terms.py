import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medner_jax import Document, Entity
from medner_jax.encoding.sounds import by_sound
from medner_jax.encoding.tags import tag_names
from medner_jax.encoding.terms import WORD_WIDTH, Terms

from support import documents, marked

LABELS = ("body", "drug")


def shown(terms, text, *, words=False):
    """For every match and the longest, by spelling and then by sound: {(place, tag): weight}."""
    matches, names = terms.matches(text), tag_names(["word"] if words else LABELS)
    found = (matches[:, -WORD_WIDTH:] if words else matches[:, :-WORD_WIDTH]).reshape(len(text), 4, -1).swapaxes(0, 1)
    return [{(i, names[k]): view[i, k] for i, k in np.argwhere(view).tolist()} for view in found]


def test_the_weights_by_hand():
    terms = Terms.of(
        [marked("吃[胃药|drug]，[胃|body]疼"), marked("[胃|body]不好，有胃药吗"), marked("[维C片|drug]")], LABELS
    )
    every, longest, _, _ = shown(terms, "胃藥和维ｃ片")
    drugs = {(0, "B-drug"): 1 / 2.5, (1, "E-drug"): 1 / 2.5}
    drugs |= dict.fromkeys([(3, "B-drug"), (4, "I-drug"), (5, "E-drug")], 1 / 1.5)
    assert longest == pytest.approx(drugs)
    assert every == pytest.approx(drugs | {(0, "S-body"): 2 / 4.5})


def test_a_misspelt_mention_matches_by_sound_and_weighs_less_if_plain_words_sound_like_it():
    terms = Terms.of([marked("[胃药|drug]，因为要查[子宫|body]和[胃|body]")], LABELS)
    spelt, _, sounded, _ = shown(terms, "卫耀，治共，喂")
    assert not spelt
    assert sounded == pytest.approx(
        {(0, "B-drug"): 1 / 2.5, (1, "E-drug"): 1 / 2.5, (3, "B-body"): 1 / 1.5, (4, "E-body"): 1 / 1.5}
    )


def test_listed_words_have_no_type_or_weight():
    terms = Terms.of([marked("[头|body]")], LABELS, ["胃炎", "胃炎片"])
    every, longest, sounded, _ = shown(terms, "胃炎片卫言骗卫言", words=True)
    assert longest == {(0, "B-word"): 1, (1, "I-word"): 1, (2, "E-word"): 1}
    assert every == longest | {(1, "E-word"): 1}
    assert sounded == longest | {(3, "B-word"): 1, (4, "I-word"): 1, (5, "E-word"): 1}


@pytest.mark.parametrize(("one", "other"), [("子", "治"), ("心", "星"), ("脑", "老"), ("肠", "残"), ("女", "绿")])
def test_sounds_that_accents_merge_are_alike(one, other):
    assert by_sound(one) == by_sound(other)


def test_a_character_with_several_readings_has_its_medical_one():
    assert by_sound("颈椎，膀胱，粘膜，丹参，月经不调") == by_sound("颈锥，旁胱，黏膜，丹身，月经不条")


def test_other_sounds_and_signs_stay_apart():
    assert len(set(by_sound("女路胃非黑喝色a1，\ud83d"))) == 11


@given(st.lists(documents("胃卫药痛A \u200b\ud83d", labels=LABELS), min_size=1, max_size=5))
def test_terms_are_the_same_after_storing(corpus):
    terms = Terms.of(corpus, LABELS, ["药痛"])
    stored = Terms.from_record(json.loads(json.dumps(terms.record())), LABELS)
    assert json.dumps(stored.record()) == json.dumps(Terms.of(corpus[::-1], LABELS, ["药痛"]).record())
    for document in corpus:
        np.testing.assert_array_equal(stored.matches(document.text), terms.matches(document.text))


@given(st.lists(documents("胃卫药痛A \u200b\ud83d", labels=LABELS), min_size=1, max_size=5))
def test_a_training_text_is_matched_as_if_it_had_never_been_seen(corpus):
    corpus = [Document(d.text + "口" * number, d.entities) for number, d in enumerate(corpus)]
    terms = Terms.of(corpus, LABELS)
    for number, (document, own) in enumerate(zip(corpus, terms.shares(corpus), strict=True)):
        others = Terms.of(corpus[:number] + corpus[number + 1 :], LABELS)
        np.testing.assert_array_equal(terms.matches(document.text, own), others.matches(document.text))


def test_copies_of_a_text_and_its_dialogue_do_not_give_it_away():
    turns = [marked("[胃药|drug]", dialogue=1), marked("吃[胃药|drug]", dialogue=1)]
    corpus = [marked("[头|body]痛"), marked("[頭|body] 痛"), *turns]
    terms = Terms.of(corpus, LABELS)
    for document, own in zip(corpus, terms.shares(corpus), strict=True):
        assert terms.matches(document.text).any()
        assert not terms.matches(document.text, own).any()


def test_terms_reach_a_worker_process_whole():
    document = Document("孩子头痛", (Entity(2, 4, "symptom", "头痛"),))
    terms = Terms.of([document], ("symptom",), ("孩子",))
    matches = terms.matches(document.text, None)
    assert matches.any() and (pickle.loads(pickle.dumps(terms)).matches(document.text, None) == matches).all()
