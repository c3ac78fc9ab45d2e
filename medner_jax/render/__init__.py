"""Displaying results: highlighted text (for terminals, notebooks and HTML pages), tables and plots."""
