"""From labelled documents to each step's packed rows. A step's windows depend on seed and step alone."""

import bisect
import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from medner_jax.documents import Document
from medner_jax.encoding.packing import Layout, Piece, lay_out, pack
from medner_jax.encoding.windows import split_windows
from medner_jax.errors import MednerError
from medner_jax.nn.decoders import make_decoder
from medner_jax.progress import counted, say
from medner_jax.training.step import Batch
from medner_jax.weights.model import Model

Shape = tuple[int, int]

_MOST_SHAPES = 4
_TOKENS_WORTH_A_COMPILATION = 50_000


class Example(NamedTuple):
    piece: Piece
    targets: Int[np.ndarray, " tagged"]


def make_examples(documents: Sequence[Document], model: Model) -> list[Example]:
    """Windows that are cut between entities, with their neighbouring characters as context."""
    decoder = make_decoder(model.config.model.decoder, len(model.labels))
    label_ids = {label: index for index, label in enumerate(model.labels)}
    examples, left_out, too_long = [], 0, set()
    for number, document in enumerate(documents):
        tokens = model.tokenize(document.text)
        spans = decoder.learnable(tokens.spans(document.entities, label_ids))
        left_out += len(document.entities) - len(spans)
        reach = np.maximum.accumulate([span.end for span in spans]).tolist() if spans else []
        starts = [span.start for span in spans]
        for window in split_windows(tokens.characters, model.config.model.max_length, keep_whole=spans):
            _, first, after, _ = window
            own = spans[bisect.bisect_right(reach, first) : bisect.bisect_left(starts, after)]
            too_long |= {(number, span) for span in own if span.end > after}
            clipped = [s._replace(start=max(s.start, first) - first, end=min(s.end, after) - first) for s in own]
            examples.append(Example(Piece(tokens, *window), decoder.targets(clipped, after - first)))
    if left_out:
        say(
            f"Left out of training: {counted(left_out, 'entity')} that overlap a longer one or are blank. "
            "Scores still count all entities."
        )
    if too_long:
        say(f"Learned in parts: {counted(len(too_long), 'entity')} too long for a window (--model.max-length).")
    if not examples:
        raise MednerError("The training texts hold no visible characters.")
    return examples


class Batches:
    """Each epoch shows every window once, `batch_size` at a time, however many devices share them."""

    def __init__(self, examples: Sequence[Example], model: Model, *, devices: int, local: Sequence[int]) -> None:
        """`devices` counts all hosts' devices, and `local` says which of them are this host's."""
        self._examples, self._model, self._devices, self._local = examples, model, devices, list(local)
        self._sizes = np.array([example.piece.size for example in examples])
        train = model.config.train
        self._slots = devices * train.accumulation
        self.steps_per_epoch = -(-len(examples) // train.batch_size)
        self.epochs = max(train.epochs, -(-train.min_steps // self.steps_per_epoch))
        self.steps = self.epochs * self.steps_per_epoch
        self._epoch = functools.lru_cache(maxsize=1)(self._plan_epoch)
        self.shapes = choose_shapes(Counter(self._needs(self._layout(step)) for step in range(self.steps)))

    def windows(self, step: int) -> list[int]:
        epoch, within = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[within]

    def __call__(self, step: int) -> tuple[Batch, int]:
        """This host's share of a step, and the number of characters that the whole step tags."""
        examples = [self._examples[index] for index in self.windows(step)]
        layout = self._layout(step)
        count, length = next(shape for shape in self.shapes if shape >= self._needs(layout))
        shape = (self._slots * count, length)
        pieces = [example.piece for example in examples]
        with_pinyin = self._model.architecture.is_chinesebert
        rows = pack(pieces, layout.places, shape, self._model.vocabulary, with_pinyin=with_pinyin)
        targets = np.zeros((*shape, *examples[0].targets.shape[1:]), examples[0].targets.dtype)
        for (piece, own), (row, column) in zip(examples, layout.places, strict=True):
            first = column + 1 + piece.tagged_start - piece.start
            targets[row, first : first + len(own)] = own
        parts = jax.tree.map(
            lambda array: array.reshape(self._devices, -1, count, *array.shape[1:])[self._local],
            (rows, targets),
        )
        total = np.full(len(self._local), len(examples), np.float32)
        return Batch(parts, total, np.zeros(len(self._local), bool)), sum(len(example.targets) for example in examples)

    def _plan_epoch(self, epoch: int) -> list[list[int]]:
        """A step draws one window from each band of lengths, so that steps are equally full and share a shape."""
        size = self._model.config.train.batch_size
        random = np.random.default_rng([self._model.config.seed, epoch])
        shuffled = random.permutation(len(self._sizes))
        full, rest = np.split(shuffled, [len(shuffled) // size * size])
        bands = full[np.argsort(self._sizes[full], kind="stable")].reshape(size, -1)
        return random.permuted(bands, axis=1).T.tolist() + ([rest.tolist()] if len(rest) else [])

    def _layout(self, step: int) -> Layout:
        sizes = self._sizes[self.windows(step)].tolist()
        return lay_out(sizes, self._model.config.model.max_length, spread=self._slots)

    def _needs(self, layout: Layout) -> Shape:
        count = -(-layout.rows // self._slots)
        return count, layout.length if count == 1 else self._model.config.model.max_length


def choose_shapes(needs: Counter[Shape]) -> list[Shape]:
    """The largest shape that is needed, and any smaller one whose saved padding repays compiling it."""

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
