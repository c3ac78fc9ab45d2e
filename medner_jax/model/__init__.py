"""A trained model, its provenance, its export and its card."""
