"""Training: the pure step, the optimizer, batches, the loop and the run folder."""
