"""A stretch of a tube's wall, unrolled into a picture of how much wire each place shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan, values_at
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import unit

SAMPLES_PER_WIDTH = 3
"""Around the tube, in one standard deviation of a wire's image. Struts may be two of them apart."""
BESIDE_WIRE = 2.0
"""Wire widths. A wire is brighter than what lies so far inside and outside it."""
FAINTEST = 50.0
"""Hounsfield units by which it is, even in thick slices."""
LAYER_LENGTH = 3.0
"""Millimetres of wire over which it keeps to one depth in the wall."""


def wall_contrast(scan: SmoothedScan, points: np.ndarray, outward: np.ndarray) -> np.ndarray:
    """By how much the scan is brighter at points (..., 3) than inside and outside of them."""
    inside, on, outside = (
        values_at(scan.image, scan.region.to_index(points + side * scan.width * outward))
        for side in (-BESIDE_WIRE, 0, BESIDE_WIRE)
    )
    return on - (inside + outside) / 2


@dataclass(frozen=True, eq=False)
class WallBand:
    """A place is (along, angle): millimetres along `tube`, and radians around it."""

    tube: Tube
    width: float
    """The standard deviation of a thin wire's image, in millimetres."""
    depths: np.ndarray
    """Millimetres outside the wall."""
    layers: np.ndarray
    """(depth, station, angle): the `wall_contrast`."""

    @classmethod
    def of(cls, scan: SmoothedScan, tube: Tube) -> Self:
        count = int(2 * np.pi * np.median(tube.radii) * SAMPLES_PER_WIDTH / scan.width)
        wall = tube.wall(tube.along, np.arange(count) * 2 * np.pi / count)
        outward = unit(wall - tube.centreline[:, None])
        reach = 2 * tube.tolerance(np.arange(len(tube.radii))).max()
        depths = np.linspace(-reach, reach, int(4 * reach / scan.width) | 1)
        layers = np.array(
            [wall_contrast(scan, wall + depth * outward, outward) for depth in depths]
        )
        # Of two layers the nearer one counts, since the other may be a limb that lies beside.
        nearness = 1 - 0.5 * (depths / reach) ** 2
        return cls(tube, scan.width, depths, layers * nearness[:, None, None])

    @cached_property
    def contrast(self) -> np.ndarray:
        """(station, angle): that of the clearest layer, in Hounsfield units."""
        return self.layers.max(0).clip(0)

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
        layers = np.array([self.sample(layer, loop) for layer in self.layers])
        layers /= np.abs(layers).max(0) + 1e-9  # or a marker would draw its neighbours along
        reach = LAYER_LENGTH / spacing
        best = ndimage.gaussian_filter1d(layers, reach, 1, mode="wrap").argmax(0)
        depths = ndimage.gaussian_filter1d(self.depths[best], reach / 2, mode="wrap")
        tube, count = self.tube, self.contrast.shape[1]
        wall = tube.wall(tube.along, np.arange(count) * self.steps[1])
        outward = unit(wall - tube.centreline[:, None])
        on_wall, away = (
            np.column_stack([self.sample(axis, loop) for axis in np.moveaxis(each, -1, 0)])
            for each in (wall, outward)
        )
        return on_wall + depths[:, None] * away
