"""The wire that an unrolled wall shows, scaled so that thin and thick wire look alike."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.wall_map import WallMap
from napari_shapemaps.device.tubes import SECTORS, Tube

GRAIN = 0.7
"""Pixels of blur that calm noise and interpolation."""
BACKGROUND = 2.0
"""Wire widths of blur that leave only the lumen's edge, calcium and unresolved layers."""
BRIGHTEST, HIDING = 4.0, 5.0
"""Of the usual detail: what two crossing wires reach, and what only a marker or calcium does."""
PLAQUE = 9
"""Pixels across a square that fits into a patch of calcium, and not into a marker."""
FAINTEST = 0.35
"""Of the tube's usual detail: the least for any stretch, lest bare wall be scaled up into wire."""
SAME_WIRE = 21
"""Rows over which the wire is taken to be equally thick."""
UNKNOWN = 0.45
"""What a place counts that is hidden or outside the scan: neither wire nor its absence."""
CLEAR, RUNS_ON = 0.8, 0.3
"""Of the usual wire: what places a wall beside calcium, and what a strut keeps past a node."""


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
        sheets = ndimage.grey_opening(np.maximum(wall.ridge, inner * usual), PLAQUE, mode="wrap")
        broad = sheets > np.median(sheets, axis=1, keepdims=True) + 2 * np.median(usual)
        self.plaques = _widened(broad, 2 * self.width)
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

    @classmethod
    def of(cls, scan: SmoothedScan, tube: Tube) -> Self:
        """Of the wall of a tube, or of one near it if calcium has drawn that aside."""
        width = float(np.cbrt(scan.widths.prod()))
        pattern = cls(WallMap.of(scan, tube), width)
        if not pattern.plaques.any():
            return pattern
        deep = cls(WallMap.of(scan, tube, reach=2.0), width)
        clear = (deep.wire > CLEAR) & ~_widened(deep.near_calcium | pattern.plaques, 2 * deep.width)
        pixels = np.argwhere(clear)[::3]
        points = deep.wall.to_world(pixels, deep.wall.depth[tuple(pixels.T)])
        round_one = Tube(tube.centreline, tube.radii, 0 * tube.oval)
        return cls(WallMap.of(scan, round_one.fitted(points, np.full(len(points), 0.15))), width)

    @cached_property
    def excess(self) -> np.ndarray:
        return blurred(self.wall.excess, GRAIN)

    @cached_property
    def standing_out(self) -> np.ndarray:
        """(row,): the wall's detail over that just outside it. Noise and bone have about 1."""
        outside = self.detail_of(self.wall.outside)
        on, beside = (self.sector_tops(np.abs(image)) for image in (self.detail, outside))
        return np.median(on / (beside + 1), axis=1)

    def sector_tops(self, image: np.ndarray, reach: float | None = None) -> np.ndarray:
        """(row, sector): the highest value within `reach` mm along the wall, or half a ring."""
        reach = max(3.0, 0.5 * np.median(self.wall.tube.radii)) if reach is None else reach
        tops = np.maximum.reduceat(image, np.arange(SECTORS) * image.shape[1] // SECTORS, axis=1)
        return ndimage.maximum_filter1d(tops, 2 * round(reach / self.wall.row_step) + 1, axis=0)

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
        return np.sort(sampled(self.wire, np.array(beyond)), axis=0)[:2].mean(0) > RUNS_ON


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
