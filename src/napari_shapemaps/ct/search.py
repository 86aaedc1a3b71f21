"""The coarse search: every shift within reach is tried, so large motion needs no first guess."""

import numpy as np
from numba import njit
from scipy import ndimage

from napari_shapemaps.ct.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import value_at
from napari_shapemaps.progress import Progress, map_in_threads

CELL = 2.0
"""Grains in a voxel of the coarse image."""
PATCHES = 32
CHUNK = 32
PEN = 1.0


class Search:
    """Finds each landmark's whole neighbourhood, which is unique where a single strut is not."""

    def __init__(
        self, reference: np.ndarray, region: Region, near: Neighbourhoods, reach: float
    ) -> None:
        self.factors = np.clip(np.round(CELL / region.step), 1, region.shape).astype(int)
        self.cell = self.factors * region.step
        self.radius = np.ceil(reach / self.cell).astype(int) * region.extended
        self.reference = self._coarse(reference)
        self.offsets = near.offsets[:, :PATCHES]
        self.weights = np.isfinite(near.distances[:, :PATCHES]).astype(np.float32)
        self.centres = (near.centres[near.members[:, :PATCHES]] + 0.5) / self.factors - 0.5
        axes = np.eye(3, dtype=int)[region.extended]
        self.stencil = np.concatenate([np.zeros((1, 3), int), axes, -axes])
        shifts = np.moveaxis(np.indices(2 * self.radius + 1), 0, -1) - self.radius
        self.penalty = (1 + PEN * ((shifts * self.cell / reach) ** 2).sum(-1)).astype(np.float32)

    def shifts(
        self, image: np.ndarray, shifts: np.ndarray, strains: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """The best displacement of each landmark, in grains. Ties go to the nearest to `shifts`."""
        border = self.radius + 1
        coarse = np.pad(self._coarse(image), np.c_[border, border] + [[0, 0], [0, 0], [0, 8]])
        moved = shifts[:, None] + self.offsets @ strains.mT - self.offsets
        expected = self.centres + moved / self.cell
        cells = np.clip(expected.round(), 0, np.array(self.reference.shape) - 1)
        sources = self.centres + cells - expected
        corners = cells.astype(int) + 1

        def scan(start: int) -> np.ndarray:
            own = (array[start : start + CHUNK] for array in (sources, corners, self.weights))
            return _scan(self.reference, coarse, self.stencil, self.penalty, *own)

        best = np.concatenate(map_in_threads(scan, range(0, len(shifts), CHUNK), progress))
        return shifts + (best - self.radius) * self.cell

    def _coarse(self, image: np.ndarray) -> np.ndarray:
        """Band-passed, and compressed so that faint wire counts beside bright markers."""
        small = _block_sums(image, *self.factors)
        small = ndimage.gaussian_filter(small, 0.6, mode="nearest", radius=1)
        small -= ndimage.uniform_filter(small, 5, mode="nearest")
        return np.sign(small) * np.sqrt(np.abs(small))


@njit(cache=True, nogil=True)
def _block_sums(image: np.ndarray, deep: int, high: int, wide: int) -> np.ndarray:
    depth, height, width = image.shape[0] // deep, image.shape[1] // high, image.shape[2] // wide
    sums = np.zeros((depth, height, width), np.float32)
    for z in range(depth * deep):
        for y in range(height * high):
            row, target = image[z, y], sums[z // deep, y // high]
            for part in range(wide):
                for x in range(width):
                    target[x] += row[x * wide + part]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _scan(
    reference: np.ndarray,
    image: np.ndarray,
    stencil: np.ndarray,
    penalty: np.ndarray,
    sources: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """For each landmark, the fractional index into `penalty` of the least squared difference."""
    depth, height, width = penalty.shape
    best = np.empty((len(sources), 3))
    costs = np.empty(penalty.shape, np.float32)
    for landmark in range(len(sources)):
        costs[:] = 1e-20
        for patch in range(sources.shape[1]):
            if weights[landmark, patch] == 0:
                continue
            sz, sy, sx = sources[landmark, patch]
            cz, cy, cx = corners[landmark, patch]
            for dz, dy, dx in stencil:
                value = value_at(reference, sz + dz, sy + dy, sx + dx)
                for z in range(depth):
                    for y in range(height):
                        row, target = image[cz + dz + z, cy + dy + y, cx + dx :], costs[z, y]
                        for x in range(width):
                            target[x] += (row[x] - value) ** 2
        index = np.argmin(costs * penalty)
        z, y, x = index // (height * width), index // width % height, index % width
        best[landmark] = (
            _valley(costs[:, y, x], z),
            _valley(costs[z, :, x], y),
            _valley(costs[z, y, :], x),
        )
    return best


@njit(cache=True, nogil=True)
def _valley(costs: np.ndarray, at: int) -> float:
    """The lowest point of the parabola through three costs."""
    if not 0 < at < len(costs) - 1:
        return float(at)
    before, after = costs[at - 1] - costs[at], costs[at + 1] - costs[at]
    return at + min(max(0.5 * (before - after) / max(before + after, 1e-20), -0.5), 0.5)
