"""A study's scan: as it was read, and as the user cropped and ordered it."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.study.references import FileReference
from napari_shapemaps.volumes import SET_BY_USER, Index, VolumeSequence

CHECKED_VOXELS = 8_000_000
"""Of a larger scan, only so many go into the checksums, so that opening a study stays quick."""

_checksums: WeakKeyDictionary[VolumeSequence, tuple[int, ...]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Scan:
    """A study's scan as it was read, with the user's crop and order of phases."""

    whole: VolumeSequence
    order: tuple[int, ...] | None = None
    """Phases of `whole`, where the user corrected their order."""
    crop: tuple[Index, Index] | None = None
    """First and past-the-last voxel (x, y, z) of `whole`."""

    @cached_property
    def volumes(self) -> VolumeSequence:
        volumes = self.whole if self.order is None else self.whole.reordered(self.order)
        return volumes if self.crop is None else volumes.cropped(*self.crop)

    @property
    def phase_order(self) -> tuple[int, ...]:
        return self.order or tuple(range(self.whole.n_phases))

    def matches(self, volumes: VolumeSequence) -> bool:
        """Whether `volumes` is this scan, perhaps read from another file."""
        return volumes is self.whole or self.described().matches(volumes)

    def described(self, references: tuple[FileReference, ...] = ()) -> "ScanDescription":
        """All that it takes to know this scan again, and to frame it as it is now."""
        whole = self.whole
        try:
            checksums = phase_checksums(whole)
        except (InputError, OSError):
            checksums = ()  # its files have gone, which must not stop the study from being saved
        return ScanDescription(
            whole.voxels.shape,
            whole.affine,
            self.order,
            self.crop,
            references,
            whole.read_options,
            checksums,
            whole.units,
            whole.phase_source == SET_BY_USER,
            whole.orientation_assumed,
        )


@dataclass(frozen=True, eq=False)
class ScanDescription:
    """All that a saved study keeps of its scan. It stands in for one that was not found."""

    shape: tuple[int, ...]
    affine: np.ndarray
    order: tuple[int, ...] | None
    crop: tuple[Index, Index] | None
    references: tuple[FileReference, ...] = ()
    read_options: Mapping[str, str] = field(default_factory=dict)
    checksums: tuple[int, ...] = ()
    """Of each phase's voxels. Format 1 has none."""
    units: str = "mm"
    was_reordered: bool = False
    """Whether its phases were chosen or ordered between reading and making the study."""
    orientation_assumed: bool = False
    problem: str = "The study's scan was not found, so it is left out."

    @property
    def summary(self) -> str:
        return f"{self.shape[0]} phases of {' × '.join(map(str, self.shape[:0:-1]))} voxels"

    @property
    def phase_order(self) -> tuple[int, ...]:
        return self.order or tuple(range(self.shape[0]))

    def has_grid_of(self, volumes: VolumeSequence) -> bool:
        same_shape = tuple(volumes.voxels.shape) == self.shape
        return same_shape and np.allclose(volumes.affine, self.affine, atol=1e-2)

    def matches(self, volumes: VolumeSequence) -> bool:
        """Whether `volumes` has this scan's grid and voxels."""
        return self.has_grid_of(volumes) and (
            not self.checksums or self.checksums == phase_checksums(volumes)
        )

    def found_in(self, volumes: VolumeSequence) -> VolumeSequence | None:
        """This scan, if `volumes` is it or it was cropped or reordered from that after reading."""
        if self.matches(volumes):
            return volumes
        start = np.round(volumes.to_index(self.affine[:3, 3])).astype(int)
        stop = start + self.shape[:0:-1]
        if not self.checksums or (start < 0).any() or (stop > volumes.grid_size).any():
            return None
        box = volumes.cropped(start.tolist(), stop.tolist())
        phases = {checksum: phase for phase, checksum in enumerate(_checksums_of(box, self.shape))}
        order = [phases[checksum] for checksum in self.checksums if checksum in phases]
        if len(set(order)) < len(self.checksums):
            return None
        found = box.reordered(order) if self.was_reordered else box
        return found if self.matches(found) else None

    def check_voxels(self, volumes: VolumeSequence, *, any_order: bool = False) -> None:
        """Refuse a scan that only looks like this one: the same grid with other voxels."""
        if self.matches(volumes) or not self.has_grid_of(volumes):
            return
        if sorted(self.checksums) != sorted(phase_checksums(volumes)):
            raise InputError(
                "This scan has the grid of the study's scan but other voxels, so the results are "
                "not of it. Name the study's own scan, or export the landmarks and open those."
            )
        if not any_order:
            raise InputError(
                "This is the study's scan with its phases in another order. Give the phase order."
            )


def phase_checksums(volumes: VolumeSequence) -> tuple[int, ...]:
    """Tell one scan from another, whatever type and format its values are stored in.

    Parameters
    ----------
    volumes
        Of a large one, only evenly spread slices are read.

    Returns
    -------
    tuple of int
        A checksum for each phase.
    """
    if volumes not in _checksums:
        _checksums[volumes] = _checksums_of(volumes, volumes.voxels.shape)
    return _checksums[volumes]


def _checksums_of(volumes: VolumeSequence, shape: tuple[int, ...]) -> tuple[int, ...]:
    """From the slices that are checked in a scan of this shape."""
    phases, depth, *plane = shape
    count = np.clip(CHECKED_VOXELS // (phases * math.prod(plane)), 1, depth)
    step = -(-depth // int(count))
    return tuple(
        zlib.crc32(np.ascontiguousarray(volumes.voxels[phase, step // 2 :: step], "<f4").data)
        for phase in range(volumes.n_phases)
    )
