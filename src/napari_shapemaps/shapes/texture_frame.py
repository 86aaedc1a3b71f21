"""The pixel grid over the mean shape, in which textures are compared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay, QhullError

from napari_shapemaps.errors import InputError
from napari_shapemaps.shapes.example_images import Picture
from napari_shapemaps.shapes.mirrors import fit_either_hand
from napari_shapemaps.shapes.shape_model import ShapeModel
from napari_shapemaps.shapes.warping import rasterise, sample, simplex_maps
from napari_shapemaps.vectors import unit

TextureRegion = Literal["auto", "hull", "outline"]

MAX_TAPS = 4
"""Samples along each axis of one pixel, where a picture is shrunk."""
FEWEST_IN_OUTLINE = 12
"""Fewer scattered landmarks often form a polygon by chance."""
ROOM = 4
"""Standard deviations of the landmarks that the grid leaves free, to draw other shapes."""


@dataclass(frozen=True, eq=False)
class TextureFrame:
    """A mesh over the mean shape, and a grid of square pixels along the data's axes."""

    mean: np.ndarray
    """(landmark, d)"""
    rim: np.ndarray
    """The landmarks that each carry an extra vertex, which widens the mesh by a margin."""
    rim_offsets: np.ndarray
    """(rim, d), from those landmarks to their vertices."""
    simplices: np.ndarray
    """(triangle or tetrahedron, d + 1) indices of vertices."""
    origin: np.ndarray
    """The position x, y[, z] of the first pixel."""
    spacing: float
    shape: tuple[int, ...]
    """(z, y, x), with one slice in 2D."""

    @cached_property
    def owners(self) -> np.ndarray:
        """(z, y, x): the simplex of the mean shape that covers each pixel, or -1."""
        return rasterise(self._on_grid(self.mean), self.simplices, self.shape)

    @cached_property
    def n_pixels(self) -> int:
        return int(np.count_nonzero(self.owners >= 0))

    @cached_property
    def _nearest(self) -> np.ndarray:
        """(z, y, x): the nearest pixel of a texture, so that interpolation meets no edge."""
        outside = self.owners < 0
        nearest = ndimage.distance_transform_edt(
            outside, return_distances=False, return_indices=True
        )
        return (np.cumsum(~outside, dtype=np.int32) - 1).reshape(self.shape)[tuple(nearest)]

    def vertices(self, shape: np.ndarray) -> np.ndarray:
        if len(self.rim) == 0:
            return shape
        offsets = self.rim_offsets @ fit_either_hand(self.mean, shape).linear
        return np.concatenate([shape, shape[self.rim] + offsets])

    def _on_grid(self, shape: np.ndarray) -> np.ndarray:
        return (self.vertices(shape) - self.origin) / self.spacing

    def texture(self, picture: Picture, shape: np.ndarray) -> np.ndarray:
        """(pixel, channel): the picture warped from where it shows `shape` to the mean shape."""
        grid, indices = self._on_grid(self.mean), picture.indices(self.vertices(shape))
        start, stop = _box(indices, picture.pixels.shape[2::-1])
        pixels = picture.pixels[start[2] : stop[2], start[1] : stop[1], start[0] : stop[0]]
        maps = simplex_maps(grid, indices - start[: grid.shape[1]], self.simplices)
        shrink = np.sqrt(indices.var(0).sum() / grid.var(0).sum())
        return sample(pixels, maps, self.owners, int(np.clip(shrink + 0.25, 1, MAX_TAPS)))

    def draw(self, texture: np.ndarray, shape: np.ndarray | None = None) -> np.ndarray:
        """A texture on the grid, in the mean shape or warped to `shape`, with NaN around it.

        The image is ([z, ]y, x), with a last axis for colour if the texture has three channels.
        """
        texture = texture.reshape(self.n_pixels, -1).astype(np.float32)
        owners = self.owners
        if shape is not None:
            moved = self._on_grid(shape)
            owners = rasterise(moved, self.simplices, self.shape)
            maps = simplex_maps(moved, self._on_grid(self.mean), self.simplices)
            texture = sample(texture.take(self._nearest, axis=0), maps, owners)
        image = np.full((*self.shape, texture.shape[1]), np.nan, dtype=np.float32)
        image[owners >= 0] = texture
        image = image[0] if self.mean.shape[1] == 2 else image
        return image[..., 0] if texture.shape[1] == 1 else image


def texture_frame(
    model: ShapeModel,
    spacing: float,
    max_pixels: int,
    region: TextureRegion = "auto",
    margin: float = 0.0,
) -> TextureFrame:
    """A frame with pixels of `spacing`, or larger ones where `max_pixels` would not suffice."""
    mean, dims = model.mean, model.landmarks.n_dims
    try:
        rim, offsets = _rim(mean, margin)
        vertices = np.concatenate([mean, mean[rim] + offsets])
        simplices = Delaunay(vertices).simplices
    except QhullError as error:
        raise InputError(
            f"The landmarks lie on one {'line' if dims == 2 else 'plane'}, so they enclose no "
            "texture. Add landmarks around the object."
        ) from error
    if _keeps_to_outline(mean, region, margin):
        from skimage.measure import points_in_poly

        simplices = simplices[points_in_poly(vertices[simplices].mean(1), mean)]
    edges = vertices[simplices[:, 1:]] - vertices[simplices[:, :1]]
    volume = np.abs(np.linalg.det(edges)).sum() / (2 if dims == 2 else 6)
    reach = ROOM * np.sqrt(model.landmark_covariances.diagonal(axis1=1, axis2=2)) + margin
    origin = (mean - reach).min(0)
    extent = (mean + reach).max(0) - origin
    # A thin object that lies askew fills little of its grid, which must stay affordable too.
    volume = max(volume, np.prod(extent) / 16)
    spacing = max(spacing, float(volume / max_pixels) ** (1 / dims))
    counts = np.ceil(extent / spacing).astype(int) + 1
    shape = (1, *map(int, counts[::-1]))[-3:]
    frame = TextureFrame(mean, rim, offsets, simplices, origin, spacing, shape)
    if frame.n_pixels < 4:
        raise InputError(
            "The landmarks enclose fewer than 4 pixels. Are they in the image's own units?"
        )
    return frame


def _rim(mean: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The hull's corners, and steps of length `margin` outwards from them."""
    if margin == 0:
        return np.zeros(0, dtype=int), mean[:0]
    hull = ConvexHull(mean)
    normals = np.zeros_like(mean)
    np.add.at(normals, hull.simplices, hull.equations[:, None, :-1])
    return hull.vertices, margin * unit(normals[hull.vertices])


def _keeps_to_outline(mean: np.ndarray, region: TextureRegion, margin: float) -> bool:
    if region not in ("auto", "hull", "outline"):
        raise InputError(f"The region must be 'auto', 'hull' or 'outline', not {region!r}.")
    if region == "hull":
        return False
    possible = mean.shape[1] == 2 and margin == 0 and is_outline(mean)
    if region == "outline" and not possible:
        raise InputError(
            "An outline needs 2D landmarks that run once around the object, and no margin."
        )
    return possible and (region == "outline" or len(mean) >= FEWEST_IN_OUTLINE)


def is_outline(points: np.ndarray) -> bool:
    """Whether the closed path through some points never crosses itself.

    Parameters
    ----------
    points
        (n, 2), in order.

    Returns
    -------
    bool
    """
    starts = points[:, 0] + 1j * points[:, 1]
    stops = np.roll(starts, -1)

    def parts(start: np.ndarray, stop: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        across = np.conj(stop - start)
        return (across * (a - start)).imag * (across * (b - start)).imag < -1e-9 * abs(across) ** 4

    return not any(
        (parts(start, stop, starts, stops) & parts(starts, stops, start, stop)).any()
        for start, stop in zip(starts, stops, strict=True)
    )


def _box(indices: np.ndarray, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The part x, y, z of an image that a mesh needs. It is never empty."""
    indices = np.pad(indices, ((0, 0), (0, 3 - indices.shape[1])))
    start = np.clip(np.floor(indices.min(0)) - MAX_TAPS, 0, np.subtract(size, 1)).astype(int)
    return start, np.clip(np.ceil(indices.max(0)) + MAX_TAPS + 1, start + 1, size).astype(int)
