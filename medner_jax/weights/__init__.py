"""Reading other people's checkpoints and word vectors, from a folder or the Hugging Face Hub."""
