"""Span scores, error analysis and corpus inspection. This package does not import JAX."""
