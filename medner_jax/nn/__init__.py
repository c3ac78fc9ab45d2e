"""The model, in Flax Linen: arrays in and arrays out.

Axes: B rows, T tokens in a row, D width, K tags. Rows are packed, so every layer takes segment ids, and
gives a window the same output whatever lies beside it.
"""
