"""Showing results: highlighted text for terminal, notebook and page; tables; curves."""
