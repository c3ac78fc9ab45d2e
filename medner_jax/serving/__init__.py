"""A model over HTTP: the API, its page and the Label Studio backend. Nothing here logs or stores a text."""
