"""One colour for each segment, the same in layers, figures and exports."""

import numpy as np
from numpy.typing import ArrayLike

OUTLIER_COLOUR = "#808080"

# Okabe and Ito's seven, then each the farthest from all before it (CIEDE2000) under normal,
# protan, deutan and tritan vision, and neither as dark as tissue nor as white as metal.
SEGMENT_COLOURS = (
    "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7",
    "#a51e3c", "#96f0a5", "#8778ff", "#784b78", "#5a00ff", "#0f695a", "#b4b478",
    "#ffc3f0", "#96784b", "#874b00", "#d200a5", "#1ed2b4", "#ff96a5",
)  # fmt: skip

_RGBA = np.array([[*bytes.fromhex(c[1:]), 255] for c in (OUTLIER_COLOUR, *SEGMENT_COLOURS)]) / 255


def segment_colour(segment: int) -> str:
    """The hex colour of one segment; 0 is an outlier. Colours repeat after 20 segments."""
    return SEGMENT_COLOURS[(segment - 1) % len(SEGMENT_COLOURS)] if segment else OUTLIER_COLOUR


def segment_rgba(labels: ArrayLike) -> np.ndarray:
    """(..., RGBA) from 0 to 1 for an array of segment numbers."""
    labels = np.asarray(labels)
    return _RGBA[np.where(labels > 0, (labels - 1) % len(SEGMENT_COLOURS) + 1, 0)]
