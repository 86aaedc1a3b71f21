"""The centre, axis and size of wire that goes around a tube."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import find_peaks

from napari_shapemaps.device.lines import shares_of
from napari_shapemaps.measures import RingShape as RingShape
from napari_shapemaps.measures import fit_oval
from napari_shapemaps.vectors import frame_of


def peaks_of(heights: np.ndarray, prominence: float) -> np.ndarray:
    """Indices of the peaks of a closed line."""
    peaks = find_peaks(np.tile(heights, 3), prominence=prominence)[0] - len(heights)
    return peaks[(peaks >= 0) & (peaks < len(heights))]


def fit_ring(lines: Sequence[np.ndarray], axis: np.ndarray) -> RingShape:
    """The oval that the wire stands on, seen from near `axis`. Every direction counts alike."""
    points = np.concatenate(lines)
    centre, frame = np.average(points, 0, np.concatenate([*map(shares_of, lines)])), frame_of(axis)
    return fit_oval(points, centre, frame, np.cumsum([len(line) for line in lines])[:-1] - 1)
