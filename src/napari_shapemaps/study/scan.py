"""A study's scan: as it was read, and as the user cropped and ordered it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_shapemaps.study.references import FileReference
from napari_shapemaps.volumes import VolumeSequence

Index = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Scan:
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

    def described(self, references: tuple[FileReference, ...] = ()) -> "LostScan":
        """All that it takes to know this scan again, and to frame it as it is now."""
        whole = self.whole
        return LostScan(
            whole.voxels.shape, whole.affine, self.order, self.crop, references, whole.read_options
        )


@dataclass(frozen=True, eq=False)
class LostScan:
    """A scan that a saved study refers to but could not find. Saving again keeps the reference."""

    shape: tuple[int, ...]
    affine: np.ndarray
    order: tuple[int, ...] | None
    crop: tuple[Index, Index] | None
    references: tuple[FileReference, ...] = ()
    read_options: Mapping[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return f"{self.shape[0]} phases of {' × '.join(map(str, self.shape[:0:-1]))} voxels"

    def matches(self, volumes: VolumeSequence) -> bool:
        same_shape = tuple(volumes.voxels.shape) == self.shape
        return same_shape and np.allclose(volumes.affine, self.affine, atol=1e-2)
