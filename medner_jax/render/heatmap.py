"""Heat maps as HTML, so that Chinese labels are drawn with the browser's fonts. Matplotlib has none for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.colors
import numpy as np
from jaxtyping import Float

from medner_jax.render.html import escape

_STYLE = """
table.medner-map { border-collapse: collapse; font: 13px system-ui, sans-serif; width: auto; margin: .5em 0; }
table.medner-map caption { text-align: left; caption-side: top; padding: .3em 0; white-space: nowrap; }
table.medner-map td, table.medner-map th { min-width: 1.7em; height: 1.7em; padding: 0 .2em; border: 0;
  text-align: center; font-weight: normal; white-space: nowrap; }
"""


@dataclass(frozen=True)
class Heatmap:
    """A heat map that displays itself in a notebook. NaN is not coloured, and values of both signs get two colours."""

    values: Float[np.ndarray, "rows columns"]
    rows: Sequence[str]
    columns: Sequence[str]
    title: str
    digits: int | None = None
    """Print each value too, with this many decimals."""

    def _repr_html_(self) -> str:
        values = np.asarray(self.values, float)
        low, high = np.nanmin(values), np.nanmax(values)
        signed = low < 0 < high
        scale = matplotlib.colors.CenteredNorm() if signed else matplotlib.colors.Normalize()
        colours = matplotlib.colormaps["RdBu" if signed else "Blues"](scale(np.ma.masked_invalid(values)), bytes=True)
        header = "".join(f"<th>{escape(name)}</th>" for name in ("", *self.columns))
        body = "".join(
            f"<tr><th>{escape(name)}</th>{''.join(map(self._cell, row, shades.tolist()))}</tr>"
            for name, row, shades in zip(self.rows, values, colours, strict=True)
        )
        caption = f"<caption><b>{escape(self.title)}</b> (from {low:.3g} to {high:.3g})</caption>"
        return f'<style>{_STYLE}</style><table class="medner-map" lang="zh">{caption}<tr>{header}</tr>{body}</table>'

    def _cell(self, value: float, shade: Sequence[int]) -> str:
        if math.isnan(value):
            return "<td>·</td>"
        red, green, blue, _ = shade
        ink = "#000" if 0.3 * red + 0.6 * green + 0.1 * blue > 130 else "#fff"
        shown = "" if self.digits is None else f"{value:.{self.digits}f}"
        return f'<td style="background:rgb({red},{green},{blue});color:{ink}" title="{value:.3g}">{shown}</td>'
