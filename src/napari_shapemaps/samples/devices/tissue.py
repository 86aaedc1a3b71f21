"""Drawing tissue into voxels, with edges as soft as the scanner's blur."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.compiling import compiled
from napari_shapemaps.samples.devices.anatomy import AIR, MARROW, Solid
from napari_shapemaps.samples.devices.vessels import STATION_STEP, Sections, Vessel

BLOOD = 42.0
"""Hounsfield units of blood without contrast, and of thrombus."""
FABRIC = 0.3
"""Millimetres from the wire's axis to the blood."""
BLOCK = 4
"""Voxels along the side of the blocks that are tested for being near a vessel."""
TEXTURE_SIZE = 32


class VoxelGrid(NamedTuple):
    """Voxels along the scanner's axes. Each field runs x, y, z."""

    origin: np.ndarray
    spacing: np.ndarray
    size: np.ndarray
    blur: np.ndarray
    """The point spread, as standard deviations in millimetres."""

    def box(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop indices of the voxels between two corners."""
        start, stop = np.ceil((np.array([low, high]) - self.origin) / self.spacing).astype(int)
        return start.clip(0, self.size), stop.clip(0, self.size)


def draw_solids(grid: VoxelGrid, solids: Sequence[Solid], seed: int) -> np.ndarray:
    """Hounsfield units (z, y, x). A solid's texture is its own, whichever way it is turned."""
    rng = np.random.default_rng([seed, 10])
    texture = ndimage.gaussian_filter(rng.normal(size=(TEXTURE_SIZE,) * 3), 0.7, mode="wrap")
    texture /= texture.std()
    volume = np.full(grid.size[::-1], AIR, np.float32)
    for solid, corner in zip(solids, rng.uniform(0, 99, (len(solids), 3)), strict=True):
        half_size = np.array(solid.half_size, float)
        reach = np.linalg.norm(solid.axes * half_size, 2 - solid.is_drum, axis=1) + 3 * grid.blur
        start, stop = grid.box(solid.centre - reach, solid.centre + reach)
        _draw_solid(
            volume, start, stop, (grid.origin - solid.centre) @ solid.axes,
            np.ascontiguousarray(grid.spacing[:, None] * solid.axes), half_size, solid.is_drum,
            np.array([solid.waist, solid.inset, solid.value, *solid.mottle, grid.blur[0]]),
            texture, corner,
        )  # fmt: skip
    thickness = math.sqrt(grid.blur[2] ** 2 - grid.blur[0] ** 2) / grid.spacing[2]
    return ndimage.gaussian_filter1d(volume, thickness, 0) if thickness > 0.25 else volume


@compiled(fastmath=True)
def _covered(depth: float, blur: float) -> float:
    """The share of a voxel that a surface `depth` below it fills: close to a Gaussian edge."""
    t = min(max(0.5 - depth / (5.2 * blur), 0.0), 1.0)
    return t * t * t * (10 + t * (6 * t - 15))


@compiled(fastmath=True)
def _mottle(texture: np.ndarray, x: float, y: float, z: float) -> float:
    i, j, k = math.floor(x), math.floor(y), math.floor(z)
    total = 0.0
    for a in range(2):
        for b in range(2):
            row = texture[(i + a) % TEXTURE_SIZE, (j + b) % TEXTURE_SIZE]
            low, high = row[k % TEXTURE_SIZE], row[(k + 1) % TEXTURE_SIZE]
            total += abs(1 - a - x + i) * abs(1 - b - y + j) * (low + (high - low) * (z - k))
    return total


@compiled(fastmath=True)
def _draw_solid(
    volume: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    origin: np.ndarray,
    steps: np.ndarray,
    half_size: np.ndarray,
    is_drum: bool,
    look: np.ndarray,
    texture: np.ndarray,
    corner: np.ndarray,
) -> None:
    """`origin` is the first voxel in the solid's own frame, and `steps` are a voxel's sides."""
    waist, inset, value, spread, size, blur = look
    a, b, c = 1 / half_size[0], 1 / half_size[1], 0.0 if is_drum else 1 / half_size[2]
    for k in range(start[2], stop[2]):
        for j in range(start[1], stop[1]):
            for i in range(start[0], stop[0]):
                x = origin[0] + i * steps[0, 0] + j * steps[1, 0] + k * steps[2, 0]
                y = origin[1] + i * steps[0, 1] + j * steps[1, 1] + k * steps[2, 1]
                z = origin[2] + i * steps[0, 2] + j * steps[1, 2] + k * steps[2, 2]
                u, v, w = (x * a) ** 2, (y * b) ** 2, (z * c) ** 2
                level = u + v + w + 1e-9
                slope = math.sqrt(u * a * a + v * b * b + w * c * c + 1e-18)
                depth = (level - math.sqrt(level)) / slope
                if is_drum:
                    depth += waist * max(1 - (z / half_size[2]) ** 2, 0.0)
                    depth = max(depth, abs(z) - half_size[2])
                share = _covered(depth + inset, blur)
                if share > 0:
                    here = value
                    if spread > 0:
                        x, y, z = x / size + corner[0], y / size + corner[1], z / size + corner[2]
                        here += spread * _mottle(texture, x, y, z)
                    volume[k, j, i] += share * (here - volume[k, j, i])


class VesselPainter:
    """Draws the wall, the aneurysm and the blood of vessels that move a little."""

    def __init__(
        self, grid: VoxelGrid, vessels: Sequence[Vessel], rest: Sequence[Sections]
    ) -> None:
        self.grid, self.vessels = grid, vessels
        corners = BLOCK * np.indices(-(-grid.size // BLOCK)).reshape(3, -1).T
        middles = grid.origin + grid.spacing * (corners + (BLOCK - 1) / 2)
        slack = np.linalg.norm(grid.spacing) * BLOCK / 2 + 4
        stations = np.full((len(corners), len(vessels)), -1)
        for branch, (vessel, sections) in enumerate(zip(vessels, rest, strict=True)):
            reach = (sections.radii * (1 + vessel.ovality / 2) + vessel.sac + slack)[::8]
            distance, nearest = KDTree(sections.centres[::8]).query(
                middles, distance_upper_bound=reach.max()
            )
            near = distance < np.append(reach, 0)[nearest]
            stations[near, branch] = 8 * nearest[near]
        used = (stations >= 0).any(1)
        self.corners, self.stations = corners[used], stations[used]

    def draw(
        self, volume: np.ndarray, moment: Sequence[Sections], contrast: float, lining: float
    ) -> None:
        table = np.zeros((len(moment), max(len(sections.radii) for sections in moment), 11))
        limits = np.empty((len(moment), 4))
        for branch, (vessel, sections) in enumerate(zip(self.vessels, moment, strict=True)):
            table[branch, : len(vessel.sac)] = np.column_stack([*sections, vessel.sac])
            last = len(vessel.sac) - 1
            limits[branch] = *np.clip(vessel.filled, 0, last * STATION_STEP), last, vessel.ovality
        _draw_vessels(
            volume, self.grid.origin, self.grid.spacing, self.corners, self.stations, table, limits,
            float(contrast), FABRIC + lining, float(self.grid.blur.mean()),
        )  # fmt: skip


@compiled(fastmath=True)
def _depths(
    table: np.ndarray, limits: np.ndarray, station: int, x: float, y: float, z: float
) -> tuple[float, float]:
    """How far a point near `station` lies outside the device, and outside the vessel's wall."""
    first, last, count, ovality = limits[0], limits[1], limits[2], limits[3]
    dx = dy = dz = ahead = 0.0
    for attempt in range(3):
        dx, dy, dz = x - table[station, 0], y - table[station, 1], z - table[station, 2]
        ahead = dx * table[station, 3] + dy * table[station, 4] + dz * table[station, 5]
        if attempt == 2 or abs(ahead) < 1:
            break
        station = int(min(max(station + ahead / STATION_STEP + 0.5, 0), count))
    squared = max(dx * dx + dy * dy + dz * dz - ahead * ahead, 1e-6)
    wide = dx * table[station, 6] + dy * table[station, 7] + dz * table[station, 8]
    depth = math.sqrt(squared) - table[station, 9] * (1 + ovality * (wide * wide / squared - 0.5))
    along = station * STATION_STEP + ahead
    beyond = max(first - along, along - last)
    wall = depth - table[station, 10] + max(beyond, 0.0) ** 2 / 20
    return max(depth, beyond - 2), wall


@compiled(fastmath=True)
def _draw_vessels(
    volume: np.ndarray,
    origin: np.ndarray,
    spacing: np.ndarray,
    corners: np.ndarray,
    stations: np.ndarray,
    table: np.ndarray,
    limits: np.ndarray,
    contrast: float,
    lining: float,
    blur: float,
) -> None:
    for block in range(len(corners)):
        for k in range(corners[block, 2], min(corners[block, 2] + BLOCK, volume.shape[0])):
            for j in range(corners[block, 1], min(corners[block, 1] + BLOCK, volume.shape[1])):
                for i in range(corners[block, 0], min(corners[block, 0] + BLOCK, volume.shape[2])):
                    x, y = origin[0] + i * spacing[0], origin[1] + j * spacing[1]
                    z, lumen, wall = origin[2] + k * spacing[2], 99.0, 99.0
                    for branch in range(len(table)):
                        station = stations[block, branch]
                        if station >= 0:
                            inner, outer = _depths(table[branch], limits[branch], station, x, y, z)
                            lumen, wall = min(lumen, inner), min(wall, outer)
                    value = volume[k, j, i]
                    if value < MARROW:  # an aneurysm gives way to bone
                        value += _covered(wall, blur) * (BLOOD - value)
                    volume[k, j, i] = value + contrast * _covered(lumen + lining, blur)
