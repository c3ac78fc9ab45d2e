"""The starting point of training: a pretrained encoder with a new head, or an earlier model."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax

from medner_jax.clinical.knowledge import findings_among
from medner_jax.clinical.labelled import labels_with_statuses
from medner_jax.config import Config, StatusConfig
from medner_jax.corpora import Corpus
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.model.export import read_export
from medner_jax.model.locating import find_model
from medner_jax.model.model import Model
from medner_jax.model.provenance import Provenance
from medner_jax.nn.bert import Architecture
from medner_jax.nn.tagger import Params
from medner_jax.progress import say, saying_if_slow
from medner_jax.runtime.devices import host_device
from medner_jax.training import hosts
from medner_jax.training.earlier import earlier_training_texts
from medner_jax.training.tasks.tagging.transfer import carry_over
from medner_jax.weights.hub import find_encoder
from medner_jax.weights.pretrained import Pretrained, load_pretrained
from medner_jax.weights.self_check import check_published_outputs, describe_check
from medner_jax.weights.shrinking import character_vectors, shrink_encoder
from medner_jax.weights.vectors import static_encoder


class _Source(NamedTuple):
    """The weights that training starts from."""

    encoder: Pretrained
    model: Model | None
    """An earlier model, if its head is to be carried over too."""


class Start:
    """The model that training starts from. The first host reads it and shares it with the others.

    `model` has no weights. `params()` creates them.
    """

    def __init__(self, config: Config, corpus: Corpus, resumed_encoder: str | None) -> None:
        self._source: _Source | None = None
        self._config = config
        found = hosts.from_leader(lambda: self._read(corpus, resumed_encoder))
        self.encoder: str = found["encoder"]
        """The encoder as the user would type it, which may be a path. The model's provenance has only its name."""
        architecture, train = Architecture(**found["architecture"]), corpus.train.documents
        if config.model.max_length > architecture.max_position_embeddings:
            raise MednerError(
                f"This encoder takes a --model.max-length of at most {architecture.max_position_embeddings}."
            )
        labels, with_status = corpus.train.labels, labels_with_statuses(train)
        findings = StatusConfig(findings=config.findings).findings_among(labels) or findings_among(labels, with_status)
        learned = tuple(label for label in with_status if label in findings and config.model.status)
        self.model = Model(
            config,
            architecture,
            Vocabulary(found["tokens"]),
            labels,
            params={},
            provenance=Provenance.from_record(found["provenance"]),
            findings=findings,
            status_labels=learned,
            status_source="learned" if learned else "rules",
            terms=Terms.of(train, labels, corpus.words or found["words"]) if config.model.terms else None,
            training_texts=TrainingTexts.of(train) | TrainingTexts.from_record(found["earlier_texts"]),
        )
        tagger = self.model.tagger()
        self.shapes = jax.eval_shape(lambda: tagger.init(jax.random.key(0), tagger.blank_rows()))["params"]

    def params(self) -> Params:
        """Return the initial weights. Call this only once, because it releases the pretrained arrays to save memory."""
        source, self._source = self._source, None
        params = None
        if source:
            without = () if source.encoder.architecture.is_small else ("encoder",)
            with jax.default_device(host_device()), saying_if_slow("Drawing the new layers' first weights."):
                key = jax.random.key(self._config.seed)
                fresh = jax.device_get(self.model.tagger().initial_params(key, without=without))
            params = fresh | {"encoder": fresh.get("encoder", {}) | source.encoder.params}
            if twin := params.get("twin"):
                width = twin["encoder"]["characters"]["embedding"].shape[1]
                twin["encoder"] |= character_vectors(source.encoder, width)
            params = carry_over(source.model, params, self.model.labels) if source.model else params
        return hosts.arrays_from_leader(params, self.shapes)

    def _read(self, corpus: Corpus, resumed_encoder: str | None) -> dict[str, Any]:
        """Load the starting weights on this host, and return what every host needs, as JSON values."""
        config = self._config
        (encoder, earlier), name, provenance = _read_source(config, corpus, resumed_encoder)
        inherited = earlier.terms.words if earlier and earlier.terms and config.model.terms and not config.words else ()
        provenance = dataclasses.replace(
            provenance,
            init=config.init and _strip_local_path(config.init),
            teacher=config.teacher and _strip_local_path(config.teacher),
            word_lists=earlier.provenance.word_lists
            if earlier and inherited
            else list(map(_strip_local_path, config.words)) or None,
            data=corpus.name,
            demonstration=corpus.is_demonstration,
        )
        if config.encoder.kind == "small" and not (config.init and encoder.architecture.is_small):
            if not encoder.architecture.is_small:
                provenance = dataclasses.replace(
                    provenance, encoder=f"small (character vectors from {provenance.encoder})"
                )
            encoder, earlier = shrink_encoder(encoder, config.encoder), None
        self._source = _Source(encoder, earlier)
        return {
            "encoder": name,
            "provenance": provenance.record(),
            "architecture": dataclasses.asdict(encoder.architecture),
            "tokens": encoder.vocabulary.tokens,
            "words": inherited,
            "earlier_texts": earlier_training_texts(config).record(),
        }


def _read_source(config: Config, corpus: Corpus, resumed_encoder: str | None) -> tuple[_Source, str, Provenance]:
    """Return the starting weights, the encoder's name as the user would type it, and the encoder's provenance."""
    if config.encoder.is_static and not config.init:
        splits = [corpus.train, *([corpus.unlabelled] if corpus.unlabelled else [])]
        encoder, name = static_encoder(config, (d.text for split in splits for d in split.documents))
        return _Source(encoder, None), name, Provenance(encoder=name)
    if earlier := config.init or config.teacher:
        model = read_export(find_model(earlier))
        known = Provenance(encoder=model.provenance.encoder, encoder_check=model.provenance.encoder_check)
        return (
            _Source(Pretrained(model.architecture, model.vocabulary, model.params["encoder"]), model),
            known.encoder,
            known,
        )
    pinned = dataclasses.replace(config.encoder, name=resumed_encoder or "", stand_in=None)
    files = find_encoder(pinned if resumed_encoder else config.encoder)
    encoder = load_pretrained(files)
    if check := check_published_outputs(encoder):
        say(describe_check(check))
    return _Source(encoder, None), files.name, Provenance(encoder=_strip_local_path(files.name), encoder_check=check)


def _strip_local_path(name: str) -> str:
    """Return only the last part of a local path, or a Hub name unchanged."""
    path = Path(name).expanduser()
    return path.resolve().name if path.exists() else name
