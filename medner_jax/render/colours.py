"""A colour for each label, the same in every view and every run."""

import colorsys
import zlib

# All are pale enough for black text. Each of _FAMILIES has its own colour, and other labels share the rest by hash.
_PALETTE = (
    "#ffd29d", "#ffb8b8", "#b5e6a8", "#b3d7ff", "#dcc6ff", "#a5e8e0",
    "#f5ec9e", "#ffc9e8", "#d9cdb8", "#c4d0e0", "#d6ec9a", "#f0c4a8",
)  # fmt: skip
_FAMILIES = (
    ("sym", "症"),
    ("dis", "疾"),
    ("dru", "药"),
    ("bod", "ana", "部位", "解剖"),
    ("che", "test", "exa", "ite", "检"),
)


def colour_of(label: str) -> str:
    for colour, beginnings in zip(_PALETTE, _FAMILIES, strict=False):
        if label.lower().startswith(beginnings):
            return colour
    others = _PALETTE[len(_FAMILIES) :]
    return others[zlib.crc32(label.encode("utf-8", "replace")) % len(others)]


def ink_of(label: str) -> str:
    """Return a darker version of the label's colour, suitable for text."""
    hue, _, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(colour_of(label)[1:])))
    return "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.38, saturation)).hex()
