"""GCA without its attention, and so without its second gate."""

from medner_jax import preset

config = preset("gca").override({"model.attention": False})
