"""Lists of terms: dictionaries, word lists and synonyms."""
