"""The neural network, in Flax Linen. It takes arrays and returns arrays.

Axes: B rows, T tokens in a row, D hidden width, K tags. A row may hold several packed windows, so every layer takes
segment ids. A window's output does not depend on the other windows in its row.
"""
