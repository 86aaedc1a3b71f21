"""A tube's wall, unrolled: how far each place stands out from just inside and outside it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct import SmoothedScan, trilinear_at
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import dot, harmonics, interpolated

PIXEL = 0.5
"""Millimetres, at most, around the wall and through it. Along it, the pixels are the stations."""
ASIDE = 1.8
"""Millimetres inside and outside a place, at least, with which it is compared."""
SHOULDER = 0.25
"""Of the step from lumen to tissue: the ridge that the bare edge of a vessel gives."""


@dataclass(frozen=True, eq=False)
class WallMap:
    """Arrays are (station, angle)."""

    tube: Tube
    ridge: np.ndarray
    """Hounsfield units above the mean of the two sides, at the depth where that is greatest."""
    depth: np.ndarray
    """That depth, in millimetres outside the tube's wall."""
    inside: np.ndarray
    outside: np.ndarray
    """Hounsfield units of the two sides."""
    shown: np.ndarray
    """Whether the place is within the scan."""

    @classmethod
    def of(cls, scan: SmoothedScan, tube: Tube, reach: float = 1.0) -> Self:
        """The brightest depth is sought within `reach` times the tube's tolerance."""
        count = max(int(2 * np.pi * np.quantile(tube.radii, 0.9) / PIXEL), 32)
        angles = np.arange(count) * 2 * np.pi / count
        outward = harmonics(angles, 1)[:, 1:] @ tube.frames[:, :2]
        radii = tube.radii[:, None] + tube.oval @ harmonics(angles, 2)[:, 3:].T
        indices = scan.region.to_index(tube.centreline[:, None] + radii[..., None] * outward)
        depths = np.round(reach * tube.tolerance(np.arange(len(radii))) / PIXEL).astype(np.int64)
        steps = PIXEL * outward @ scan.to_voxels.T
        aside = round(max(ASIDE, 2.4 * np.sort(scan.widths)[1]) / PIXEL)
        ridge, depth, inside, outside = _unrolled(
            scan.image, np.ascontiguousarray(indices), steps, depths, aside
        )
        return cls(tube, ridge, PIXEL * depth, inside, outside, scan.region.holds(indices))

    @cached_property
    def values(self) -> np.ndarray:
        """Hounsfield units."""
        return self.ridge + (self.inside + self.outside) / 2

    @cached_property
    def excess(self) -> np.ndarray:
        """`ridge`, less what the lumen's edge gives by itself."""
        return self.ridge - np.float32(SHOULDER) * np.abs(self.inside - self.outside)

    @property
    def row_step(self) -> float:
        return float(self.tube.along[1])

    @cached_property
    def column_steps(self) -> np.ndarray:
        """(station,): millimetres from one angle to the next."""
        return 2 * np.pi * self.tube.radii / self.ridge.shape[1]

    @cached_property
    def stretch(self) -> np.ndarray:
        """The length of wall for each length of centreline: below 1 on the inside of a bend."""
        frames, count = self.tube.frames, self.ridge.shape[1]
        bend = np.gradient(frames[:, 2], self.row_step, axis=0)
        towards = dot(frames[:, :2], bend[:, None]) * self.tube.radii[:, None]
        waves = harmonics(np.arange(count) * 2 * np.pi / count, 1)[:, 1:]
        return (1 - towards @ waves.T).clip(0.3, 2)

    def to_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns (n, 2) of a line, without a jump at the seam, and its depths."""
        places = self.tube.places(points)
        columns = np.unwrap(places.angle) / (2 * np.pi) * self.ridge.shape[1]
        return np.c_[places.along / self.row_step, columns], places.miss

    def to_world(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        tube = self.tube
        rows = np.c_[tube.centreline, tube.frames[:, 0], tube.frames[:, 1], tube.radii, tube.oval]
        rows = interpolated(pixels[:, 0], np.arange(len(rows)), rows)
        waves = harmonics(pixels[:, 1] * 2 * np.pi / self.ridge.shape[1], 2)
        radii = rows[:, 9] + dot(rows[:, 10:], waves[:, 3:]) + depths
        outward = waves[:, 1:2] * rows[:, 3:6] + waves[:, 2:3] * rows[:, 6:9]
        return rows[:, :3] + radii[:, None] * outward


@compiled(fastmath=True)
def _unrolled(
    image: np.ndarray, indices: np.ndarray, steps: np.ndarray, reach: np.ndarray, aside: int
) -> np.ndarray:
    maps = np.empty((4, indices.shape[0], indices.shape[1]), np.float32)
    ray, ridge = np.empty(2 * (reach.max() + aside) + 3), np.empty(2 * reach.max() + 3)
    for row in range(indices.shape[0]):
        half = reach[row] + aside + 1
        for column in range(indices.shape[1]):
            (z, y, x), (dz, dy, dx) = indices[row, column], steps[row, column]
            for i in range(2 * half + 1):
                at = i - half
                ray[i] = trilinear_at(image, z + at * dz, y + at * dy, x + at * dx)
            best = 1
            for i in range(2 * reach[row] + 3):
                ridge[i] = ray[i + aside] - (ray[i] + ray[i + 2 * aside]) / 2
                if 1 < i < 2 * reach[row] + 2 and ridge[i] > ridge[best]:
                    best = i
            bend = max(2 * ridge[best] - ridge[best - 1] - ridge[best + 1], 1.0)
            nudge = min(max((ridge[best + 1] - ridge[best - 1]) / (2 * bend), -0.5), 0.5)
            maps[0, row, column] = ridge[best]
            maps[1, row, column] = best + nudge - reach[row] - 1
            maps[2, row, column], maps[3, row, column] = ray[best], ray[best + 2 * aside]
    return maps
