"""The wire that an unrolled wall shows, scaled so that thin and thick wire look alike."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.device.detect.wall_map import WallMap

GRAIN = 0.7
"""Pixels of blur that calm noise and interpolation."""
BACKGROUND = 2.0
"""Wire widths of blur that leave only the lumen's edge, calcium and unresolved layers."""
BRIGHTEST, HIDING = 4.0, 5.0
"""Of the usual detail: what two crossing wires reach, and what only a marker or calcium does."""
PLAQUE = 3.4
"""Pixels of blur that a patch of calcium outlasts, and a marker does not."""
FAINTEST = 0.35
"""Of the tube's usual detail: the least for any stretch, lest bare wall be scaled up into wire."""
SAME_WIRE = 21
"""Rows over which the wire is taken to be equally thick."""
UNKNOWN = 0.45
"""What a place counts that is hidden or outside the scan: neither wire nor its absence."""


class WirePattern:
    """Arrays are (row, column), and lengths are pixels."""

    def __init__(self, wall: WallMap, width: float) -> None:
        self.wall, self.width = wall, width / wall.row_step
        floor = ndimage.uniform_filter(
            np.minimum(wall.ridge, np.median(wall.ridge)), 25, mode=("nearest", "wrap")
        )
        usual = _usual(self.detail_of(wall.ridge))
        dense = wall.ridge > floor + HIDING * usual
        # Calcium may also lie just inside the wall, where it takes the place of blood.
        inner = (wall.inside - np.median(wall.inside, axis=1, keepdims=True)) / usual
        broad = blurred((dense | (inner > HIDING)).astype(np.float32), PLAQUE) > 0.55
        self.plaques = _widened(broad, 3.5 * self.width)
        """Calcium, with its blooming."""
        self.hidden = (blurred(dense.astype(np.float32), 1) > 0.3) | self.plaques | ~wall.shown
        fringe = _widened(self.plaques, 8 * self.width)
        self.near_calcium = self.hidden | (fringe & (inner > 1))
        """Where the wall's depth may be that of calcium."""
        self.detail = self.detail_of(np.minimum(wall.ridge, floor + BRIGHTEST * usual))
        """Hounsfield units: a difference of Gaussians."""
        self.usual = _usual(self.detail)
        """(row, 1): the detail of wire."""
        self.wire = np.where(self.hidden, UNKNOWN, self.detail / self.usual).astype(np.float32)
        """1 on wire, and 0 on average."""

    def detail_of(self, image: np.ndarray) -> np.ndarray:
        return blurred(image, GRAIN) - blurred(image, BACKGROUND * self.width)

    def crossings(self, crowns: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """At which crowns both struts run on, as in a mesh. `steps` (n, 2) lead along a strut."""
        slopes = np.abs(steps[:, 1]) / np.maximum(np.abs(steps[:, 0]), 1)
        beyond = [
            crowns + far * self.width * np.c_[-np.sign(steps[:, 0]), side * slopes]
            for far in (2.5, 4.0)
            for side in (1, -1)
        ]
        return np.sort(sampled(self.wire, np.array(beyond)), axis=0)[:2].mean(0) > 0.3


def blurred(image: np.ndarray, sigma: float | tuple[float, float]) -> np.ndarray:
    return ndimage.gaussian_filter(image, sigma, mode=("nearest", "wrap"), truncate=3)


def sampled(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A wall's values at rows and columns (..., 2)."""
    rows = pixels[..., 0].clip(0, len(image) - 1)
    return ndimage.map_coordinates(image, [rows, pixels[..., 1]], order=1, mode="grid-wrap")


def _widened(mask: np.ndarray, by: float) -> np.ndarray:
    return ndimage.maximum_filter(mask, 2 * round(by) + 1, mode=("nearest", "wrap"))


def _usual(detail: np.ndarray) -> np.ndarray:
    # A zigzag covers a tenth of three rows in four, and a hoop most of one row.
    most, tenth = np.quantile(detail, [0.4, 0.9], axis=1)
    zigzags = ndimage.percentile_filter(tenth, 75, SAME_WIRE)
    tops = np.maximum(zigzags, ndimage.maximum_filter1d(most, SAME_WIRE))
    tops = ndimage.gaussian_filter1d(tops, SAME_WIRE / 5)
    return np.maximum(tops, FAINTEST * max(np.quantile(tops, 0.7), 0) + 1)[:, None]
