"""Where images lie along their normal."""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.images import Image, numbers

SAME_PLACE = 0.02
"""Millimetres within which positions differ only by rounding."""
NEARLY_SAME_PLACE = 0.1
"""The same between series, which may have been rounded to fewer digits."""


def axes_of(image: Image) -> np.ndarray:
    """As rows: the directions along a row, down a column, and normal to both."""
    across, down = np.reshape(numbers(image.fields["ImageOrientationPatient"]), (2, 3))
    return np.array([across, down, np.cross(across, down)])


def levels_of(images: Sequence[Image]) -> tuple[np.ndarray, np.ndarray]:
    """Each image's level, counted from 0 along the normal, and each level's height in mm."""
    heights = np.array([image.position for image in images]) @ axes_of(images[0])[2]
    ordered = np.sort(heights)
    lowest = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLACE]
    return np.searchsorted(lowest, heights, side="right") - 1, lowest


def usual_step(heights: np.ndarray) -> float:
    """The distance between neighbouring levels, gaps aside. Zero for a single level."""
    return median_low(np.diff(heights).tolist() or [0.0])
