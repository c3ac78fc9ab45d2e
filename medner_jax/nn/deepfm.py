"""DeepFM (Guo et al., 2017) as a tag scorer: a linear term, pairwise interactions and a deep network.

The paper's factorisation machine outputs one number. Added to every tag, it would cancel out in the CRF, so here each
tag has its own.
"""

from functools import partial

import jax
from flax import linen as nn
from jaxtyping import Array, Float

from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.products import Dense, matmul


def pairwise(
    x: Float[Array, "*lead N"], factors: Float[Array, "N K F"], form: Formulation = PLAIN
) -> Float[Array, "*lead K"]:
    """Return the sum over i < j of <factors[i], factors[j]> x[i] x[j], in time linear in N.

    It subtracts two sums of similar size, which loses precision, so the matrix products keep their results in float32.
    """
    (features, tags, _), times = factors.shape, partial(matmul, form=form, keeps_float32=True)
    summed = times(x, factors.reshape(features, -1)).reshape(*x.shape[:-1], tags, -1)
    return 0.5 * ((summed**2).sum(-1) - times(x**2, (factors**2).sum(-1)))


class DeepFM(nn.Module):
    tags: int
    factors: int
    deep_widths: tuple[int, ...]
    form: Formulation
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Float[Array, "B T N"]) -> Float[Array, "B T K"]:
        scorer = partial(Dense, self.tags, self.form, keeps_float32=True)
        linear = scorer(kernel_init=nn.initializers.normal(0.02), name="linear")(x)
        factors = self.param("factors", nn.initializers.normal(0.1), (x.shape[-1], self.tags, self.factors))
        # Normalise as if x had unit length. Otherwise this term grows with the width and dominates the others.
        interactions = pairwise(x, factors, self.form) / ((x**2).sum(-1, keepdims=True) + 1e-6)
        deep = x
        for index, width in enumerate(self.deep_widths):
            deep = dropout(self, jax.nn.relu(Dense(width, self.form, name=f"deep_{index}")(deep)), self.dropout)
        deep = jax.nn.relu(scorer(name="deep_output")(deep))  # The paper has this ReLU too.
        return linear + interactions + deep
