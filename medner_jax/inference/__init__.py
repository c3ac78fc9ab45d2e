"""Prediction: it takes texts or Documents, and returns Documents with their entities."""

from medner_jax.inference.recognizer import Recognizer

__all__ = ["Recognizer"]
