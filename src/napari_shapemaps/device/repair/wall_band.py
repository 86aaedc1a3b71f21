"""An unrolled wall in the terms of a person's clicks: millimetres along it and angles around it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.wall_map import WallMap
from napari_shapemaps.device.tubes import Tube

FAINTEST = 50.0
"""Hounsfield units by which wire stands out on the wall, even in thick slices."""
LAYER_LENGTH = 3.0
"""Millimetres of wire over which it keeps to one depth in the wall."""


@dataclass(frozen=True, eq=False)
class WallBand:
    """A place is (along, angle): millimetres along `tube`, and radians around it."""

    wall: WallMap
    width: float
    """The standard deviation of a thin wire's image, in millimetres."""

    @classmethod
    def of(cls, scan: SmoothedScan, tube: Tube) -> Self:
        return cls(WallMap.of(scan, tube), scan.width)

    @property
    def tube(self) -> Tube:
        return self.wall.tube

    @cached_property
    def contrast(self) -> np.ndarray:
        """(station, angle), in Hounsfield units."""
        return self.wall.ridge.clip(0)

    @property
    def radius(self) -> float:
        return float(np.median(self.tube.radii))

    @property
    def steps(self) -> np.ndarray:
        """From one pixel to the next: millimetres along, and radians around."""
        return np.array([self.tube.along[1], 2 * np.pi / self.contrast.shape[1]])

    def places(self, points: np.ndarray) -> np.ndarray:
        found = self.tube.places(points)
        return np.column_stack([found.along, found.angle % (2 * np.pi)])

    def in_millimetres(self, offsets: np.ndarray) -> np.ndarray:
        return offsets * (1, self.radius)

    def sample(self, picture: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A picture of this band at places (..., along angle)."""
        rows, columns = np.moveaxis(places / self.steps, -1, 0)
        indices = [rows.clip(0, len(picture) - 1), columns]
        return ndimage.map_coordinates(picture, indices, order=1, mode="grid-wrap")

    def blurred(self, picture: np.ndarray, along: float, around: float) -> np.ndarray:
        """By a Gaussian of so many millimetres."""
        pixels = (along, around) / self.in_millimetres(self.steps)
        return ndimage.gaussian_filter(picture, pixels, mode=("nearest", "wrap"))

    def lifted(self, loop: np.ndarray) -> np.ndarray:
        """The points of a closed path of places, in the layer of the wall where its wire is."""
        spacing = np.hypot(*self.in_millimetres(np.diff(loop, axis=0)).T).mean()
        weights = self.sample(self.contrast, loop)
        weights = np.minimum(weights, np.median(weights)) ** 2 + 1e-9
        sums = ndimage.gaussian_filter1d(
            [weights * self.sample(self.wall.depth, loop), weights],
            LAYER_LENGTH / spacing,
            mode="wrap",
        )
        return self.wall.to_world(loop / self.steps, sums[0] / sums[1])
