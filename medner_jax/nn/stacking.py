"""The encoder's layers as one stack, which an accelerator compiles once and runs in a loop.

Only devices hold the stacked form. Exports and checkpoints keep each layer by itself, so they open anywhere.
Both functions take any tree that has encoders in it, such as a training state, and leave other trees as they are.
"""

from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from medner_jax.nn.formulation import Formulation

STACK = "layers"


def layer_name(index: int) -> str:
    return f"layer_{index}"


def arrange_params(tree: PyTree, form: Formulation) -> PyTree:
    """As the formulation needs it. Takes arrays on the host, only their shapes, or what it has arranged already."""
    if not form.for_accelerator:
        return tree

    def stack(*arrays: Any) -> Any:
        if isinstance(arrays[0], jax.ShapeDtypeStruct):
            return jax.ShapeDtypeStruct((len(arrays), *arrays[0].shape), arrays[0].dtype)
        return np.stack(arrays)

    def stacked(encoder: dict[str, Any]) -> dict[str, Any]:
        others, layers = dict(encoder), list[PyTree]()
        while layer_name(len(layers)) in others:
            layers.append(others.pop(layer_name(len(layers))))
        return others | {STACK: jax.tree.map(stack, *layers)}

    return _map_encoders(stacked, tree, having=layer_name(0))


def as_stored(tree: PyTree) -> PyTree:
    """The inverse of `arrange_params`, as arrays on the host."""

    def unstacked(encoder: dict[str, Any]) -> dict[str, Any]:
        others = dict(encoder)
        stack = others.pop(STACK)
        # An optimizer's state has a stack without arrays for each group of weights that the encoder is not in.
        count = max(map(len, jax.tree.leaves(stack)), default=0)
        return others | {layer_name(i): jax.tree.map(lambda array, i=i: array[i], stack) for i in range(count)}

    return _map_encoders(unstacked, jax.device_get(tree), having=STACK)


def _map_encoders(change: Any, tree: PyTree, *, having: str) -> PyTree:
    def is_encoder(node: Any) -> bool:
        return isinstance(node, dict) and having in node

    return jax.tree.map(lambda node: change(node) if is_encoder(node) else node, tree, is_leaf=is_encoder)
