"""Training the entity tagger."""
