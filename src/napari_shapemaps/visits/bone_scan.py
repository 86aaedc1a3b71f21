"""The bone around a device, in forms that do not depend on the grid or on contrast agent."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct import Region, values_at
from napari_shapemaps.device import Device
from napari_shapemaps.vectors import box_corners, moved
from napari_shapemaps.visits.change import Examination
from napari_shapemaps.volumes import VolumeSequence

REACH = np.array([100.0, 140.0, 60.0])
"""Millimetres from the device, along x, y and z, within which the spine is looked for."""
COARSEST = 1.65
"""Millimetres. Voxels are joined up to this size, which still shows the shell of a vertebra."""
SOFT_TISSUE, DENSE_BONE = 40, 1200
"""Hounsfield units. Fat, gas and lung shift between visits, and metal would outweigh bone."""
HEAVY_METAL = 2500
"""Hounsfield units of screws and coils, which no bone reaches in a joined voxel."""
BLUR = 2.5
"""Millimetres. The shell of a bone is thinner than this, and vessels and organs are thicker."""
SCANNER_SPREAD, SAMPLING_SPREAD = 0.45, 0.65
"""Of a voxel: the blur that a scanner leaves, and that joining and interpolating voxels adds."""
CLEARANCE = 5.0
"""Millimetres around the device that hold its blooming, and the calcium in the vessel's wall."""
MASK_CELL = 2.0
"""Millimetres to which the edge of that clearance is kept."""


class MetalMask(NamedTuple):
    """The cells within `CLEARANCE` of metal, on a grid (x, y, z) whose border is clear."""

    corner: np.ndarray
    masked: np.ndarray

    @classmethod
    def around(cls, device: Device, specks: np.ndarray) -> Self:
        """Around the device's tubes, the metal that was found with it, and further points."""
        wires = [wire[::4] for metal in device.other_metal for wire in metal.wires]
        balls = np.concatenate(
            [np.c_[branch.centreline, branch.radii][::4] for branch in device.branches]
            + [np.c_[points, np.zeros(len(points))] for points in (specks, *wires)]
        )
        radii = np.rint((balls[:, 3] + CLEARANCE) / MASK_CELL * 2) / 2
        room = int(radii.max()) + 1
        corner = balls[:, :3].min(0) - MASK_CELL * room
        cells = np.rint((balls[:, :3] - corner) / MASK_CELL).astype(int)
        masked = np.zeros(cells.max(0) + room + 1, bool)
        for radius in np.unique(radii):
            offsets = np.argwhere(np.ones((2 * room + 1,) * 3)) - room
            ball = offsets[np.linalg.norm(offsets, axis=1) <= radius]
            centres = np.unique(cells[radii == radius], axis=0)
            masked[*(centres[:, None] + ball).T] = True
        return cls(corner, masked)


@dataclass(frozen=True, eq=False)
class BoneScan:
    """A box of one phase, with coarse voxels."""

    grid: VolumeSequence
    device: Device
    resolution: np.ndarray
    """Millimetres of blur, as a standard deviation along each of the grid's axes x, y and z."""
    metal: MetalMask

    @classmethod
    def around_device(cls, visit: Examination) -> Self:
        volumes, device = visit.volumes, visit.device
        box = _box(volumes, device.points.min(0) - REACH, device.points.max(0) + REACH)
        volume = VolumeSequence(box.stored(device.phase)[None], volumes.affine.copy())
        volume.affine[:3, 3] = box.to_world(np.zeros(3))
        grid = joined(volume, COARSEST)
        metal = grid.to_world(np.argwhere(grid.voxels[0] > HEAVY_METAL)[:, ::-1])
        np.fmin(np.fmax(grid.voxels, SOFT_TISSUE, out=grid.voxels), DENSE_BONE, out=grid.voxels)
        resolution = np.hypot(SCANNER_SPREAD * volumes.spacing, SAMPLING_SPREAD * grid.spacing)
        return cls(grid, device, resolution, MetalMask.around(device, metal))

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
        return replace(self, grid=replace(self.grid, voxels=voxels), resolution=resolution)

    @cached_property
    def to_index(self) -> np.ndarray:
        """4x4, from millimetres to the indices z, y, x."""
        return np.linalg.inv(self.grid.affine)[[2, 1, 0, 3]]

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
        return values_at(image, moved(self.to_index, points))

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which positions are well inside the box, and away from the device and other metal."""
        edge = BLUR / self.grid.spacing[::-1]
        limits = np.array([edge, np.subtract(self.grid.voxels.shape[1:], 1) - edge])
        flat = np.ascontiguousarray(points).reshape(-1, 3)
        return _shown(flat, self.to_index, limits, *self.metal).reshape(points.shape[:-1])


@compiled
def _shown(
    points: np.ndarray,
    to_index: np.ndarray,
    limits: np.ndarray,
    corner: np.ndarray,
    masked: np.ndarray,
) -> np.ndarray:
    shown, cell = np.ones(len(points), np.bool_), np.zeros(3, np.int64)
    for point in range(len(points)):
        x, y, z = points[point]
        for axis in range(3):
            a, b, c, shift = to_index[axis]
            shown[point] &= limits[0, axis] < a * x + b * y + c * z + shift < limits[1, axis]
            place = (points[point, axis] - corner[axis]) / MASK_CELL + 0.5
            cell[axis] = min(max(int(place), 0), masked.shape[axis] - 1)
        shown[point] &= not masked[cell[0], cell[1], cell[2]]
    return shown


def _box(volumes: VolumeSequence, low: np.ndarray, high: np.ndarray) -> Region:
    return Region.whole(volumes).around(box_corners(low, high), 0)


def joined(scan: VolumeSequence, size: float) -> VolumeSequence:
    """A copy of the first phase, with as many voxels averaged as fit into `size` millimetres."""
    factors = np.minimum(size // scan.spacing, scan.grid_size).clip(1).astype(int)
    image = scan.volume(0)
    for axis, factor in enumerate(factors[::-1]):
        layers = np.moveaxis(image, axis, 0)
        layers = layers[: len(layers) // factor * factor]
        total = layers[::factor].astype(np.float32)
        for offset in range(1, factor):
            total += layers[offset::factor]
        image = np.moveaxis(total, 0, axis)
    affine = scan.affine * np.r_[factors, 1]
    affine[:3, 3] = scan.to_world((factors - 1) / 2)
    return VolumeSequence(np.ascontiguousarray(image / np.float32(factors.prod()))[None], affine)
