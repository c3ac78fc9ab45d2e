"""Settings, as frozen dataclasses. Each preset in the top-level `configs/` folder overrides some of the defaults."""

from medner_jax.config.network import EncoderConfig, ModelConfig
from medner_jax.config.options import OUTPUT_FORMATS, ReadConfig, StatusConfig
from medner_jax.config.run import Config, Device, FormulationName, Precision, TrainConfig, setting_name

__all__ = [
    "OUTPUT_FORMATS",
    "Config",
    "Device",
    "EncoderConfig",
    "FormulationName",
    "ModelConfig",
    "Precision",
    "ReadConfig",
    "StatusConfig",
    "TrainConfig",
    "setting_name",
]
