"""Span scores, error analysis and corpus inspection. No JAX."""
