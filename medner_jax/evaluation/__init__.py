"""Span scores. No JAX."""
