"""Stacking the encoder's layers into one set of arrays, so that an accelerator compiles one layer and loops over it.

Only devices hold the stacked form. Exports and checkpoints store each layer separately, so they load on any device.
`arrange_params` and `as_stored` accept any tree, such as a training state, and change only the encoders in it.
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
    """Stack the encoder's layers if the formulation needs that.

    The tree may hold host arrays or only their shapes. A tree that is already stacked is not changed.
    """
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
    """Undo `arrange_params`, and return the arrays on the host."""

    def unstacked(encoder: dict[str, Any]) -> dict[str, Any]:
        others = dict(encoder)
        stack = others.pop(STACK)
        # In an optimizer's state, the stack has no arrays for parameter groups that do not include the encoder.
        count = max(map(len, jax.tree.leaves(stack)), default=0)
        return others | {layer_name(i): jax.tree.map(lambda array, i=i: array[i], stack) for i in range(count)}

    return _map_encoders(unstacked, jax.device_get(tree), having=STACK)


def _map_encoders(change: Any, tree: PyTree, *, having: str) -> PyTree:
    def is_encoder(node: Any) -> bool:
        return isinstance(node, dict) and having in node

    return jax.tree.map(lambda node: change(node) if is_encoder(node) else node, tree, is_leaf=is_encoder)
