import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medner_jax import Document
from medner_jax.encoding.tags import tag_names
from medner_jax.encoding.terms import Terms

from support import documents, marked

LABELS = ("body", "drug")


def shown(terms, text, without=None):
    """For each view, {(place, tag): weight}."""
    found = terms.matches(text, without).reshape(len(text), 2, -1).swapaxes(0, 1)
    return [{(i, tag_names(LABELS)[k]): view[i, k] for i, k in np.argwhere(view).tolist()} for view in found]


def test_the_weights_by_hand():
    terms = Terms.of(
        [marked("吃[胃药|drug]，[胃|body]疼"), marked("[胃|body]不好，有胃药吗"), marked("[维C片|drug]")], LABELS
    )
    every, longest = shown(terms, "胃藥和维ｃ片")
    drugs = {(0, "B-drug"): 1 / 2.5, (1, "E-drug"): 1 / 2.5}
    drugs |= dict.fromkeys([(3, "B-drug"), (4, "I-drug"), (5, "E-drug")], 1 / 1.5)
    assert longest == pytest.approx(drugs)
    assert every == pytest.approx(drugs | {(0, "S-body"): 2 / 4.5})


@given(st.lists(documents("胃药痛A \u200b\ud83d", labels=LABELS), min_size=1, max_size=5))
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
