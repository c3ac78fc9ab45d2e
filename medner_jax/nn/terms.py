"""Projecting the gazetteer features, so that they can be added to the character embeddings or the emissions."""

from functools import partial

from flax import linen as nn
from jaxtyping import Array, Float

from medner_jax.encoding.terms import WORD_WIDTH
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.products import Dense


class FromMatches(nn.Module):
    """A linear projection of gazetteer features. The kernels start at zero, so training begins from the plain model.

    Mentions and words have separate kernels, because the rows of the mentions' kernel depend on the entity types.
    """

    features: int
    form: Formulation

    @nn.compact
    def __call__(self, matches: Float[Array, "B T width"]) -> Float[Array, "B T features"]:
        layer = partial(
            Dense, self.features, self.form, use_bias=False, keeps_float32=True, kernel_init=nn.initializers.zeros
        )
        return layer(name="mentions")(matches[..., :-WORD_WIDTH]) + layer(name="words")(matches[..., -WORD_WIDTH:])
