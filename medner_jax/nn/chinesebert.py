"""The embeddings that ChineseBERT (Sun et al., 2021) adds to BERT: each character's pinyin and glyph."""

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.encoding.pinyin import PINYIN_SYMBOLS
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.products import Dense

PINYIN_WIDTH = 128
GLYPH_WIDTH = 3 * 24 * 24  # Three fonts.


class FusionEmbedding(nn.Module):
    vocab_size: int
    form: Formulation

    @nn.compact
    def __call__(
        self, word: Float[Array, "B T D"], ids: Int[Array, "B T"], pinyin: Int[Array, "B T 8"]
    ) -> Float[Array, "B T D"]:
        width = word.shape[-1]
        letters = nn.Embed(PINYIN_SYMBOLS, PINYIN_WIDTH, name="pinyin")(pinyin.astype(jnp.int32))
        pairs = jnp.concatenate([letters[:, :, :-1], letters[:, :, 1:]], axis=-1)
        # This is a convolution of width 2. Padding is not masked, because it was not masked in pretraining.
        sound = Dense(width, self.form, name="pinyin_conv")(pairs).max(axis=2)
        shape = Dense(width, self.form, name="glyph_map")(nn.Embed(self.vocab_size, GLYPH_WIDTH, name="glyph")(ids))
        # The checkpoint expects this order, although the paper lists glyph before pinyin.
        return Dense(width, self.form, name="mix")(jnp.concatenate([word, sound, shape], axis=-1))
