import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from medner_jax.encoding.windows import Window, join_windows, split_windows
from medner_jax.records import Span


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


@st.composite
def overlapping_spans(draw, length, longest):
    """Any overlaps between types, and none within one."""
    layers = [draw(texts_with_spans(longest))[1] for _ in range(3)]
    return sorted(Span(s.start, s.end, label) for label, layer in enumerate(layers) for s in layer if s.end <= length)


@settings(max_examples=300)
@given(overlapping_spans(150, longest=70), st.sampled_from([16, 32, 48]))
def test_prediction_loses_no_overlapping_entity_at_a_cut(spans, max_length):
    windows = split_windows("字" * 150, max_length, margin=max_length // 16)
    views = [
        [Span(max(s.start, w.start), min(s.end, w.end), s.label) for s in spans if s.start < w.end and s.end > w.start]
        for w in windows
    ]
    assert join_windows(windows, views, nested=True) == spans


def test_nested_entities_of_one_type_each_meet_their_own_twin():
    windows = [Window(0, 0, 20, 24), Window(16, 20, 40, 40)]
    found = [[Span(10, 24, 0), Span(17, 19, 0), Span(19, 22, 0)], [Span(16, 30, 0), Span(19, 23, 0, 0.5)]]
    assert join_windows(windows, found, nested=True) == [Span(10, 30, 0), Span(17, 19, 0), Span(19, 22, 0)]


def test_a_cut_goes_before_all_entities_that_overlap():
    spans = [Span(15, 26, 0), Span(22, 31, 1), Span(27, 30, 0)]
    assert split_windows("字" * 40, 32, margin=2, keep_whole=spans)[0].core_end == 15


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
