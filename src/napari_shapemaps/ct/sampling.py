"""Values between voxels, and the voxels that lie on ridges."""

import numpy as np

from napari_shapemaps.compiling import compiled


@compiled(fastmath=True, forceinline=True)
def _taps(position: float, size: int) -> tuple[tuple, tuple]:
    position = min(max(position, -1.0), float(size))
    low = int(position + 1) - 1
    t = np.float32(position - low)
    s, sixth, half = np.float32(1) - t, np.float32(1 / 6), np.float32(0.5)
    weights = (
        s * s * s * sixth,
        np.float32(2 / 3) - t * t * (np.float32(1) - half * t),
        np.float32(2 / 3) - s * s * (np.float32(1) - half * s),
        t * t * t * sixth,
    )
    last = size - 1
    cells = (
        np.uint64(min(max(low - 1, 0), last)),
        np.uint64(min(max(low, 0), last)),
        np.uint64(min(low + 1, last)),
        np.uint64(min(low + 2, last)),
    )
    return cells, weights


@compiled(fastmath=True, forceinline=True)
def value_at(image: np.ndarray, z: float, y: float, x: float) -> float:
    """The cubic B-spline whose coefficients are the voxels, continued past the edges.

    Leaving out the usual prefilter blurs by half a voxel. That damps noise and aliasing equally
    at every position, so that matches are not drawn to the grid, and it needs no pass over the
    volume.
    """
    slices, wz = _taps(z, image.shape[0])
    rows, wy = _taps(y, image.shape[1])
    (a, b, c, d), wx = _taps(x, image.shape[2])
    total = np.float32(0)
    for i in range(4):
        for j in range(4):
            s, r = slices[i], rows[j]
            total += (wz[i] * wy[j]) * (
                wx[0] * image[s, r, a]
                + wx[1] * image[s, r, b]
                + wx[2] * image[s, r, c]
                + wx[3] * image[s, r, d]
            )
    return float(total)


@compiled(fastmath=True, forceinline=True)
def trilinear_at(image: np.ndarray, z: float, y: float, x: float) -> float:
    """Interpolate linearly, which blurs least, in compiled loops.

    Parameters
    ----------
    image
        (z, y, x), at least two voxels along each axis.
    z, y, x
        Fractional indices. Past the edges, the edge voxels repeat.

    Returns
    -------
    float
    """
    z = min(max(z, 0.0), image.shape[0] - 1.001)
    y = min(max(y, 0.0), image.shape[1] - 1.001)
    x = min(max(x, 0.0), image.shape[2] - 1.001)
    k, j, i, one = np.uint64(z), np.uint64(y), np.uint64(x), np.uint64(1)
    z, y, x = z - k, y - j, x - i
    total = 0.0
    for at, share in ((k, 1 - z), (k + one, z)):
        near = image[at, j, i] * (1 - x) + image[at, j, i + one] * x
        far = image[at, j + one, i] * (1 - x) + image[at, j + one, i + one] * x
        total += share * (near * (1 - y) + far * y)
    return total


@compiled
def _values_at(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    values = np.empty(len(positions), np.float32)
    for i in range(len(positions)):
        values[i] = value_at(image, positions[i, 0], positions[i, 1], positions[i, 2])
    return values


def values_at(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Sample an image between its voxels, through a slight blur.

    Parameters
    ----------
    image
        (z, y, x)
    positions
        (..., 3) in fractional indices. Past the edges, the edge voxels repeat.

    Returns
    -------
    numpy.ndarray
        (...,), of the cubic B-spline whose coefficients are the voxels.
    """
    flat = np.ascontiguousarray(positions, dtype=float).reshape(-1, 3)
    return _values_at(image, flat).reshape(positions.shape[:-1])


def ridge_voxels(image: np.ndarray, floor: float) -> np.ndarray:
    """Indices (n, 3) of the voxels above `floor` that are a maximum along all axes but one."""
    return np.argwhere(_ridges(image, float(floor)))


@compiled
def _ridges(image: np.ndarray, floor: float) -> np.ndarray:
    depth, height, width = image.shape
    ridges = np.zeros(image.shape, np.bool_)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                value = image[z, y, x]
                if value > floor:
                    deep = max(image[max(z - 1, 0), y, x], image[min(z + 1, depth - 1), y, x])
                    high = max(image[z, max(y - 1, 0), x], image[z, min(y + 1, height - 1), x])
                    wide = max(image[z, y, max(x - 1, 0)], image[z, y, min(x + 1, width - 1)])
                    ridges[z, y, x] = (value >= deep) + (value >= high) + (value >= wide) >= 2
    return ridges
