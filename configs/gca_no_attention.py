"""GCA without its attention. The second gate is removed too, because the attention is one of its two inputs."""

from medner_jax import preset

config = preset("gca").override({"model.attention": False})
