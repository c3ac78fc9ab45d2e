"""Readers of annotated data, with a file for each layout."""
