"""Between the data's x, y, z and the viewer's example, z, y, x. Axes are swapped only here."""

from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from napari_shapemaps.landmarks import EXAMPLE_NOUNS
from napari_shapemaps.units import MILLIMETRES, unit_name
from napari_shapemaps.vectors import moved
from napari_shapemaps.volumes import VolumeSequence

if TYPE_CHECKING:
    from napari_shapemaps.study import Study


@dataclass(frozen=True, eq=False)
class Frame:
    """Where a study's coordinates lie in the viewer's world.

    For a scan along the patient's axes they are the same. napari cannot slice a rotated or
    sheared image, so such a scan is shown on its own grid, and landmarks are carried there.
    """

    matrices: np.ndarray
    """(1 or example, 4, 4), from data x, y, z to displayed x, y, z."""
    n_dims: int = 3
    """Spatial axes in the viewer."""
    point_dims: int = 3
    plane: float = 0.0
    """The z of 2D points, and of a single slice."""
    units: str = "pixel"
    example_axis: str = "phase"
    y_up: bool = False

    @classmethod
    def of_scan(cls, whole: VolumeSequence, point_dims: int = 3) -> Self:
        matrix = _grid_affine(whole) @ np.linalg.inv(whole.affine)
        n_dims = 2 if whole.voxels.shape[1] == 1 else 3
        return cls(matrix[None], n_dims, point_dims, whole.affine[2, 3], _napari_units(whole.units))

    @classmethod
    def of(cls, study: "Study") -> Self:
        landmarks = study.landmarks
        if study.scan is not None:
            return cls.of_scan(study.scan.whole, landmarks.n_dims if landmarks else 3)
        if landmarks is None:
            return cls(np.eye(4)[None])
        dims, axis = landmarks.n_dims, EXAMPLE_NOUNS[landmarks.ordering]
        if any(landmarks.images):
            matrices = np.tile(np.eye(4), (landmarks.n_examples, 1, 1))
            for matrix, image in zip(matrices, landmarks.images, strict=True):
                if image is not None:
                    matrix[np.ix_([0, 1, 3], [0, 1, 3])] = image.to_pixels
            return cls(matrices, dims, dims, example_axis=axis)
        y_up = dims == 2 and landmarks.ordering == "specimens" and landmarks.units != "px"
        units = _napari_units(landmarks.units)
        return cls(np.eye(4)[None], dims, dims, units=units, example_axis=axis, y_up=y_up)

    def same_as(self, other: "Frame") -> bool:
        return all(np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())

    @property
    def orientation(self) -> tuple[str, str, str]:
        """For napari's camera, whose default would show z, y, x as a mirror image."""
        return ("away", "up" if self.y_up else "down", "right")

    def axes(self, *, per_example: bool = True) -> dict[str, Any]:
        """The keywords that every layer needs: one layer without units turns them off for all."""
        labels = (self.example_axis, *"zyx"[-self.n_dims :])
        units = ("dimensionless", *[self.units] * self.n_dims)
        first = 0 if per_example else 1
        return {"axis_labels": labels[first:], "units": units[first:]}

    def to_view(self, points: np.ndarray, examples: Any = 0) -> np.ndarray:
        """Data points (..., x y [z]) of these examples as (..., [z] y x)."""
        if points.shape[-1] == 2:
            points = np.insert(points, 2, self.plane, axis=-1)
        return _moved(points, self._matrices(examples))[..., : self.n_dims][..., ::-1]

    def from_view(self, points: np.ndarray, examples: Any = 0) -> np.ndarray:
        points = np.asarray(points, dtype=float)[..., ::-1]
        if points.shape[-1] == 2:
            points = np.insert(points, 2, self.plane, axis=-1)
        return _moved(points, np.linalg.inv(self._matrices(examples)))[..., : self.point_dims]

    def rows(self, coords: np.ndarray) -> np.ndarray:
        """A Points layer's data for (example, landmark, d), without the missing positions."""
        examples, landmarks = present(coords)
        return np.column_stack([examples, self.to_view(coords[examples, landmarks], examples)])

    def image(self, volumes: VolumeSequence, whole: VolumeSequence) -> tuple[Any, dict[str, Any]]:
        """Data and placement of an image layer for `volumes`, a box out of the grid of `whole`."""
        order, signs = _grid_axes(whole)
        flips = tuple(slice(None, None, int(sign)) for sign in signs[::-1])
        data = volumes.voxels.transpose(0, *(3 - order[::-1]).tolist())[(slice(None), *flips)]
        first = np.zeros(3)
        first[order] = np.where(signs < 0, np.array(data.shape[:0:-1]) - 1, 0)
        placement = {
            "scale": (1, *volumes.spacing[order][: self.n_dims][::-1]),
            "translate": (0, *self.to_view(volumes.to_world(first))),
        }
        return data if self.n_dims == 3 else data[:, 0], placement | self.axes()

    def voxels_from(self, data: np.ndarray, whole: VolumeSequence) -> np.ndarray:
        """One displayed volume back on the scan's own axes: the inverse of `image`."""
        order, signs = _grid_axes(whole)
        data = data if data.ndim == 3 else data[None]
        flips = tuple(slice(None, None, int(sign)) for sign in signs[::-1])
        return data[flips].transpose(np.argsort(2 - order[::-1]))

    def _matrices(self, examples: Any) -> np.ndarray:
        return self.matrices[examples if len(self.matrices) > 1 else 0]


def present(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The example and the landmark of each row of a Points layer."""
    examples, landmarks = np.nonzero(~np.isnan(coords[..., 0]))
    return examples, landmarks


def volumes_from_image(data: Any, to_world: np.ndarray, units: str) -> VolumeSequence:
    """A (phase, [z,] y, x) image with its spatial transform, in napari's order."""
    size = len(to_world) - 1
    affine = np.eye(4)
    affine[:size, :size] = to_world[:size, :size][::-1, ::-1]
    affine[:size, 3] = to_world[:size, size][::-1]
    voxels = data if size == 3 else data[:, None]
    is_bare = np.array_equal(affine, np.diag(np.abs(np.diag(affine))))  # a scale and no more
    return VolumeSequence(voxels, affine, units=units, orientation_assumed=is_bare)


def _napari_units(units: str) -> str:
    return name if (name := unit_name(units)) in MILLIMETRES else "pixel"


def _moved(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    if matrices.ndim == 2:  # several times quicker
        return moved(matrices, points)
    return np.einsum("...ij,...j->...i", matrices[..., :3, :3], points) + matrices[..., :3, 3]


def _grid_axes(volumes: VolumeSequence) -> tuple[np.ndarray, np.ndarray]:
    """For displayed x, y and z: the voxel axis that runs along it, and in which sense."""
    directions = volumes.affine[:3, :3] / volumes.spacing
    orders = np.array(list(permutations(range(3))))
    order = orders[np.abs(directions)[np.arange(3), orders].sum(1).argmax()]
    extent = volumes.spacing * volumes.grid_size
    is_slab = volumes.voxels.shape[1] == 1 or extent[2] < extent[:2].min() / 4
    if is_slab and order[2] != 2:
        # A few sagittal or coronal slices are meant to be seen as they were taken.
        return np.arange(3), np.array([1, 1, np.sign(np.linalg.det(directions))])
    return order, np.sign(directions[np.arange(3), order])


def _grid_affine(volumes: VolumeSequence) -> np.ndarray:
    order, signs = _grid_axes(volumes)
    affine = volumes.affine.copy()
    affine[:3, :3] = 0
    affine[np.arange(3), order] = signs * volumes.spacing[order]
    return affine
