"""Pretrained checkpoints in; Orbax exports out and in."""
