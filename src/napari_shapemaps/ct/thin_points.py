"""Places where a scan is thin and bright: wire, unresolved mesh, and the shell of every bone.

The measure is the Laplacian of Gaussian, less the slope. Unlike a ridge detector it keeps wire that
thick slices smear into a sheet, and wire that is a mere shoulder on the edge of a bright lumen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct.derivatives import MOST_TAPS, SmoothedScan, derivatives_at
from napari_shapemaps.progress import Progress, map_in_threads, silent

DIMMEST = 120
"""Hounsfield units. Wire of 0.25 mm reaches this beside fat, in slices of 3 mm."""
FAINTEST = 28.0
"""The least `height`, however little noise there is."""
NOISE_LEVELS = 3.3
"""Standard deviations of the measure's noise that a point must exceed."""
EDGE = 0.7
"""The share of the slope that is taken off. At 1 no edge is left, nor faint wire on one."""
CELL = 1.3
"""Millimetres. Each cell of this size gives at most one point."""
SLAB = 24
"""Cells along z that one thread searches at a time."""


@dataclass(frozen=True, eq=False)
class ThinPoints:
    """About one point for each square millimetre of a sheet, or each millimetre of a wire."""

    points: np.ndarray
    """(n, 3) in mm."""
    heights: np.ndarray
    """Hounsfield units: the height of a wire that would curve as sharply."""
    faintest: float
    """The least height that was kept."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.points[chosen], self.heights[chosen], self.faintest)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, 64, balanced_tree=False, compact_nodes=False)

    def near(self, centre: np.ndarray, reach: float) -> np.ndarray:
        """Indices of the points within `reach` of one position."""
        return np.array(self.tree.query_ball_point(centre, reach), np.intp)


def find_thin_points(scan: SmoothedScan, progress: Progress = silent) -> ThinPoints:
    """Find all that is thin and bright in a scan.

    Parameters
    ----------
    scan
        One phase, in Hounsfield units.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    ThinPoints
    """
    image, spacing = scan.image, scan.region.volumes.spacing[::-1]
    cell = np.maximum(np.round(CELL / spacing), 1).astype(np.int64)
    reach = np.maximum(np.round(1.7 * scan.wire_width), 1).astype(np.int64)
    faintest = max(FAINTEST, NOISE_LEVELS * _noise(scan))

    def search(first: int) -> np.ndarray:
        stop = min(first + SLAB * cell[0], len(image))
        indices = _summits(image, first, stop, cell, reach, 3 * faintest)
        curvatures, slopes = _curvatures(image, indices, scan.kernel, scan.wire_width)
        heights = (curvatures - EDGE * slopes) / 2
        return np.c_[indices, heights][heights > faintest]

    slabs = range(0, len(image), SLAB * cell[0])
    rows = np.concatenate(map_in_threads(search, slabs, progress, "Looking for a bright wall"))
    return ThinPoints(scan.region.to_world(rows[:, :3]), rows[:, 3], faintest)


def _noise(scan: SmoothedScan) -> float:
    """The robust standard deviation of the measure in soft tissue and blood."""
    indices = np.random.default_rng(0).integers(0, scan.image.shape, (6000, 3))
    values = scan.image[tuple(indices.T)]
    indices = indices[(values > -100) & (values < 700)][:1500].astype(float)
    curvatures = _curvatures(scan.image, indices, scan.kernel, scan.wire_width)[0]
    # Where the scale is cut off at its lower end, there is no noise to see.
    curvatures = np.abs(curvatures[np.abs(curvatures) > 1e-3])
    return 1.48 * float(np.median(curvatures)) / 2 if len(curvatures) else 0.0


@compiled(forceinline=True)
def _bend(image: np.ndarray, z: int, y: int, x: int, axis: int, far: int) -> tuple[int, int]:
    """The negative second difference along an axis, and the first."""
    dz, dy, dx = far * (axis == 0), far * (axis == 1), far * (axis == 2)
    depth, height, width = image.shape
    before = image[max(z - dz, 0), max(y - dy, 0), max(x - dx, 0)]
    after = image[min(z + dz, depth - 1), min(y + dy, height - 1), min(x + dx, width - 1)]
    return 2 * np.int64(image[z, y, x]) - before - after, np.int64(after) - before


@compiled
def _summits(
    image: np.ndarray, first: int, stop: int, cell: np.ndarray, reach: np.ndarray, least: float
) -> np.ndarray:
    """(n, 3): where in each cell the unsmoothed measure is highest, if above `least`."""
    depth, height, width = image.shape
    best = np.empty((height // cell[1] + 1, width // cell[2] + 1), np.float32)
    voxels = np.empty((*best.shape, 3), np.int64)
    found = [(0.0, 0.0, 0.0)][:0]
    for top in range(first, stop, cell[0]):
        best[:] = least
        for z in range(top, min(top + cell[0], stop)):
            for y in range(height):
                row = image[z, y]
                for x in range(width):
                    if row[x] < DIMMEST:
                        continue
                    a, p = _bend(image, z, y, x, 0, reach[0])
                    b, q = _bend(image, z, y, x, 1, reach[1])
                    c, r = _bend(image, z, y, x, 2, reach[2])
                    if a + b + c < least:
                        continue
                    measure = a + b + c - EDGE / 2 * np.sqrt(p * p + q * q + r * r)
                    j, i = y // cell[1], x // cell[2]
                    if measure > best[j, i]:
                        best[j, i] = measure
                        voxels[j, i, 0], voxels[j, i, 1], voxels[j, i, 2] = z, y, x
        for j in range(best.shape[0]):
            for i in range(best.shape[1]):
                if best[j, i] > np.float32(least):
                    z, y, x = voxels[j, i, 0], voxels[j, i, 1], voxels[j, i, 2]
                    dz = _to_summit(image, z, y, x, 0, reach[0]) if 0 < z < depth - 1 else 0.0
                    dy = _to_summit(image, z, y, x, 1, reach[1]) if 0 < y < height - 1 else 0.0
                    dx = _to_summit(image, z, y, x, 2, reach[2]) if 0 < x < width - 1 else 0.0
                    found.append((z + dz, y + dy, x + dx))
    summits = np.empty((len(found), 3))
    for k, summit in enumerate(found):
        summits[k, 0], summits[k, 1], summits[k, 2] = summit
    return summits


@compiled
def _to_summit(image: np.ndarray, z: int, y: int, x: int, axis: int, far: int) -> float:
    """The step to the centroid of the bend along an axis, which an edge does not draw aside."""
    dz, dy, dx = int(axis == 0), int(axis == 1), int(axis == 2)
    before = max(_bend(image, z - dz, y - dy, x - dx, axis, far)[0], 0)
    after = max(_bend(image, z + dz, y + dy, x + dx, axis, far)[0], 0)
    here = max(_bend(image, z, y, x, axis, far)[0], 0)
    return (after - before) / (before + here + after + 2 * FAINTEST)


@compiled
def _curvatures(
    image: np.ndarray, indices: np.ndarray, kernel: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The negative Laplacian and the slope of the smoothed scan, with lengths in wire widths."""
    curvatures, slopes = np.zeros(len(indices)), np.zeros(len(indices))
    taps, found = np.empty((3, 3, MOST_TAPS)), np.empty(10)
    for i in range(len(indices)):
        derivatives_at(image, indices[i], kernel, taps, found)
        for axis in range(3):
            curvatures[i] -= found[4 + axis] * width[axis] ** 2
            slopes[i] += (found[1 + axis] * width[axis]) ** 2
    return curvatures, np.sqrt(slopes)
