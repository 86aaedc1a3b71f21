"""Piecewise affine warps over triangles or tetrahedra. A picture is a volume of one slice."""

import numpy as np

from napari_shapemaps.compiling import compiled


def simplex_maps(source: np.ndarray, target: np.ndarray, simplices: np.ndarray) -> np.ndarray:
    """(simplex, 4, 3): each simplex's map [x y z 1] @ M, from `source` to `target` vertices."""
    corners = np.zeros((len(simplices), 4, 3))
    dims = source.shape[1]
    corners[:, : dims + 1, : target.shape[1]] = target[simplices]
    return barycentric_maps(source, simplices) @ corners


def barycentric_maps(vertices: np.ndarray, simplices: np.ndarray) -> np.ndarray:
    """(simplex, 4, 4): from [x y z 1] to the weight of each corner. NaN for a flat simplex."""
    dims = vertices.shape[1]
    corners = vertices[simplices]
    edges = corners[:, 1:] - corners[:, :1]
    flat = np.abs(np.linalg.det(edges)) <= 1e-10 * np.abs(edges).max((1, 2)) ** dims
    inverse = np.linalg.inv(np.where(flat[:, None, None], np.eye(dims), edges))
    maps = np.zeros((len(simplices), 4, 4))
    maps[:, :dims, 1 : dims + 1] = inverse
    maps[:, 3, 1 : dims + 1] = -(corners[:, :1] @ inverse)[:, 0]
    maps[..., 0] = -maps.sum(-1)
    maps[:, 3, 0] += 1
    maps[flat] = np.nan
    return maps


def rasterise(vertices: np.ndarray, simplices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(z, y, x): the simplex that covers each pixel, or -1. Vertices are indices x, y[, z]."""
    corners = np.pad(vertices, ((0, 0), (0, 3 - vertices.shape[1])))[simplices]
    starts = np.clip(np.ceil(corners.min(1) - 1e-6), 0, shape[::-1]).astype(np.int64)
    stops = np.clip(np.floor(corners.max(1) + 1e-6) + 1, 0, shape[::-1]).astype(np.int64)
    owners = np.full(shape, -1, dtype=np.int32)
    _cover(barycentric_maps(vertices, simplices), starts, stops, owners)
    return owners


def sample(image: np.ndarray, maps: np.ndarray, owners: np.ndarray, taps: int = 1) -> np.ndarray:
    """(pixel, channel): the image (z, y, x, channel) where each covered pixel is mapped to.

    Interpolation is linear, and the image's edge continues outwards. Each value averages `taps`
    samples along each axis, so that shrinking an image does not alias.
    """
    steps = (np.arange(taps) + 0.5) / taps - 0.5
    depths = steps if len(owners) > 1 else [0.0]
    offsets = np.stack(np.meshgrid(steps, steps, depths), axis=-1).reshape(-1, 3)
    values = np.zeros((np.count_nonzero(owners >= 0), image.shape[-1]), dtype=np.float32)
    # Each voxel type costs a compilation, so only bytes keep their own.
    image = np.require(image, np.uint8 if image.dtype == np.uint8 else np.float32, ["C", "W"])
    for offset in offsets:
        _add_samples(image, maps, owners, offset, values)
    return values / np.float32(len(offsets)) if len(offsets) > 1 else values


@compiled
def _cover(maps: np.ndarray, starts: np.ndarray, stops: np.ndarray, owners: np.ndarray) -> None:
    for simplex in range(len(maps)):
        weights = maps[simplex]
        if np.isnan(weights[0, 0]):
            continue
        for z in range(starts[simplex, 2], stops[simplex, 2]):
            for y in range(starts[simplex, 1], stops[simplex, 1]):
                # Along a row each weight is linear, so the inside is one run of pixels.
                first, last = float(starts[simplex, 0]), stops[simplex, 0] - 1.0
                for corner in range(4):
                    slope = weights[0, corner]
                    at_zero = y * weights[1, corner] + z * weights[2, corner] + weights[3, corner]
                    at_zero += 1e-9
                    if slope > 0:
                        first = max(first, -at_zero / slope)
                    elif slope < 0:
                        last = min(last, -at_zero / slope)
                    elif at_zero < 0:
                        last = -1.0
                if first <= last:
                    for x in range(int(np.ceil(first)), int(last) + 1):
                        owners[z, y, x] = simplex


@compiled(inline="always")
def _bracket(position: float, size: int) -> tuple[np.uint64, np.uint64, np.float32]:
    position = min(max(0.0, position), size - 1.0)
    low = int(position)
    return np.uint64(low), np.uint64(min(low + 1, size - 1)), np.float32(position - low)


@compiled(fastmath={"contract"})
def _add_samples(
    image: np.ndarray, maps: np.ndarray, owners: np.ndarray, offset: np.ndarray, values: np.ndarray
) -> None:
    depth, height, width, channels = image.shape
    one = np.float32(1)
    pixel = 0
    for z in range(owners.shape[0]):
        for y in range(owners.shape[1]):
            for x in range(owners.shape[2]):
                s = owners[z, y, x]
                if s < 0:
                    continue
                u, v, w = x + offset[0], y + offset[1], z + offset[2]
                m = maps[s]
                x0, x1, dx = _bracket(u * m[0, 0] + v * m[1, 0] + w * m[2, 0] + m[3, 0], width)
                y0, y1, dy = _bracket(u * m[0, 1] + v * m[1, 1] + w * m[2, 1] + m[3, 1], height)
                z0, z1, dz = _bracket(u * m[0, 2] + v * m[1, 2] + w * m[2, 2] + m[3, 2], depth)
                for layer in range(2 if dz > 0 else 1):
                    k, share = (z1, dz) if layer else (z0, one - dz)
                    for c in range(channels):
                        near = (one - dx) * image[k, y0, x0, c] + dx * image[k, y0, x1, c]
                        far = (one - dx) * image[k, y1, x0, c] + dx * image[k, y1, x1, c]
                        values[pixel, c] += share * (near + dy * (far - near))
                pixel += 1
