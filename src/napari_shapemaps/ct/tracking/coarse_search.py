"""The coarse search: every shift within reach is tried, so large motion needs no first guess."""

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import value_at
from napari_shapemaps.ct.tracking.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.tracking.steering import Poses
from napari_shapemaps.progress import Progress, map_in_threads

CELL = 2.0
"""Grains in a voxel of the coarse image."""
PATCHES = 20
CROWD = 64
CHUNK = 32


class Search:
    """Finds each landmark's whole neighbourhood, which is unique where a single strut is not."""

    def __init__(
        self, reference: np.ndarray, region: Region, near: Neighbourhoods, reach: float
    ) -> None:
        self.near = near = near.nearest(PATCHES)
        self.factors = np.clip(np.round(CELL / region.step), 1, region.shape).astype(int)
        self.cell = self.factors * region.step
        self.radius = np.ceil(reach / self.cell).astype(int) * region.extended
        self.reference = self._coarse(reference)
        self.weights = near.closeness(15).astype(np.float32)
        self.centres = (near.centres[near.members] + 0.5) / self.factors - 0.5
        places = near.centres[near.members[:, 0]] * region.step
        self.crowds = KDTree(places).query(places, range(1, min(CROWD, len(places)) + 1))[1]
        # A cell and those across its faces; in a slice, which has fewer, across its corners too.
        around = np.argwhere(np.ones(1 + 2 * region.extended)) - region.extended
        self.stencil = around[np.abs(around).sum(1) <= 4 - region.extended.sum()]
        shifts = np.moveaxis(np.indices(2 * self.radius + 1), 0, -1) - self.radius
        self.penalty = (1 + 2 * ((shifts * self.cell / reach) ** 2).sum(-1)).astype(np.float32)

    def moved(self, poses: Poses, image: np.ndarray, progress: Progress) -> Poses:
        """`poses` shifted to where they fit `image` best. Of look-alikes, the nearest wins."""
        coarse = self._coarse(image)
        for axis in range(3):  # as much blur as `value_at` gives the reference
            coarse = ndimage.correlate1d(coarse, [1 / 6, 2 / 3, 1 / 6], axis, mode="nearest")
        coarse = np.pad(coarse, np.c_[self.radius, self.radius] + 1)
        shifts, costs = self._best(coarse, poses, np.arange(len(poses.shifts)), progress)

        # A stent repeats itself. Who went another way than the crowd looks again from there.
        crowd = poses.shifts + np.median((shifts - poses.shifts)[self.crowds], axis=1)
        stray = np.flatnonzero(np.linalg.norm(shifts - crowd, axis=1) > 2 * CELL)
        if len(stray):
            second, second_costs = self._best(coarse, Poses(crowd, poses.strains), stray, progress)
            as_good = second_costs < 1.5 * costs[stray]
            shifts[stray[as_good]] = second[as_good]
        return Poses(shifts, poses.strains)

    def _best(
        self, coarse: np.ndarray, poses: Poses, landmarks: np.ndarray, progress: Progress
    ) -> tuple[np.ndarray, np.ndarray]:
        expected = self.centres + poses.shifts_at(self.near.offsets) / self.cell
        cells = np.clip(expected.round(), 0, np.array(self.reference.shape) - 1)
        sources, corners = self.centres + cells - expected, cells.astype(int)

        def scan(start: int) -> np.ndarray:
            own = landmarks[start : start + CHUNK]
            patches = (sources[own], corners[own], self.weights[own])
            return _scan(self.reference, coarse, self.stencil, self.penalty, *patches)

        best = np.concatenate(map_in_threads(scan, range(0, len(landmarks), CHUNK), progress))
        return poses.shifts[landmarks] + (best[:, :3] - self.radius) * self.cell, best[:, 3]

    def _coarse(self, image: np.ndarray) -> np.ndarray:
        small = ndimage.gaussian_filter(_block_sums(image, *self.factors), 0.6, radius=1)
        return small - ndimage.uniform_filter(small, 5)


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
    """For each landmark, the best fractional index into `penalty`, and its squared difference."""
    depth, height, width = penalty.shape[0] + 2, penalty.shape[1] + 2, penalty.shape[2] + 2
    best = np.empty((len(sources), 4))
    # With a border for the stencil and the same strides, each offset is one long, vectorised loop.
    window = np.empty(depth * height * width, np.float32)
    sums = np.empty_like(window)
    inner = slice(height * width + width + 1, len(sums) - height * width - width - 1)
    for landmark in range(len(sources)):
        sums[:], energy = 0, 1e-20
        for patch, weight in enumerate(weights[landmark]):
            if weight < 0.01:
                continue
            sz, sy, sx = sources[landmark, patch]
            cz, cy, cx = corners[landmark, patch]
            for row in range(depth * height):
                source = image[cz + row // height, cy + row % height, cx:]
                target = window[row * width :]
                for x in range(width):
                    target[x] = source[x]
            for dz, dy, dx in stencil:
                value = np.float32(value_at(reference, sz + dz, sy + dy, sx + dx))
                energy += weight * value**2
                source, target = (
                    window[inner.start + (dz * height + dy) * width + dx :],
                    sums[inner],
                )
                for i in range(len(target)):
                    target[i] += weight * (source[i] - value) ** 2
        # The constant lets the nearer of two good matches beat the better.
        costs = sums.reshape(depth, height, width)[1:-1, 1:-1, 1:-1] + np.float32(0.1 * energy)
        index = np.argmin(costs * penalty)
        z, y, x = index // costs[0].size, index // (width - 2) % (height - 2), index % (width - 2)
        best[landmark, 0] = _valley(costs[:, y, x], z)
        best[landmark, 1] = _valley(costs[z, :, x], y)
        best[landmark, 2] = _valley(costs[z, y, :], x)
        best[landmark, 3] = costs[z, y, x]
    return best


@njit(cache=True, nogil=True)
def _valley(costs: np.ndarray, at: int) -> float:
    """The lowest point of the parabola through three costs."""
    if not 0 < at < len(costs) - 1:
        return float(at)
    before, after = costs[at - 1] - costs[at], costs[at + 1] - costs[at]
    return at + min(max(0.5 * (before - after) / max(before + after, 1e-20), -0.5), 0.5)
