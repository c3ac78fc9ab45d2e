"""The HTTP service: the API, its web page and the Label Studio backend. Nothing here logs or stores a text."""
