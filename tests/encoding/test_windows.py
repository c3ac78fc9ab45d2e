import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from medner_jax.documents import Span
from medner_jax.encoding.windows import Window, join_windows, split_windows


@st.composite
def texts_with_spans(draw, longest):
    text, spans = "", []
    for gap, length, label in draw(
        st.lists(st.tuples(st.integers(0, 9), st.integers(1, longest), st.integers(0, 1)), max_size=15)
    ):
        text += draw(st.text("字字字，。", min_size=gap + length, max_size=gap + length))
        spans.append(Span(len(text) - length, len(text), label))
    return text, spans


@settings(max_examples=300)
@given(texts_with_spans(longest=20), st.sampled_from([32, 48]))
def test_training_windows_tile_the_text_and_cut_no_entity(example, max_length):
    text, spans = example
    windows = split_windows(text, max_length, margin=max_length // 16, keep_whole=spans)
    assert [index for w in windows for index in range(w.core_start, w.core_end)] == list(range(len(text)))
    assert all(0 <= w.start <= w.core_start < w.core_end <= w.end <= len(text) for w in windows)
    assert all(w.end - w.start <= max_length - 2 for w in windows)
    assert all(any(w.core_start <= span.start and span.end <= w.core_end for w in windows) for span in spans)


@settings(max_examples=500)
@given(texts_with_spans(longest=90), st.sampled_from([16, 32, 48]))
def test_prediction_loses_no_entity_at_a_cut_however_long(example, max_length):
    text, spans = example
    windows = split_windows(text, max_length, margin=max_length // 16)
    views = [
        [Span(max(s.start, w.start), min(s.end, w.end), s.label) for s in spans if s.start < w.end and s.end > w.start]
        for w in windows
    ]
    assert join_windows(windows, views) == spans


@settings(max_examples=1000)
@given(st.lists(texts_with_spans(longest=12), min_size=4, max_size=4))
def test_windows_that_disagree_never_give_overlapping_spans(opinions):
    windows = split_windows("字" * 100, 32, margin=2)
    views = [
        [
            Span(s.start + w.start, min(s.end + w.start, w.end), s.label, 1 / s.end)
            for s in spans
            if s.start + w.start < w.end
        ]
        for w, (_, spans) in zip(windows, opinions, strict=True)
    ]
    assert all(a.end <= b.start for a, b in itertools.pairwise(join_windows(windows, views)))


def test_joined_halves_keep_the_borders_that_were_really_seen():
    windows = [Window(0, 0, 100, 108), Window(92, 100, 150, 150)]
    found = [[Span(90, 94, 0), Span(95, 108, 1)], [Span(92, 115, 1)]]
    assert join_windows(windows, found) == [Span(90, 94, 0), Span(95, 115, 1)]


def test_a_sentence_end_is_preferred_to_a_clause_end():
    assert split_windows("字" * 14 + "。" + "字" * 8 + "，" + "字" * 12, 32, margin=2) == [
        Window(0, 0, 15, 17),
        Window(13, 15, 36, 36),
    ]


def test_the_window_that_saw_an_entity_whole_is_believed():
    windows = [Window(0, 0, 20, 24), Window(16, 20, 40, 40)]
    assert join_windows(windows, [[Span(18, 24, 0, 0.99)], [Span(18, 27, 1, 0.6)]]) == [Span(18, 27, 1, 0.6)]
