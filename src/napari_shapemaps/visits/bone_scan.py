"""The bone around a device, in forms that do not depend on the grid or on contrast agent."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.ct import Region, values_at
from napari_shapemaps.device import Device
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.visits.change import Examination
from napari_shapemaps.volumes import VolumeSequence

REACH = np.array([100.0, 120.0, 60.0])
"""Millimetres from the device, along x, y and z, within which the spine is looked for."""
COARSEST = 1.65
"""Millimetres. Voxels are joined up to this size, which still shows the shell of a vertebra."""
SOFT_TISSUE, DENSE_BONE = 40, 1200
"""Hounsfield units. Fat, gas and lung shift between visits, and metal would outweigh bone."""
BLUR = 2.5
"""Millimetres. The shell of a bone is thinner than this, and vessels and organs are thicker."""
SCANNER_SPREAD, SAMPLING_SPREAD = 0.45, 0.65
"""Of a voxel: the blur that a scanner leaves, and that joining and interpolating voxels adds."""
CLEARANCE = 5.0
"""Millimetres around the device that hold its blooming, and the calcium in the vessel's wall."""


@dataclass(frozen=True, eq=False)
class BoneScan:
    """A box of one phase, with coarse voxels."""

    grid: VolumeSequence
    device: Device
    resolution: np.ndarray
    """Millimetres of blur, as a standard deviation along each of the grid's axes x, y and z."""

    @classmethod
    def around_device(cls, visit: Examination) -> Self:
        volumes, device = visit.volumes, visit.device
        box = _box(volumes, device.points.min(0) - REACH, device.points.max(0) + REACH)
        factors = np.minimum(COARSEST // volumes.spacing[::-1], box.shape).clip(1).astype(int)
        image = box.stored(device.phase)
        for axis, factor in enumerate(factors):
            layers = np.moveaxis(image, axis, 0)
            layers = layers[: len(layers) // factor * factor]
            total = layers[::factor].astype(np.float32)
            for offset in range(1, factor):
                total += layers[offset::factor]
            image = np.moveaxis(total, 0, axis)
        image = np.fmin(np.fmax(image / np.float32(factors.prod()), SOFT_TISSUE), DENSE_BONE)
        affine = volumes.affine * np.r_[factors[::-1], 1]
        affine[:3, 3] = box.to_world((factors - 1) / 2)
        grid = VolumeSequence(np.ascontiguousarray(image)[None], affine)
        resolution = np.hypot(SCANNER_SPREAD * volumes.spacing, SAMPLING_SPREAD * grid.spacing)
        return cls(grid, device, resolution)

    def near(self, points: np.ndarray, margin: float) -> Self:
        """The part within `margin` of the box that holds `points`, which must touch this one."""
        box = _box(self.grid, points.min(0) - margin, points.max(0) + margin)
        return replace(self, grid=self.grid.cropped([*box.start[::-1]], [*box.stop[::-1]]))

    def no_sharper_than(self, other: Self) -> Self:
        """Blurred to match, so that the same bone looks the same in thin and in thick slices."""
        own, others = (each.grid.affine[:3, :3] / each.grid.spacing for each in (self, other))
        wanted = other.resolution[np.abs(own.T @ others).argmax(1)]
        widths = np.sqrt((wanted**2 - self.resolution**2).clip(0)) / self.grid.spacing
        widths[widths < 0.35] = 0  # a narrower kernel is a single voxel
        voxels = ndimage.gaussian_filter(self.grid.voxels, [0, *widths[::-1]], mode="nearest")
        resolution = np.maximum(self.resolution, wanted)
        return type(self)(replace(self.grid, voxels=voxels), self.device, resolution)

    @cached_property
    def region(self) -> Region:
        return Region.whole(self.grid)

    @cached_property
    def detail(self) -> np.ndarray:
        """What is finer than `BLUR`: the shell of each bone, and the texture inside it."""
        return self.grid.volume(0) - self._blurred(self.grid.volume(0))

    @cached_property
    def outline(self) -> np.ndarray:
        """The shells, blurred so that a fit finds them from some way off."""
        return self._blurred(self.detail.clip(0))

    def _blurred(self, image: np.ndarray) -> np.ndarray:
        widths = BLUR / self.grid.spacing[::-1]
        return ndimage.gaussian_filter(image, widths, mode="nearest", truncate=3)

    def sample(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        return values_at(image, self.region.to_index(points))

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which positions are well inside the box, and away from the device and other metal."""
        room = self.region.room(self.region.to_index(points)) * self.region.voxel_width
        return (room > BLUR) & self.is_clear(points)

    def is_clear(self, points: np.ndarray) -> np.ndarray:
        tree, radii = self._masked
        distances, nearest = tree.query(points, distance_upper_bound=radii.max() + CLEARANCE)
        return distances > np.append(radii, 0)[nearest] + CLEARANCE

    @cached_property
    def _masked(self) -> tuple[KDTree, np.ndarray]:
        """The centres and radii of balls that hold the metal."""
        balls = [np.c_[branch.centreline, branch.radii][::4] for branch in self.device.branches]
        wires = [wire[::4] for metal in self.device.other_metal for wire in metal.wires]
        rows = np.concatenate([*balls, *(np.c_[wire, np.zeros(len(wire))] for wire in wires)])
        return KDTree(rows[:, :3]), rows[:, 3]


def _box(volumes: VolumeSequence, low: np.ndarray, high: np.ndarray) -> Region:
    return Region.whole(volumes).around(box_corners(low, high), 0)
