"""The centre, axis and size of wire that goes around a tube."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from napari_shapemaps.device.lines import shares_of
from napari_shapemaps.vectors import cylindrical, frame_of, harmonics, unit


class RingShape(NamedTuple):
    centre: np.ndarray
    frame: np.ndarray
    """Rows of two normals and the axis."""
    radius: float
    oval: np.ndarray
    """What the cosine and sine of twice the angle add to the radius."""
    height: float

    @property
    def axis(self) -> np.ndarray:
        return self.frame[2]

    def outline(self, count: int) -> np.ndarray:
        """Points of the oval in the ring's middle plane."""
        angle = np.arange(count) * 2 * np.pi / count
        radius = self.radius + harmonics(angle, 2)[:, 3:] @ self.oval
        return self.centre + radius[:, None] * harmonics(angle, 1)[:, 1:] @ self.frame[:2]


def peaks_of(heights: np.ndarray, prominence: float) -> np.ndarray:
    """Indices of the peaks of a closed line."""
    peaks = find_peaks(np.tile(heights, 3), prominence=prominence)[0] - len(heights)
    return peaks[(peaks >= 0) & (peaks < len(heights))]


def fit_ring(lines: Sequence[np.ndarray], axis: np.ndarray) -> RingShape:
    """The oval that the wire stands on, seen from near `axis`. Every direction counts alike."""
    points = np.concatenate(lines)
    centre, frame = np.average(points, 0, np.concatenate([*map(shares_of, lines)])), frame_of(axis)
    joins = np.cumsum([len(line) for line in lines])[:-1] - 1
    for _ in range(4):
        radius, angle, height = cylindrical(points, centre, frame)
        steps = np.abs((np.diff(angle) + np.pi) % (2 * np.pi) - np.pi)
        steps[joins] = 0
        weights = np.append(steps, 0) + np.append(0, steps)
        terms = harmonics(angle, 2)
        weighted = terms.T * weights
        normal = weighted @ terms + 1e-3 * np.diag([0, 1, 1, 10, 10])
        outward, upward = np.linalg.solve(normal, weighted @ np.c_[radius, height]).T
        shape = RingShape(centre, frame, outward[0], outward[3:], np.ptp(height))
        # A ring that is taller than wide shows its axis in its struts. Its rim would mislead.
        rise = height - terms @ upward
        lean = np.linalg.lstsq(terms[:, 1:3] * rise[:, None], radius - terms @ outward)[0]
        tall = 1 / (1 + (outward[0] ** 2 / max(2 * rise.var(), 1e-9)) ** 4)
        tilt = tall * lean - (1 - tall) * upward[1:3] / outward[0]
        centre = centre + np.r_[outward[1:3], upward[0]] @ frame
        axis = unit(frame[2] + tilt @ frame[:2])
        normal = unit(frame[0] - axis * (frame[0] @ axis))
        frame = np.array([normal, np.cross(axis, normal), axis])
    return shape._replace(centre=centre, frame=frame)
