"""Voxels that say which structure they belong to, with each structure's name and colour."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.errors import InputError
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import counted


class Label(NamedTuple):
    """What one value of a label volume stands for."""

    name: str
    colour: str
    """Such as "#e69f00"."""


LabelLegend = Mapping[int, Label]
"""By voxel value. The background, 0, has no entry."""


@dataclass(frozen=True, eq=False)
class LabelVolume:
    """A label map or segmentation, for one phase or for each."""

    volumes: VolumeSequence
    """Whole numbers, with 0 for the background."""
    legend: LabelLegend = field(default_factory=dict)
    """The name and colour of each value."""

    def __post_init__(self) -> None:
        if self.volumes.voxels.dtype.kind not in "biu":
            raise InputError(f"Labels are whole numbers, not {self.volumes.voxels.dtype}.")
        legend = {int(key): Label(_one_line(name), rgb) for key, (name, rgb) in self.legend.items()}
        for name, colour in legend.values():
            if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
                raise InputError(f"The colour of {name} should be like #e69f00, not {colour!r}.")
        object.__setattr__(self, "legend", legend)

    def at(self, points: ArrayLike, phase: int = 0) -> np.ndarray:
        """The label under each point.

        Parameters
        ----------
        points
            (..., x y [z]) in the units of the grid.
        phase
            Counted from 0. Labels of a single phase answer for every phase.

        Returns
        -------
        numpy.ndarray
            (...), with 0 for points that are missing or off the grid.
        """
        volume = self.volumes.volume(phase if self.volumes.n_phases > 1 else 0)
        indices = np.floor(self.volumes.to_index(np.asarray(points)) + 0.5)[..., ::-1]
        inside = ((indices >= 0) & (indices < volume.shape)).all(axis=-1)
        values = np.zeros(inside.shape, int)
        values[inside] = volume[tuple(indices[inside].astype(int).T)]
        return values

    def of_phase(self, phase: int) -> Self:
        """The labels of one phase, counted from 0."""
        return replace(self, volumes=self.volumes.reordered([phase]))

    def on_grid_of(self, scan: VolumeSequence) -> Self:
        """The labels where they lie in the patient, with one value for each voxel of a scan.

        Parameters
        ----------
        scan
            Any grid. Each of its voxels takes the label at its centre. Where either has no voxel
            size, as a bare array has none, the two must be of one shape and are laid on each other.

        Returns
        -------
        LabelVolume
            One phase as a new NumPy array, or the scan's phases as a Dask array.

        Raises
        ------
        InputError
            If the labels have another number of phases, or miss the scan altogether.
        """
        own, shape = self.volumes, scan.voxels.shape[1:]
        if own.n_phases not in (1, scan.n_phases):
            raise InputError(
                f"The labels have {own.n_phases} phases and the scan has "
                f"{counted(scan.n_phases, 'phase')}. Use labels of one phase, or of each."
            )
        resample = partial(_resampled, to_labels=self._index_map(scan), shape=shape)
        if own.n_phases == 1:
            voxels = resample(own.volume(0)[None])
            return replace(self, volumes=replace(own, voxels=voxels, **_grid(scan)))
        import dask.array as da

        whole = da.asarray(own.voxels, name=f"labels-{uuid4().hex}").rechunk((1, -1, -1, -1))
        voxels = whole.map_blocks(
            resample, chunks=(1, *shape), meta=np.empty((0,) * 4, whole.dtype)
        )
        return replace(self, volumes=replace(own, voxels=voxels, phases=scan.phases, **_grid(scan)))

    def _index_map(self, scan: VolumeSequence) -> np.ndarray:
        """4x4, from the scan's voxel indices (z, y, x) to the labels'."""
        own = self.volumes
        if own.units != scan.units and own.voxels.shape[1:] == scan.voxels.shape[1:]:
            return np.eye(4)
        flip = [2, 1, 0, 3]
        to_labels = np.linalg.solve(own.affine, scan.affine)[np.ix_(flip, flip)]
        start, stop = _covered_box(to_labels, own.voxels.shape[1:], scan.voxels.shape[1:])
        if (stop <= start).any():
            raise InputError(
                "The labels lie outside the scan. Check that they were drawn on this scan, or on "
                "one that was registered to it."
            )
        return to_labels


def _one_line(name: str) -> str:
    """File headers hold no line breaks or control characters."""
    return re.sub(r"[\s\0-\x1f]+", " ", name).strip()


def _grid(scan: VolumeSequence) -> dict:
    return {"affine": scan.affine, "units": scan.units, "paths": ()}


def _covered_box(
    to_labels: np.ndarray, label_shape: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The first and past-the-last voxel of the scan that the labels' grid may reach."""
    corners = box_corners(0, label_shape) - 0.5
    reached = np.linalg.solve(to_labels[:3, :3], (corners - to_labels[:3, 3]).T)
    ends = np.floor(reached.min(axis=1)), np.ceil(reached.max(axis=1)) + 1
    start, stop = np.clip(ends, 0, shape).astype(int)
    return start, stop


def _resampled(phase: np.ndarray, to_labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(1, z, y, x) labels on the other grid. Only the box that holds any is worked on."""
    from scipy import ndimage

    result = np.zeros((1, *shape), phase.dtype)
    planes = phase[0].any(axis=0)
    used = [np.flatnonzero(each) for each in (phase[0].any((1, 2)), planes.any(1), planes.any(0))]
    if not used[0].size:
        return result
    labels = phase[0][tuple(slice(each[0], each[-1] + 1) for each in used)]
    to_labels = to_labels.copy()
    to_labels[:3, 3] -= [each[0] for each in used]
    start, stop = _covered_box(to_labels, labels.shape, shape)
    box = result[0][tuple(map(slice, start, stop))]
    matrix, offset = to_labels[:3, :3], to_labels[:3] @ [*start, 1]
    if np.abs(matrix - np.diag(np.diag(matrix))).max() * max(shape) > 1e-2:
        box[:] = ndimage.affine_transform(
            labels, matrix, offset, box.shape, None, 0, "grid-constant"
        )
        return result
    labels = np.pad(labels, 1)  # parallel axes are picked one at a time, some ten times faster
    for axis, size in enumerate(box.shape):
        nearest = np.floor(matrix[axis, axis] * np.arange(size) + offset[axis] + 1.5)
        labels = labels.take(nearest.astype(int), axis, mode="clip")
    box[:] = labels
    return result
