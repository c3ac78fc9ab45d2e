"""The encoder: BERT, with ChineseBERT's embeddings when the checkpoint has them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.encoding.packing import Rows
from medner_jax.nn.attention import SelfAttention
from medner_jax.nn.chinesebert import FusionEmbedding
from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.products import Dense
from medner_jax.nn.stacking import STACK, layer_name


def _gelu(x: Array) -> Array:
    """Compute the exact GELU, which BERT was trained with. JAX's default is an approximation."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": _gelu,
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """An encoder's sizes, named as in its `config.json`. The defaults are those of BERT-base."""

    vocab_size: int
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    is_chinesebert: bool = False
    dilations: tuple[int, ...] | None = None
    """The dilations of the small encoder's convolutions, which replace BERT's layers. None for BERT."""

    def __post_init__(self) -> None:
        if self.dilations is not None:  # JSON gives a list.
            object.__setattr__(self, "dilations", tuple(self.dilations))

    @property
    def is_small(self) -> bool:
        return self.dilations is not None


def _layer_norm(architecture: Architecture, form: Formulation, name: str) -> nn.LayerNorm:
    """Make a LayerNorm. On an accelerator it finds the mean and the variance in one pass, which saves a kernel."""
    return nn.LayerNorm(architecture.layer_norm_eps, use_fast_variance=form.for_accelerator, name=name)


class Embeddings(nn.Module):
    architecture: Architecture
    form: Formulation

    @nn.compact
    def __call__(self, rows: Rows) -> Float[Array, "B T D"]:
        sizes = self.architecture
        table = partial(nn.Embed, features=sizes.hidden_size, embedding_init=nn.initializers.normal(0.02))
        ids = jnp.asarray(rows.ids)
        x = table(sizes.vocab_size, name="word")(ids)
        if sizes.is_chinesebert:
            x = FusionEmbedding(sizes.vocab_size, self.form, name="fusion")(x, ids, jnp.asarray(rows.pinyin))
        x += table(sizes.max_position_embeddings, name="position")(jnp.asarray(rows.positions))
        x += table(sizes.type_vocab_size, name="token_type").embedding[None, :1]
        return _layer_norm(sizes, self.form, "norm")(x)


class Layer(nn.Module):
    architecture: Architecture
    form: Formulation
    dropout: float
    attention_dropout: float

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T D"]:
        sizes = self.architecture
        attended = SelfAttention(
            sizes.num_attention_heads, self.form, dropout=self.attention_dropout, name="attention"
        )(x, segments)
        x = self.form.stored(_layer_norm(sizes, self.form, "attention_norm")(x + dropout(self, attended, self.dropout)))
        wide = ACTIVATIONS[sizes.hidden_act](Dense(sizes.intermediate_size, self.form, name="widen")(x))
        narrow = Dense(sizes.hidden_size, self.form, name="narrow")(wide)
        return self.form.stored(_layer_norm(sizes, self.form, "output_norm")(x + dropout(self, narrow, self.dropout)))


_TRACED_ONCE_LAYER = nn.jit(Layer)
_RECOMPUTED_LAYER = nn.remat(Layer)


class Bert(nn.Module):
    """The BERT encoder. In the accelerator formulation, pass its parameters through `stacking.arrange_params` first."""

    architecture: Architecture
    form: Formulation = PLAIN
    dropout: float = 0.0
    attention_dropout: float = 0.0
    remat: bool = False

    @nn.compact
    def __call__(self, rows: Rows, added: Float[Array, "B T D"] | None = None) -> Float[Array, "B T D"]:
        x = Embeddings(self.architecture, self.form, name="embeddings")(rows)
        x = dropout(self, x if added is None else x + added, self.dropout)
        settings = (self.architecture, self.form, self.dropout, self.attention_dropout)
        segments = jnp.asarray(rows.segments)
        if self.form.for_accelerator:
            return self._scan_layers(Layer(*settings, name=STACK), self.form.stored(x), segments).astype(jnp.float32)
        layer = _RECOMPUTED_LAYER if self.remat else _TRACED_ONCE_LAYER
        for index in range(self.architecture.num_hidden_layers):
            x = layer(*settings, name=layer_name(index))(x, segments)
        return x

    def _scan_layers(
        self, stack: Layer, x: Float[Array, "B T D"], segments: Int[Array, "B T"]
    ) -> Float[Array, "B T D"]:
        def apply(layer: Layer, x: Array) -> tuple[Array, None]:
            return layer(x, segments), None

        # Each value that a loop saves for the backward pass costs a copy, so save only the large matrix products.
        # With `self.remat`, the policy is None, which saves nothing.
        save_policy = None if self.remat else jax.checkpoint_policies.dots_with_no_batch_dims_saveable
        loop = nn.scan(
            nn.remat(apply, policy=save_policy, prevent_cse=False),  # A loop already keeps XLA from undoing this.
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            length=self.architecture.num_hidden_layers,
            check_constancy_invariants=False,  # The check would trace the layer twice.
        )
        return loop(stack, x)[0]
