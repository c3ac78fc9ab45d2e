"""What a text says of its findings: status, whose they are, for how long, and one record for each patient. No JAX."""
