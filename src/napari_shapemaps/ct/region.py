"""A box of a scan, and the coordinates that the image code works in.

Inside `ct`, positions are fractional voxel indices (z, y, x) within a region. Lengths are in
voxel widths, about one voxel across in every direction, so that one set of sizes suits any scan.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_shapemaps.ct.crops import read_crop
from napari_shapemaps.errors import InputError
from napari_shapemaps.volumes import VolumeSequence, check_scan

SCANNER_BLUR = 0.6
"""Millimetres. Finer voxels than this show no finer detail, so one width spans more of them."""


@dataclass(frozen=True, eq=False)
class Region:
    """The voxels from index `start` (z, y, x) up to `stop`, in any phase."""

    volumes: VolumeSequence
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def whole(cls, volumes: VolumeSequence) -> Self:
        return cls(volumes, np.zeros(3, int), np.array(volumes.voxels.shape[1:]))

    @property
    def shape(self) -> np.ndarray:
        return self.stop - self.start

    @cached_property
    def extended(self) -> np.ndarray:
        """Which axes are more than one voxel long."""
        return self.shape > 1

    @cached_property
    def voxel_width(self) -> float:
        """In the scan's units."""
        spacing = self.volumes.spacing[::-1]
        voxel = np.exp(np.log(spacing[self.extended] if self.extended.any() else spacing).mean())
        return float(np.clip(SCANNER_BLUR, voxel, 1.5 * voxel))

    @cached_property
    def step(self) -> np.ndarray:
        """The length of a voxel along each axis, in voxel widths."""
        return self.volumes.spacing[::-1] / self.voxel_width

    @property
    def adjacent(self) -> np.ndarray:
        """The offsets of a voxel and all that touch it."""
        return np.argwhere(np.ones(1 + 2 * self.extended)) - self.extended

    def stored(self, phase: int) -> np.ndarray:
        """The voxels as they are in the file. Do not write to them."""
        return read_crop(self.volumes, phase, self.start, self.stop)

    def read(self, phase: int, floor: float | None = None) -> np.ndarray:
        """The voxels as float32, raised to `floor`, with 0 for any that are not numbers."""
        stored = self.stored(phase)
        image = np.array(stored, dtype=np.float32, order="C")
        if stored.dtype.kind == "f":
            image[~np.isfinite(image)] = 0
        return image if floor is None else np.maximum(image, floor, out=image)

    def to_index(self, points: np.ndarray) -> np.ndarray:
        return self.volumes.to_index(points)[..., ::-1] - self.start

    def to_world(self, indices: np.ndarray) -> np.ndarray:
        return self.volumes.to_world((indices + self.start)[..., ::-1])

    def holds(self, indices: np.ndarray) -> np.ndarray:
        """Which positions lie within a voxel of the region. Missing ones do not."""
        return ((indices >= -0.501) & (indices <= self.shape - 0.499)).all(-1)

    def room(self, indices: np.ndarray) -> np.ndarray:
        """Voxel widths from each position to the nearest edge. A slice's faces are not edges."""
        distances = np.minimum(indices, self.shape - 1 - indices) * self.step
        return distances.min(-1, where=self.extended, initial=np.inf)

    def around(self, points: np.ndarray, margin: float) -> Self:
        """The part of this region within `margin` voxel widths of the box that holds `points`."""
        indices = self.to_index(points).reshape(-1, 3) + self.start
        low = np.floor(np.nanmin(indices, 0) - margin / self.step)
        high = np.ceil(np.nanmax(indices, 0) + margin / self.step) + 1
        start, stop = np.clip([low, high], self.start, self.stop).astype(int)
        return type(self)(self.volumes, start, stop)

    def layers(self) -> list[Self]:
        """The region itself, or each of its slices if they are too few or thick to track across."""
        spacing = self.volumes.spacing[::-1]
        axis = int(np.argmax(spacing / self.shape))
        if self.shape[axis] >= 6:
            axis = int(np.argmax(spacing))
            if spacing[axis] < 4 or spacing[axis] < 4 * spacing.min():
                return [self]
        if not self.extended.all():
            return [self]
        across = np.arange(3) == axis
        return [
            type(self)(
                self.volumes, np.where(across, at, self.start), np.where(across, at + 1, self.stop)
            )
            for at in range(self.start[axis], self.stop[axis])
        ]

    def layers_holding(self, points: np.ndarray) -> Iterator[tuple[Self, np.ndarray]]:
        """The `layers` that hold any of `points`, each with the numbers of those it holds."""
        waiting = np.ones(len(points), bool)
        for layer in self.layers():
            own = np.flatnonzero(waiting & layer.holds(layer.to_index(points)))
            if len(own):
                waiting[own] = False
                yield layer, own

    def ball(self, count: int) -> np.ndarray:
        """The offsets of about `count` voxels nearest to one, itself first."""
        reach = np.where(self.extended, 9, 0)
        offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
        distance = np.linalg.norm(offsets * self.step, axis=1).round(6)
        order = np.argsort(distance, kind="stable")
        return offsets[order[distance[order] <= distance[order[:count][-1]]]]


def may_be_ct(volumes: VolumeSequence) -> bool:
    """Tell whether a scan is a CT, or is in millimetres and names no modality.

    Parameters
    ----------
    volumes
        The scan.

    Returns
    -------
    bool
    """
    return volumes.modality == "CT" or (not volumes.modality and volumes.units == "mm")


def check_phase(volumes: VolumeSequence, phase: int) -> None:
    """Raise an `InputError` unless this is a scan that has this phase.

    Parameters
    ----------
    volumes, phase
        The scan, and the index of a phase.
    """
    check_scan(volumes)
    if not isinstance(phase, int | np.integer) or not 0 <= phase < volumes.n_phases:
        raise InputError(f"There is no phase {phase}. Choose one from 0 to {volumes.n_phases - 1}.")
