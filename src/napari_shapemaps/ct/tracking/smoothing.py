"""Separable filters in one pass over a volume, several times faster than SciPy's three."""

from collections.abc import Iterable

import numpy as np

from napari_shapemaps.compiling import compiled


def blurred(image: np.ndarray, widths: Iterable[float], radii: Iterable[int]) -> np.ndarray:
    """By a Gaussian, with a standard deviation and a reach in voxels for each axis."""
    offsets = (np.arange(-radius, radius + 1) for radius in radii)
    kernels = [np.exp(-0.5 * (at / width) ** 2) for at, width in zip(offsets, widths, strict=True)]
    return smoothed(image, kernels)


def box_mean(image: np.ndarray, radii: Iterable[int]) -> np.ndarray:
    return smoothed(image, [np.ones(2 * radius + 1) for radius in radii])


def smoothed(image: np.ndarray, kernels: Iterable[np.ndarray]) -> np.ndarray:
    """The weighted mean around each voxel, with the edge voxels repeated outwards."""
    weights = ((kernel / kernel.sum()).astype(np.float32) for kernel in kernels)
    return _smoothed(image, np.zeros(image.shape, np.float32), *weights)


@compiled(fastmath=True)
def _smoothed(
    image: np.ndarray, result: np.ndarray, deep: np.ndarray, high: np.ndarray, wide: np.ndarray
) -> np.ndarray:
    depth, height, width = image.shape
    reach = len(wide) // 2
    plane = np.empty((height, width), np.float32)
    row = np.empty(width + 2 * reach, np.float32)
    for z in range(depth):
        plane[:] = 0
        for y in range(height):
            for tap in range(len(deep)):
                _add(
                    plane[y], image[min(max(z + tap - len(deep) // 2, 0), depth - 1), y], deep[tap]
                )
        for y in range(height):
            row[:] = 0
            for tap in range(len(high)):
                source = plane[min(max(y + tap - len(high) // 2, 0), height - 1)]
                _add(row[reach : reach + width], source, high[tap])
            row[:reach], row[reach + width :] = row[reach], row[reach + width - 1]
            for tap in range(len(wide)):
                _add(result[z, y], row[tap:], wide[tap])
    return result


@compiled(fastmath=True, inline="always")
def _add(target: np.ndarray, source: np.ndarray, weight: np.float32) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]
