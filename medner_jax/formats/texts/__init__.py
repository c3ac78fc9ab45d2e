"""Readers of tables, workbooks and folders. They know nothing about annotations."""
