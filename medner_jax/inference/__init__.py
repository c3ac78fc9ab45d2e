"""Texts or Documents in, Documents out."""

from medner_jax.inference.recognizer import Recognizer

__all__ = ["Recognizer"]
