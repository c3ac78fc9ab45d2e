"""From text to arrays: ids, pinyin, tags, windows and packed rows. NumPy only."""
