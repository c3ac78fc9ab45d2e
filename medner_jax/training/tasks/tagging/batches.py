"""Turning labelled documents into each step's packed rows. A step's windows depend only on the seed and the step."""

import bisect
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from medner_jax.clinical.knowledge import Rules
from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.clinical.speakers import find_doctors_turns
from medner_jax.encoding.packing import Layout, Piece, lay_out
from medner_jax.encoding.passages import Passage
from medner_jax.errors import MednerError
from medner_jax.model.model import Model
from medner_jax.nn.decoders import make_decoder
from medner_jax.nn.tagger import Targets
from medner_jax.progress import format_count, say
from medner_jax.records import STATUSES, Document, Entity, Span, independent_units
from medner_jax.training.step import Batch
from medner_jax.training.tasks.tagging.epochs import plan_epoch
from medner_jax.training.tasks.tagging.homophones import HomophoneAugmenter

Shape = tuple[int, int]

_MOST_SHAPES = 4
_TOKENS_WORTH_A_COMPILATION = 20_000


class Example(NamedTuple):
    piece: Piece
    targets: Targets
    """The targets of the piece's tagged tokens."""
    mentions: Sequence[Span]
    """The spans that the targets encode."""


def make_examples(documents: Sequence[Document], model: Model, *, gave_terms: bool = True) -> list[Example]:
    """Cut the documents into training windows, between entities, with neighbouring characters as context.

    `gave_terms` means that the model's gazetteer was built from these documents, so each one's own counts are left out
    of its features.
    """
    decoder = make_decoder(model.config.model, len(model.labels))
    label_ids = {label: index for index, label in enumerate(model.labels)}
    examples, left_out, too_long = [], 0, set()
    shares = model.terms.shares(documents) if model.terms and gave_terms else None
    documents = with_implied_statuses(documents)
    for number, (passage, turns) in enumerate(_passages(documents, model)):
        entities = [documents[turn].entities for turn in turns]
        spans = decoder.learnable(passage.spans(entities, label_ids))
        left_out += sum(map(len, entities)) - len(spans)
        statuses = _status_weights(passage, entities, model.status_labels) if model.status_labels else None
        reach = np.maximum.accumulate([span.end for span in spans]).tolist() if spans else []
        starts = [span.start for span in spans]
        for window in passage.windows(model.config.model.max_length, keep_whole=spans):
            _, first, after, _ = window
            own = spans[bisect.bisect_right(reach, first) : bisect.bisect_left(starts, after)]
            own = [span for span in own if span.end > first]  # A span nested in a long one may end before the window.
            too_long |= {(number, span) for span in own if span.end > after}
            clipped = [s._replace(start=max(s.start, first) - first, end=min(s.end, after) - first) for s in own]
            targets = Targets(
                decoder.targets(clipped, after - first), None if statuses is None else statuses[first:after]
            )
            piece = Piece(passage.tokens, *window, shares[turns[0]] if shares else None)
            examples.append(Example(piece, targets, clipped))
    if left_out:
        remedy = "A greater --model.depth" if model.config.model.nests else "--model.decoder nested_crf"
        say(
            f"Left out of training: {format_count(left_out, 'entity')} that overlap others or are blank. "
            f"Scores still count all entities. {remedy} learns more overlaps."
        )
    if too_long:
        say(f"Learned in parts: {format_count(len(too_long), 'entity')} too long for a window (--model.max-length).")
    if not examples:
        raise MednerError("The training texts hold no visible characters.")
    return examples


def _passages(documents: Sequence[Document], model: Model) -> Iterator[tuple[Passage, list[int]]]:
    """Yield each passage with the indices of its turns in `documents`."""
    encoder, by_doctor = model.row_encoder(), functools.partial(find_doctors_turns, rules=Rules())
    for unit in independent_units(documents):
        turns = iter(unit)
        for passage in encoder.passages([documents[index] for index in unit], by_doctor):
            yield passage, [next(turns) for _ in passage.turns]


def _status_weights(
    passage: Passage, entities: Sequence[Sequence[Entity]], labels: Sequence[str]
) -> Float[np.ndarray, "tokens 3"]:
    weights = np.zeros((len(passage.tokens.ids), len(STATUSES)), np.float32)
    for column, status in enumerate(STATUSES):
        having = [[e for e in own if e.status == status and e.label in labels] for own in entities]
        for start, end, _, _ in passage.spans(having, dict.fromkeys(labels, 0)):
            weights[start:end, column] += 1 / (end - start)
    return weights


class Batches:
    """The training batches. Each epoch uses every window once, `batch_size` at a time, on any number of devices."""

    def __init__(
        self, examples: Sequence[Example], model: Model, *, devices: int, local: Sequence[int], one_shape: bool = False
    ) -> None:
        """Plan the batches. `devices` is the number of devices on all hosts, and `local` lists this host's indices.

        `one_shape` pads all batches to one shape. That suits an accelerator, where padding costs less than compiling.
        """
        self._examples, self._model, self._devices, self._local = examples, model, devices, list(local)
        self._sizes = np.array([example.piece.size for example in examples])
        train = model.config.train
        texts = (piece.tokens.characters[piece.tagged_start : piece.tagged_end] for piece, _, _ in examples)
        self._misspell = HomophoneAugmenter(model.vocabulary, texts, train.misspelling) if train.misspelling else None
        self._slots = devices * train.accumulation
        self.steps_per_epoch = -(-len(examples) // train.batch_size)
        self.epochs = max(train.epochs, -(-train.min_steps // self.steps_per_epoch))
        self.steps = self.epochs * self.steps_per_epoch
        self._epoch = functools.lru_cache(maxsize=1)(self._plan_epoch)
        needs = Counter(self._needed_shape(self._layout(step)) for step in range(self.steps))
        self.shapes = [max(needs)] if one_shape else choose_shapes(needs)

    def windows(self, step: int) -> list[int]:
        epoch, within = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[within]

    def __call__(self, step: int) -> tuple[Batch, int]:
        """Return this host's part of a step's batch, and the number of tagged characters in the whole batch."""
        examples = [self._examples[index] for index in self.windows(step)]
        layout = self._layout(step)
        count, length = next(shape for shape in self.shapes if shape >= self._needed_shape(layout))
        shape = (self._slots * count, length)
        pieces = [example.piece for example in examples]
        if self._misspell:
            # The extra 1 keeps this random stream apart from the one that plans an epoch.
            random = np.random.default_rng([self._model.config.seed, step, 1])
            pieces = [self._misspell(piece, mentions, random) for piece, _, mentions in examples]
        rows = self._model.row_encoder().pack(pieces, layout.places, shape)

        def placed(*of_each: np.ndarray) -> np.ndarray:
            whole = np.zeros((*shape, *of_each[0].shape[1:]), of_each[0].dtype)
            for piece, own, (row, column) in zip(pieces, of_each, layout.places, strict=True):
                first = column + 1 + piece.tagged_start - piece.start
                whole[row, first : first + len(own)] = own
            return whole

        targets = jax.tree.map(placed, *(example.targets for example in examples))
        parts = jax.tree.map(
            lambda array: array.reshape(self._devices, -1, count, *array.shape[1:])[self._local],
            (rows, targets),
        )
        total = np.full(len(self._local), len(examples), np.float32)
        return Batch(parts, total, np.zeros(len(self._local), bool)), sum(len(e.targets.tags) for e in examples)

    def _plan_epoch(self, epoch: int) -> list[list[int]]:
        config = self._model.config
        random = np.random.default_rng([config.seed, epoch])
        return plan_epoch(self._sizes, config.train.batch_size, config.model.max_length, random)

    def _layout(self, step: int) -> Layout:
        sizes = self._sizes[self.windows(step)].tolist()
        return lay_out(sizes, self._model.config.model.max_length, spread=self._slots)

    def _needed_shape(self, layout: Layout) -> Shape:
        count = -(-layout.rows // self._slots)
        return count, layout.length if count == 1 else self._model.config.model.max_length


def choose_shapes(needs: Counter[Shape]) -> list[Shape]:
    """Choose the shapes to compile: the largest needed, and any smaller one that saves enough padding."""

    def tokens(shapes: list[Shape]) -> int:
        fitted = ((min(shape for shape in shapes if shape >= need), steps) for need, steps in needs.items())
        return sum(rows * length * steps for (rows, length), steps in fitted)

    chosen = [max(needs)]
    while len(chosen) < _MOST_SHAPES:
        best = min(sorted(needs), key=lambda shape: tokens([*chosen, shape]))
        if tokens(chosen) - tokens([*chosen, best]) < _TOKENS_WORTH_A_COMPILATION:
            break
        chosen.append(best)
    return sorted(chosen)
