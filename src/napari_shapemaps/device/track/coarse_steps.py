"""Each band's step from one phase to the next, to within a voxel or so.

Rings look alike, so no ring is searched for alone. The whole device moves first, which only the
true step fits from end to end, and each band then stays near its neighbour's step.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct import SmoothedScan

LONGEST_STEP = 10.0
"""Millimetres that the device may move from one phase to the next."""
APART = 2.2
"""Millimetres by which the steps of two neighbouring bands may differ."""
BRIGHTEST = 3071
"""Hounsfield units. On an extended scale, one marker would otherwise outweigh all the wire."""


def coarse_steps(
    scan: SmoothedScan, bands: Sequence[np.ndarray], chains: Sequence[Sequence[int]]
) -> np.ndarray:
    """(band, 3), given each band's points before the step, and their order along each branch."""
    common = _common_step(scan, _some(np.concatenate(bands), 300))
    bands, steps = [_some(points, 70) for points in bands], np.zeros((len(bands), 3))

    def near(band: int, expected: np.ndarray) -> np.ndarray:
        shifts, brightness = _brightness(scan, bands[band] + expected, APART)
        # The next ring may be within reach too, so a farther place must be clearly brighter.
        nearness = np.exp(-0.5 * np.square(shifts / APART).sum(-1))
        preference = (brightness - np.median(brightness)) * nearness
        return expected + shifts.reshape(-1, 3)[preference.argmax()]

    for chain in filter(None, chains):
        first = int(np.argmax([scan.at(bands[band] + common)[0].mean() for band in chain]))
        steps[chain[first]] = near(chain[first], common)
        for run in (chain[first:], chain[first::-1]):
            for before, band in pairwise(run):
                steps[band] = near(band, steps[before])
    return steps


def _some(points: np.ndarray, most: int) -> np.ndarray:
    return points[:: 1 + len(points) // most]


def _common_step(scan: SmoothedScan, points: np.ndarray) -> np.ndarray:
    shifts, brightness = _brightness(scan, points, LONGEST_STEP)
    brightness = brightness - np.median(brightness)
    rivals = brightness == ndimage.maximum_filter(brightness, 3)
    rivals &= brightness >= 0.6 * brightness.max()
    steps = shifts[rivals][np.argsort(-brightness[rivals])[:5]]
    # A step that is one ring off lacks only one ring, which is less than half a voxel's miss costs.
    for _ in range(3):
        values, slopes, hessians = scan.at((steps[:, None] + points).reshape(-1, 3))
        values, slopes, hessians = (
            each.reshape(len(steps), len(points), *each.shape[1:]).mean(1)
            for each in (values, slopes, hessians)
        )
        newton = np.linalg.solve(np.eye(3) - hessians, slopes[..., None])[..., 0]
        steps = steps + newton.clip(-scan.width / 2, scan.width / 2)
    return steps[np.argmax(values * (1 - 0.01 * np.linalg.norm(steps, axis=1)))]


def _brightness(
    scan: SmoothedScan, points: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """A grid of shifts (z, y, x, 3) up to `reach` mm, and the points' brightness after each."""
    spacing = scan.region.volumes.spacing[::-1]
    stride = np.maximum(np.round(scan.width / spacing), 1).astype(np.int64)
    limits = np.ceil(reach / spacing / stride).astype(np.int64)
    cells = np.ascontiguousarray(scan.region.to_index(points).round().astype(np.int64))
    sums = _shifted_sums(scan.image, cells, limits, stride)
    shifts = (np.moveaxis(np.indices(sums.shape), 0, -1) - limits) * stride
    return shifts @ np.linalg.inv(scan.to_voxels).T, sums


@compiled
def _shifted_sums(
    image: np.ndarray, cells: np.ndarray, limits: np.ndarray, stride: np.ndarray
) -> np.ndarray:
    """The sum of the image over `cells`, for each shift of up to `limits` strides."""
    sums = np.zeros((2 * limits[0] + 1, 2 * limits[1] + 1, 2 * limits[2] + 1), np.int64)
    for cell in cells:
        for i in range(sums.shape[0]):
            z = min(max(cell[0] + (i - limits[0]) * stride[0], 0), image.shape[0] - 1)
            for j in range(sums.shape[1]):
                y = min(max(cell[1] + (j - limits[1]) * stride[1], 0), image.shape[1] - 1)
                for k in range(sums.shape[2]):
                    x = min(max(cell[2] + (k - limits[2]) * stride[2], 0), image.shape[2] - 1)
                    sums[i, j, k] += min(image[z, y, x], BRIGHTEST)
    return sums
