"""What makes a voxel wire: it is far brighter than most of a small sphere around it."""

import numpy as np
from numba import njit

from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import value_at, values_at

SPHERE_MM = 2.0
BRIGHT_SHARE = 0.25
"""A wire, even at a bend, fills less of the sphere than this. A sheet of bone fills more."""
FAINTEST = 250.0
"""Hounsfield units by which the faintest wire stands out."""


def sphere(region: Region) -> np.ndarray:
    """Voxel offsets (n, 3) spread over a sphere, or a circle in a single slice."""
    turns = np.arange(16)
    if region.extended.all():
        height = (turns + 0.5) / len(turns)
        angle = turns * np.pi * (3 - np.sqrt(5))
        across = np.sqrt(1 - height**2)
        half = np.c_[height, across * np.sin(angle), across * np.cos(angle)]
    else:
        half = np.zeros((len(turns), 3))
        angle = turns * np.pi / len(turns)
        half[:, np.argsort(~region.extended)[:2]] = np.c_[np.sin(angle), np.cos(angle)]
    radius = max(SPHERE_MM / region.grain, 2.5) if region.extended.all() else 5.0
    return np.concatenate([half, -half]) * np.maximum(min(radius, 8) / region.step, 1.5)


def surroundings(image: np.ndarray, region: Region, voxels: np.ndarray) -> np.ndarray:
    """The brightness that only a thin structure through each of `voxels` rises above."""
    return _sphere_quantile(
        image, np.ascontiguousarray(voxels, dtype=float), sphere(region), 1 - BRIGHT_SHARE
    )


def standing_out(
    image: np.ndarray, region: Region, voxels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's brightness, and by how much that exceeds its surroundings.

    Fat and air count as water, so that vessels in the lung do not look like wire.
    """
    values = values_at(image, voxels)
    return values, values - np.maximum(surroundings(image, region, voxels), 0)


def centred(image: np.ndarray, region: Region, points: np.ndarray) -> np.ndarray:
    """The nearest positions on the axis of the wire, to a fraction of a voxel."""
    floor = surroundings(image, region, points)[:, None]
    offsets = region.ball(27 if region.extended.all() else 9) / 2
    for _ in range(6):
        weights = np.maximum(values_at(image, points[:, None] + offsets) - floor, 1e-6) ** 4.0
        points = points + weights @ offsets / weights.sum(1, keepdims=True)
    return np.clip(points, 0, region.shape - 1)


@njit(cache=True, nogil=True)
def _sphere_quantile(
    image: np.ndarray, centres: np.ndarray, offsets: np.ndarray, share: float
) -> np.ndarray:
    result = np.empty(len(centres))
    brightest = np.empty(len(offsets) - int(share * len(offsets)) + 1)
    for i, (z, y, x) in enumerate(centres):
        brightest[:] = -np.inf
        for dz, dy, dx in offsets:
            value = value_at(image, z + dz, y + dy, x + dx)
            for rank in range(len(brightest)):
                value, brightest[rank] = min(value, brightest[rank]), max(value, brightest[rank])
        result[i] = brightest[-1]
    return result
