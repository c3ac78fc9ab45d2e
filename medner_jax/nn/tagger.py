"""The tagger: encoder → context branches → fusion → decoder. The config chooses each part."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.config import Config, ModelConfig
from medner_jax.encoding.packing import Rows
from medner_jax.encoding.pinyin import PINYIN_LENGTH
from medner_jax.encoding.terms import match_width
from medner_jax.nn.attention import SelfAttention
from medner_jax.nn.bert import Architecture, Bert
from medner_jax.nn.context import Convolution, GlobalGate
from medner_jax.nn.decoders import ScoredSpans, make_decoder
from medner_jax.nn.deepfm import DeepFM
from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.gca import GatedContext
from medner_jax.nn.lstm import BiLSTM
from medner_jax.nn.products import Dense
from medner_jax.nn.small import SmallEncoder, small_architecture
from medner_jax.nn.status import StatusHead
from medner_jax.nn.terms import FromMatches

Params = dict[str, Any]

_AS_TWIN = {"model.convolutions": 0, "model.bilstm": False, "model.gca": False, "model.deepfm": False}
_AS_TWIN |= {"model.twin": 0, "encoder.frozen": False}


class Targets(NamedTuple):
    tags: Int[Any, "..."]
    """The decoder's targets: one tag for each token, or one for each token and nesting level."""
    statuses: Float[Any, "*B T 3"] | None = None
    """Each token's loss weight for each status. The weights of one mention's tokens sum to 1."""


class Tagging(NamedTuple):
    spans: ScoredSpans
    statuses: Float[Array, "B T 3"] | None


class Head(nn.Module):
    """The layers that turn the encoder's hidden states into emissions for the decoder."""

    config: ModelConfig
    attention_heads: int
    outputs: int
    form: Formulation

    @nn.compact
    def __call__(self, encoded: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T K"]:
        config = self.config
        x = dropout(self, encoded, config.dropout)
        if config.gca:
            units = config.lstm_units or 4 * max(x.shape[-1] // 12, 1)  # 8 heads must divide 2 * units.
            branches = [GatedContext(units, config.attention, self.form, name="gca")(x, segments)]
        else:
            branches = [self._local(x, segments)] if config.convolutions else []
            branches += [self._global(x, segments)] if config.bilstm else []
        if branches:
            x = dropout(self, jnp.concatenate(branches, axis=-1), config.dropout)
        if config.deepfm:
            return DeepFM(self.outputs, config.factors, config.deep_widths, self.form, config.dropout, name="deepfm")(x)
        return Dense(self.outputs, self.form, keeps_float32=True, name="dense")(x)

    def _local(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T D"]:
        for index in range(self.config.convolutions):
            convolution = Convolution(x.shape[-1], self.config.kernel_width, self.form, name=f"conv_{index}")
            x = jax.nn.relu(convolution(x, segments))
        if not self.config.attention:
            return x
        attended = SelfAttention(self.attention_heads, self.form, use_bias=False, name="attention")(x, segments)
        return x + attended if self.config.attention_residual else attended

    def _global(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T _"]:
        states = BiLSTM(self.config.lstm_units or x.shape[-1] // 2, self.form, name="bilstm")(x, segments)
        if self.config.gate == "none":
            return states
        return GlobalGate(self.config.gate, self.form, name="gate")(states, segments)


class Tagger(nn.Module):
    """The whole network. Calling it returns scored spans and any statuses, and its `loss` method is for training.

    Dropout is active only if `apply` is given a "dropout" key.
    """

    config: Config
    architecture: Architecture
    types: int
    form: Formulation = PLAIN
    learns_status: bool = False

    def setup(self) -> None:
        config, sizes, rate = self.config, self.architecture, self.config.encoder.dropout
        self.encoder = (
            Bert(sizes, self.form, rate, config.encoder.attention_dropout, config.train.remat)
            if sizes.dilations is None
            else SmallEncoder(sizes.vocab_size, sizes.hidden_size, sizes.dilations, self.form, rate)
        )
        self.decoder = make_decoder(config.model, self.types, self.form)
        self.head = Head(config.model, self.architecture.num_attention_heads, self.decoder.scores_per_token, self.form)
        self.status = StatusHead(self.form, config.model.dropout) if self.learns_status else None
        if config.model.terms:
            self.terms_to_vectors = FromMatches(sizes.hidden_size, self.form)
            self.terms_to_tags = FromMatches(self.decoder.scores_per_token, self.form)
        if config.model.twin:
            width = min(config.encoder.width, sizes.hidden_size)
            small = small_architecture(sizes.vocab_size, width, config.encoder.dilations)
            self.twin = Tagger(config.override(_AS_TWIN), small, self.types, self.form)

    def __call__(self, rows: Rows) -> Tagging:
        emissions, statuses = self._scores(rows)
        if share := self.config.model.twin:
            emissions = (1 - share) * emissions + share * self.twin.emissions(rows)
        return Tagging(self.decoder.decode(emissions, jnp.asarray(rows.tagged)), statuses)

    def loss(self, rows: Rows, targets: Targets) -> Float[Array, ""]:
        """Return the loss, summed over windows. The caller divides it by the number of windows on all devices."""
        emissions, statuses = self._scores(rows)
        tagged, share = jnp.asarray(rows.tagged), self.config.model.cross_entropy
        loss = self.decoder.loss(emissions, tagged, targets.tags)
        if share:
            loss = share * self.decoder.cross_entropy(emissions, tagged, targets.tags) + (1 - share) * loss
        # The twin has its own loss. With a joint one, the two would rely on each other and make the same errors.
        if self.config.model.twin:
            loss += self.decoder.loss(self.twin.emissions(rows), tagged, targets.tags)
        return loss if statuses is None or targets.statuses is None else loss - (statuses * targets.statuses).sum()

    def emissions(self, rows: Rows) -> Float[Array, "B T K"]:
        """Return the main model's emissions, without those of the twin (the small second model of the ensemble)."""
        return self._scores(rows)[0]

    def _scores(self, rows: Rows) -> tuple[Float[Array, "B T K"], Float[Array, "B T 3"] | None]:
        matches = jnp.asarray(rows.matches, jnp.float32) if self.config.model.terms else None
        encoded = self.encoder(rows, None if matches is None else self.terms_to_vectors(matches))
        encoded = jax.lax.stop_gradient(encoded) if self.config.encoder.frozen else encoded
        characters = jnp.asarray(rows.characters)
        emissions = self.head(encoded, characters)
        emissions = emissions if matches is None else emissions + self.terms_to_tags(matches)
        return emissions, self.status(encoded, characters) if self.status else None

    @nn.nowrap
    def blank_rows(self) -> Rows:
        rows, width = blank_rows(self.architecture), match_width(self.types)
        return rows._replace(
            matches=np.zeros((*rows.ids.shape, width), np.float32) if self.config.model.terms else None
        )

    @nn.nowrap
    def initial_params(self, key: Array, *, without: tuple[str, ...] = ()) -> Params:
        """Return randomly initialised parameters. The parts named in `without` are left out and never computed."""

        def initialise(key: Array) -> Params:
            params = self.init(key, self.blank_rows())["params"]
            return {part: values for part, values in params.items() if part not in without}

        return jax.jit(initialise)(key)


def blank_rows(architecture: Architecture, shape: tuple[int, ...] = (1, 8)) -> Rows:
    """Return rows that hold only padding, for inferring shapes."""
    zeros = np.zeros(shape, np.int32)
    pinyin = np.zeros((*shape, PINYIN_LENGTH), np.uint8) if architecture.is_chinesebert else None
    return Rows(zeros, pinyin, zeros, zeros, zeros, zeros)
