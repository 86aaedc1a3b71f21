"""Finding the spine's line: the densest column of thin, bright shell that runs through the scan.

Contrast agent fills vessels and chambers evenly, so it makes no shell. Neither the discs nor the
spinal canal need to show.
"""

import numpy as np
from scipy import ndimage

from napari_shapemaps.compiling import compiled
from napari_shapemaps.vectors import arc_lengths, box_corners, interpolated
from napari_shapemaps.visits.bone_scan import BoneScan, joined
from napari_shapemaps.visits.spine import STATION, Spine

SHELL_VOXEL = 2.6
"""Millimetres up to which voxels are joined, so that noise does not pass for shell."""
SHELL_REACH = 3.5
"""Millimetres to either side at which a shell has ended, also in thick slices."""
FAINT_SHELL, FULL_SHELL = 30.0, 130.0
"""Hounsfield units above both sides from which a voxel counts as shell, and counts in full."""
CELL = np.array([4.0, 4.0, 8.0])
"""Millimetres along x, y and z of the cells in which shell is counted."""
COLUMN_BLUR = np.array([12.0, 12.0, 9.0])
"""Millimetres that join a vertebra's body and arch, and leave a rib or the sternum faint."""
STEEPEST = 3
"""Cells to the side that the spine may move from one layer to the next, which is 56°."""
SIDESTEP = 0.04
"""What a step of one cell to the side costs, as a share of the usual layer's densest shell."""
SPARSEST = 0.03
"""The share of a column that is shell, below which it is no spine. Spines have 0.06 to 0.25."""
FADED = 0.3
"""The share of its usual density at which the column ends, as it does below the sacrum."""
FEWEST_LAYERS = 3
"""Of cells: the height of one vertebra."""
STIFFNESS = 16.0
"""Millimetres over which the line is smoothed: about half a vertebra."""


def find_spine(bone: BoneScan) -> Spine | None:
    """None if the scan shows no column of bone."""
    corner, density = _shell_density(bone)
    densest = _densest_column(bone, corner, density)
    if densest is None or densest.is_sure or densest.is_behind:
        return densest
    # Where the field of view cuts through the vertebrae, the sternum or the heart may be denser.
    in_front = corner[1] + CELL[1] * np.arange(density.shape[1]) < bone.device.points[:, 1].mean()
    density[:, in_front] = 0
    return _densest_column(bone, corner, density) or densest


def _densest_column(bone: BoneScan, corner: np.ndarray, density: np.ndarray) -> Spine | None:
    cells = _densest_path(density)
    along = density[*cells.T]
    # Where the spine ends or leaves the scan, the path crosses soft tissue to some other bone.
    runs = ndimage.label(along > max(SPARSEST, FADED * np.quantile(along, 0.8)))[0]
    heaviest = (runs > 0) & (runs == np.bincount(runs, along * (runs > 0)).argmax())
    if heaviest.sum() < FEWEST_LAYERS:
        return None
    return Spine(bone, _smoothed(corner + CELL * cells[heaviest]))


def _shell_density(bone: BoneScan) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the first cell, and the share of shell around each (x, y, z)."""
    grid = joined(bone.grid, SHELL_VOXEL)
    shells = _shells(grid.volume(0), np.rint(SHELL_REACH / grid.spacing).clip(1).astype(int))
    points = grid.to_world(np.argwhere(shells)[:, ::-1])
    shares = shells[shells > 0] * bone.shows(points) * grid.spacing.prod() / CELL.prod()
    corners = grid.to_world(box_corners(0, np.subtract(grid.grid_size, 1)))
    low, size = corners.min(0), np.ceil(np.ptp(corners, axis=0) / CELL).astype(int).clip(1)
    counts = np.histogramdd(points, size, np.c_[low, low + size * CELL], weights=shares)[0]
    modes = "constant", "constant", "reflect"
    return low + CELL / 2, ndimage.gaussian_filter(counts, COLUMN_BLUR / CELL, mode=modes)


@compiled
def _shells(image: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """From 0 to 1: how far each voxel is brighter than both its sides, along any one axis."""
    shells = np.zeros(image.shape, np.float32)
    depth, height, width = image.shape
    a, b, c = reach
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                sides = min(
                    max(image[max(z - c, 0), y, x], image[min(z + c, depth - 1), y, x]),
                    max(image[z, max(y - b, 0), x], image[z, min(y + b, height - 1), x]),
                    max(image[z, y, max(x - a, 0)], image[z, y, min(x + a, width - 1)]),
                )
                rise = (image[z, y, x] - sides - FAINT_SHELL) / (FULL_SHELL - FAINT_SHELL)
                shells[z, y, x] = min(max(rise, 0), 1)
    return shells


def _densest_path(density: np.ndarray) -> np.ndarray:
    """(layer, 3): a cell of each layer along z, by dynamic programming."""
    width = 2 * STEEPEST + 1
    steps = np.argwhere(np.ones((width, width))) - STEEPEST
    costs = SIDESTEP * np.median(density.max((0, 1))) * np.square(steps).sum(1)
    totals = [density[..., 0]]
    for layer in np.moveaxis(density, 2, 0)[1:]:
        best = ndimage.grey_dilation(
            totals[-1], structure=-costs.reshape(width, -1), mode="nearest"
        )
        totals.append(layer + best)
    path = [np.argwhere(totals[-1] == totals[-1].max())[0]]
    for total in totals[-2::-1]:
        before = (path[-1] + steps).clip(0, np.subtract(total.shape, 1))
        path.append(before[(total[*before.T] - costs).argmax()])
    return np.c_[path[::-1], np.arange(len(path))]


def _smoothed(points: np.ndarray) -> np.ndarray:
    """By local linear regression, which keeps the slope at the ends and carries on past them."""
    heights = np.arange(points[0, 2] - 2 * CELL[2], points[-1, 2] + 2 * CELL[2])
    weights = np.exp(-(((heights[:, None] - points[:, 2]) / STIFFNESS) ** 2) / 2)
    weights /= weights.sum(1, keepdims=True)
    means = weights @ points
    levers = points[:, 2] - means[:, 2:]
    slopes = (weights * levers) @ points / (weights * levers**2).sum(1, keepdims=True)
    line = means + slopes * (heights[:, None] - means[:, 2:])
    lengths = arc_lengths(line)
    return interpolated(np.arange(0, lengths[-1], STATION), lengths, line)
