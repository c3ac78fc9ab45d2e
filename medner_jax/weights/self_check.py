"""Checking a loaded ChineseBERT against the hidden states that its authors published for one sentence."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from medner_jax.encoding.packing import pack_alone
from medner_jax.encoding.tokens import tokenize
from medner_jax.nn.bert import Architecture, Bert
from medner_jax.nn.formulation import Formulation
from medner_jax.progress import saying_if_slow
from medner_jax.runtime.devices import host_device
from medner_jax.weights.pretrained import Pretrained

SENTENCE = "我喜欢猫"
TOLERANCE = 2e-4

BASE = Architecture(vocab_size=23236, is_chinesebert=True)
LARGE = Architecture(
    vocab_size=23236,
    hidden_size=1024,
    num_hidden_layers=24,
    num_attention_heads=16,
    intermediate_size=4096,
    is_chinesebert=True,
)
# The last layer's first three and last three components, from [CLS] to [SEP].
PUBLISHED = {
    BASE: [
        [0.0287, -0.0126, 0.0389, 0.0228, -0.0677, -0.1519],
        [0.0144, -0.2494, -0.1853, 0.0673, 0.0424, -0.1074],
        [0.0839, -0.2989, -0.2421, 0.0454, -0.1474, -0.1736],
        [-0.0499, -0.2983, -0.1604, -0.0550, -0.1863, 0.0226],
        [0.1428, -0.0682, -0.1310, -0.1126, 0.0440, -0.1782],
        [0.0287, -0.0126, 0.0389, 0.0228, -0.0677, -0.1519],
    ],
    LARGE: [
        [-0.0368, -0.0524, -0.1786, -0.1690, 0.1436, 0.0379],
        [-0.1318, 0.1298, 0.3270, 0.2858, -0.5699, 0.2182],
        [-0.3525, -0.0942, -0.1648, 0.2943, -0.7855, -0.0041],
        [-0.1875, 0.0362, 0.1704, -0.3582, -0.2260, -0.1740],
        [-0.0889, 0.3527, -0.2916, -0.0836, -0.1554, 0.2234],
        [-0.0337, -0.0427, -0.1809, -0.1581, 0.1669, 0.0269],
    ],
}


def hidden_states(encoder: Pretrained, text: str) -> Float[np.ndarray, "T D"]:
    """Return the last layer's hidden states for `[CLS] text [SEP]`, in float32."""
    tokens = tokenize(text, encoder.vocabulary, with_pinyin=encoder.architecture.is_chinesebert)
    rows = pack_alone(tokens, encoder.vocabulary)
    device = host_device()
    form = Formulation(on_cpu=device.platform == "cpu")
    with jax.default_device(device), saying_if_slow("Checking the encoder against its published outputs."):
        return np.asarray(jax.jit(Bert(encoder.architecture, form).apply)({"params": encoder.params}, rows))[0]


def check_published_outputs(encoder: Pretrained) -> dict[str, Any] | None:
    """Compare the encoder's outputs with the published ones. Return None unless it is ChineseBERT base or large."""
    if encoder.architecture not in PUBLISHED:
        return None
    found = hidden_states(encoder, SENTENCE)[:, [0, 1, 2, -3, -2, -1]]
    difference = float(np.abs(found - np.array(PUBLISHED[encoder.architecture])).max())
    return {"passed": difference <= TOLERANCE, "largest_difference": difference, "tolerance": TOLERANCE}


def describe_check(outcome: dict[str, Any]) -> str:
    difference = f"largest difference {outcome['largest_difference']:.1e}, tolerance {outcome['tolerance']:.0e}"
    if outcome["passed"]:
        return f"ChineseBERT check passed: the published hidden states are reproduced ({difference})."
    return (
        f"ChineseBERT check FAILED: the published hidden states are not reproduced ({difference}). "
        "That is expected of fine-tuned weights. With the official ones, please report it."
    )
