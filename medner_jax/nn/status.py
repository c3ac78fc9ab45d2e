"""The head that learns a mention's status (present, absent or uncertain). Each token of the mention votes."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.lstm import BiLSTM
from medner_jax.nn.products import Dense
from medner_jax.records import STATUSES

_MOST_UNITS = 128


class StatusHead(nn.Module):
    """A status classifier for each token.

    Its BiLSTM reads the whole window, so a reply several turns later counts even with the small encoder's short range.
    """

    form: Formulation
    dropout: float = 0.0

    @nn.compact
    def __call__(self, encoded: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T 3"]:
        """Return each token's log probabilities, in the order of STATUSES."""
        x = dropout(self, encoded, self.dropout)
        states = BiLSTM(min(x.shape[-1] // 2, _MOST_UNITS), self.form, name="bilstm")(x, segments)
        both = jnp.concatenate([x, dropout(self, states, self.dropout)], axis=-1)
        return jax.nn.log_softmax(Dense(len(STATUSES), self.form, keeps_float32=True, name="dense")(both))
