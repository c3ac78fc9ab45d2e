"""Find medical entities in Chinese consultations and clinical notes.

Importing the package does not import JAX; `load` and `train` do.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medner_jax.config import (
    Config,
    EncoderConfig,
    FormulationName,
    ModelConfig,
    Precision,
    ReadConfig,
    StatusConfig,
    TrainConfig,
)
from medner_jax.config.presets import preset
from medner_jax.errors import MednerError
from medner_jax.records import Document, Entity

if TYPE_CHECKING:
    from medner_jax.inference import Recognizer
    from medner_jax.terms.lexicon import Lexicon

__all__ = [
    "Config",
    "Document",
    "EncoderConfig",
    "Entity",
    "MednerError",
    "ModelConfig",
    "ReadConfig",
    "StatusConfig",
    "TrainConfig",
    "annotate",
    "assess",
    "evaluate",
    "load",
    "preset",
    "read",
    "table",
    "train",
    "write",
]


def load(
    model: str | Path,
    *,
    precision: Precision = "auto",
    formulation: FormulationName = "auto",
    batch_size: int | None = None,
    status: StatusConfig | None = None,
    dictionary: "str | Path | Lexicon | None" = None,
    min_score: float | None = None,
) -> "Recognizer":
    """Load a model from a run, an export or `hf:owner/name`.

    `batch_size` is the number of packed rows that a device processes at once. `dictionary` is a file of terms to force
    or forbid. Other entities are dropped if they score below `min_score`, which defaults to the model's own.
    """
    from medner_jax.model.locating import find_model

    folder = find_model(model)  # A wrong path is reported before JAX's slow import.
    if isinstance(dictionary, str | Path):
        from medner_jax.terms.dictionaries import read_dictionary

        dictionary = read_dictionary([dictionary])

    from medner_jax.inference.building import build_recognizer
    from medner_jax.model.export import read_export

    export = read_export(folder)
    return build_recognizer(
        export,
        precision=precision,
        formulation=formulation,
        batch_size=batch_size,
        status=status,
        dictionary=dictionary,
        min_score=min_score,
    )


def train(config: Config, data: Any = None) -> dict[str, Any]:
    """Train a model, or resume an unfinished run, and return the contents of `results.json`.

    `data` replaces `config.data`. It may be Documents, a Hugging Face `Dataset`, or a mapping from "train", "dev" and
    "test" to either of those, such as a `DatasetDict`.
    """
    from medner_jax.training.inputs import corpus_for

    corpus = corpus_for(config, data)

    from medner_jax.training.run import run

    return run(config, corpus)


def read(source: Any, **options: Any) -> list[Document]:
    """Read the annotated texts of a file, a folder, `hf:owner/name` or a `Dataset`. See `ReadConfig` for `options`."""
    from medner_jax.formats import read_annotated

    return read_annotated(source, ReadConfig(**options))


def write(
    documents: Document | Iterable[Document], path: str | Path, *, format: str | None = None, overwrite: bool = False
) -> None:
    """Write documents in any format of `medner convert`. Without `format`, the path's suffix selects it."""
    from medner_jax.formats import choose_output
    from medner_jax.records.review import read_review_marks

    if isinstance(documents, Document):
        documents = [documents]
    if isinstance(documents, Sequence):
        documents = read_review_marks(documents)
    choose_output(path, format, overwrite=overwrite).write(documents)


def evaluate(
    recognizer: "Recognizer", gold: Sequence[Document], *, train: Sequence[Document] | None = None
) -> dict[str, Any]:
    """Score the recognizer on gold documents, and return the report that `medner evaluate --json` prints."""
    from medner_jax.inference.scoring import evaluate_recognizer
    from medner_jax.records.review import only_reviewed

    return evaluate_recognizer(recognizer, only_reviewed(read(gold), "The gold data"), train)[1]


def annotate(
    texts: Iterable[str | Document],
    *,
    dictionary: str | Path | None = None,
    rules: str | Path | None = None,
    model: "Recognizer | None" = None,
) -> list[Document]:
    """Propose entities for review, as `medner annotate` does. Labels that people have made are kept."""
    from medner_jax.annotation.patterns import Patterns
    from medner_jax.annotation.proposing import Proposer
    from medner_jax.inference.stages import DictionaryStage
    from medner_jax.terms.dictionaries import read_dictionary

    if isinstance(texts, str | Document):
        raise MednerError("annotate takes a list of texts.")
    own = model.find_stage(DictionaryStage) if model else None
    lexicon = read_dictionary([dictionary]) if dictionary else own.lexicon if own else None
    documents = [text if isinstance(text, Document) else Document(text, annotated=False) for text in texts]
    return list(Proposer(lexicon, Patterns(rules) if rules else None, model)(documents))


def assess(documents: Iterable[Document], status: StatusConfig | None = None) -> list[Document]:
    """Assess the findings in documents from any source, by rules. To use a model, call `Recognizer.assess`."""
    from medner_jax.clinical.assessor import assessor_for

    assessor = assessor_for(documents := list(documents), status or StatusConfig())
    return assessor.documents(documents)


def table(documents: Iterable[Document], status: StatusConfig | None = None) -> list[dict[str, Any]]:
    """Return one record for each text or dialogue, as `medner table` writes them in JSON."""
    from medner_jax.clinical.assessor import assessor_for
    from medner_jax.clinical.patient_records import records

    return list(records(documents := list(documents), assessor_for(documents, status or StatusConfig()), {}))


def _draw_in_notebook(document: Document) -> str:
    from medner_jax.render.html import notebook_html

    return notebook_html(document)


# Notebooks look for this method. It is attached here, because `records` must not import `render`.
Document._repr_html_ = _draw_in_notebook  # type: ignore[attr-defined]
