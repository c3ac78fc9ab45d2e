"""Carrying an earlier model's weights over to a new set of types."""

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from medner_jax.encoding.tags import tag_names
from medner_jax.model.model import Model
from medner_jax.nn.tagger import Params
from medner_jax.progress import say

# The parameters that have one slice per tag, and their tag axes. An axis may repeat the tag set several times.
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


def carry_over(source: Model, fresh: Params, labels: tuple[str, ...]) -> Params:
    """Return `fresh` with the source's weights copied in wherever they fit. Per-tag weights are matched by tag name."""
    old_tags = {name: index for index, name in enumerate(tag_names(source.labels))}
    new_tags = {name: index for index, name in enumerate(tag_names(labels))}

    def places(sizes: tuple[int, int]) -> tuple[list[int], list[int]]:
        """Return the indices of the tags that both models have, along a new axis and an old axis of these sizes."""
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
