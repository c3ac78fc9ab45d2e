"""Where training starts: a pretrained encoder under a fresh head, or an earlier model."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from medner_jax.clinical.knowledge import findings_among
from medner_jax.clinical.labelled import labels_with_statuses
from medner_jax.config import Config, StatusConfig
from medner_jax.corpora import Corpus
from medner_jax.encoding.tags import tag_names
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.model.export import read_export
from medner_jax.model.locating import find_model
from medner_jax.model.model import Model
from medner_jax.nn.bert import Architecture
from medner_jax.nn.tagger import Params
from medner_jax.progress import say, saying_if_slow
from medner_jax.runtime.devices import host_device
from medner_jax.training import hosts
from medner_jax.training.earlier import earlier_training_texts
from medner_jax.weights.hub import find_encoder
from medner_jax.weights.pretrained import load_pretrained
from medner_jax.weights.self_check import check_published_outputs, describe_check
from medner_jax.weights.shrinking import character_vectors, shrunk
from medner_jax.weights.vectors import static_encoder

# The parameters that have a slice for each tag, and along which axes. An axis may hold all tags several times.
_TAG_AXES = {
    "head/deepfm/linear/kernel": (1,),
    "head/deepfm/linear/bias": (0,),
    "head/deepfm/deep_output/kernel": (1,),
    "head/deepfm/deep_output/bias": (0,),
    "head/deepfm/factors": (1,),
    "head/dense/kernel": (1,),
    "head/dense/bias": (0,),
    "terms_to_vectors/mentions/kernel": (0,),
    "terms_to_tags/mentions/kernel": (0, 1),
    "terms_to_tags/words/kernel": (1,),
    "decoder/start": (0,),
    "decoder/between": (0, 1),
    "decoder/end": (0,),
}


class Start:
    """Read on the first host and shared with the others. `model` has no weights; `params` makes them."""

    def __init__(self, config: Config, corpus: Corpus, resumed_encoder: str | None) -> None:
        self._source: Model | None = None
        self._config = config
        found = hosts.from_leader(lambda: self._read(corpus, resumed_encoder))
        self.encoder: str = found["encoder"]
        """As the user would type it, which may be a path; `model.about` has only its name."""
        about = found["about"] | {"data": corpus.name, "demonstration": corpus.is_demonstration}
        architecture, vocabulary = Architecture(**found["architecture"]), Vocabulary(found["tokens"])
        labels, with_status = corpus.train.labels, labels_with_statuses(corpus.train.documents)
        findings = StatusConfig(findings=config.findings).findings_among(labels) or findings_among(labels, with_status)
        learned = tuple(label for label in with_status if label in findings and config.model.status)
        about["status"] = "learned" if learned else "rules"
        terms = Terms.of(corpus.train.documents, labels, corpus.words or found["words"]) if config.model.terms else None
        self.model = Model(
            config,
            architecture,
            vocabulary,
            labels,
            {},
            about,
            findings=findings,
            status_labels=learned,
            terms=terms,
            training_texts=TrainingTexts.of(corpus.train.documents) | TrainingTexts.from_record(found["earlier_texts"]),
        )
        if config.model.max_length > architecture.max_position_embeddings:
            raise MednerError(
                f"This encoder takes a --model.max-length of at most {architecture.max_position_embeddings}."
            )
        tagger = self.model.tagger()
        self.shapes = jax.eval_shape(lambda: tagger.init(jax.random.key(0), tagger.blank_rows()))["params"]

    def params(self) -> Params:
        """Can be called once: the pretrained arrays are handed over, not kept."""
        source, self._source = self._source, None
        params = None
        if source:
            without = () if source.architecture.is_small else ("encoder",)
            with jax.default_device(host_device()), saying_if_slow("Drawing the new layers' first weights."):
                key = jax.random.key(self._config.seed)
                fresh = jax.device_get(self.model.tagger().initial_params(key, without=without))
            params = fresh | {"encoder": fresh.get("encoder", {}) | source.params["encoder"]}
            if twin := params.get("twin"):
                twin["encoder"] |= character_vectors(source, twin["encoder"]["characters"]["embedding"].shape[1])
            params = carry_over(source, params, self.model.labels) if source.labels else params
        return hosts.arrays_from_leader(params, self.shapes)

    def _read(self, corpus: Corpus, resumed_encoder: str | None) -> dict[str, Any]:
        config = self._config
        if config.encoder.is_static and not config.init:
            splits = [corpus.train, *([corpus.unlabelled] if corpus.unlabelled else [])]
            source, encoder = static_encoder(config, (d.text for split in splits for d in split.documents))
            about: dict[str, Any] = {"encoder": encoder, "encoder_check": None}
        elif earlier := config.init or config.teacher:
            source = read_export(find_model(earlier))
            encoder = source.about["encoder"]
            about = {"encoder": encoder, "encoder_check": source.about["encoder_check"]}
        else:
            pinned = dataclasses.replace(config.encoder, name=resumed_encoder or "", stand_in=None)
            files = find_encoder(pinned if resumed_encoder else config.encoder)
            pretrained = load_pretrained(files)
            if check := check_published_outputs(pretrained):
                say(describe_check(check))
            source = Model(config, pretrained.architecture, pretrained.vocabulary, (), {"encoder": pretrained.params})
            encoder, about = files.name, {"encoder": _public(files.name), "encoder_check": check}
        if config.encoder.kind == "small" and not (config.init and source.architecture.is_small):
            if not source.architecture.is_small:
                about["encoder"] = f"small (character vectors from {about['encoder']})"
            source = shrunk(source, config.encoder)
        about |= {role: _public(name) for role in ("init", "teacher") if (name := getattr(config, role))}
        inherited = source.terms.words if source.terms and config.model.terms and not config.words else ()
        if config.words or inherited:
            about["word_lists"] = [_public(path) for path in config.words] or source.about["word_lists"]
        self._source = source
        sizes = dataclasses.asdict(source.architecture)
        tokens = source.vocabulary.tokens
        return {
            "encoder": encoder,
            "about": about,
            "architecture": sizes,
            "tokens": tokens,
            "words": inherited,
            "earlier_texts": earlier_training_texts(config).record(),
        }


def _public(name: str) -> str:
    """A Hub name as it is, and a folder without the way to it."""
    path = Path(name).expanduser()
    return path.resolve().name if path.exists() else name


def carry_over(source: Model, fresh: Params, labels: tuple[str, ...]) -> Params:
    """The source's weights wherever they fit. Scores and transitions are matched by tag name."""
    old_tags = {name: index for index, name in enumerate(tag_names(source.labels))}
    new_tags = {name: index for index, name in enumerate(tag_names(labels))}

    def places(sizes: tuple[int, int]) -> tuple[list[int], list[int]]:
        """Where the shared tags lie along a new axis and an old one of these sizes."""
        rounds = range(min(sizes[0] // len(new_tags), sizes[1] // len(old_tags)))
        common = [(round_, name) for round_ in rounds for name in new_tags if name in old_tags]
        new, old = ([round_ * len(tags) + tags[name] for round_, name in common] for tags in (new_tags, old_tags))
        return new, old

    known, params, unmatched = flatten_dict(source.params, sep="/"), flatten_dict(fresh, sep="/"), set()
    for name, array in params.items():
        axes = _TAG_AXES.get(name.removeprefix("twin/"), ())
        if name not in known or np.delete(known[name].shape, axes).tolist() != np.delete(array.shape, axes).tolist():
            unmatched.add("/".join(name.split("/")[:2]))
        elif axes:
            sizes = enumerate(zip(array.shape, known[name].shape, strict=True))
            new, old = zip(*(places(both) if axis in axes else map(range, both) for axis, both in sizes), strict=True)
            params[name] = np.array(array)
            params[name][np.ix_(*new)] = known[name][np.ix_(*old)]
        else:
            params[name] = known[name]
    shared, added = (
        [label for label in labels if label in source.labels],
        [x for x in labels if x not in source.labels],
    )
    say(f"Types carried over: {', '.join(shared) or 'none'}. New types: {', '.join(added) or 'none'}.")
    if unmatched:
        say(f"Starting afresh, since the earlier model has another shape there: {', '.join(sorted(unmatched))}.")
    if dropped := {"/".join(name.split("/")[:2]) for name in known.keys() - params.keys()}:
        say(f"Left behind, since this config has no such part: {', '.join(sorted(dropped))}.")
    return unflatten_dict(params, sep="/")
