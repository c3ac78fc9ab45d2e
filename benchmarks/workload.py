"""What every contender is given."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from medner_jax import Document

SENTENCE = "孩子咳嗽三天，昨晚发烧，医生说是支气管炎，开了阿莫西林颗粒。"
CRF_ROWS, CRF_LENGTH, CRF_TYPES = 16, 128, 26


@dataclass(frozen=True)
class Workload:
    folder: Path
    """Scratch space, which holds the models."""
    train: list[Document]
    texts: list[str]
    """To predict on."""
    labels: tuple[str, ...]
    student: Path
    steps: int
    """Training steps in a round."""

    @property
    def encoder(self) -> Path:
        """BERT and a tag classifier, as transformers saves them."""
        return self.folder / "encoder"

    @property
    def model(self) -> Path:
        """The full model, as an export or a run."""
        return self.folder / "model"


def first_texts(texts: Sequence[str], characters: int) -> list[str]:
    """Enough to make this many characters. It goes round again if there are too few."""
    chosen = []
    for text in itertools.cycle(texts):
        if characters <= 0:
            break
        chosen.append(text)
        characters -= len(text)
    return chosen
