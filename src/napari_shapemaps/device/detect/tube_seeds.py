"""Where a tube might be: balls of blood with something thin and bright all around a girdle.

A tube holds no wall, so its axis is a ridge of the distance to the nearest thin, bright point.
"""

import numpy as np

from napari_shapemaps.ct import SmoothedScan, ThinPoints, values_at
from napari_shapemaps.vectors import harmonics

REACH = 6
"""Cells: the radius of the largest ball that one grid shows."""
BLOOD = (-40.0, 900.0)
"""Hounsfield units between which blood lies, with contrast agent or clotted. Fat and air do not."""
DIRECTIONS = 60
"""In which a ball is probed for a wall."""
GIRDLE = 12
"""Places around a ball's equator, all but one of which must lie near a wall."""
GIRT, OPEN_ENDS = 0.5, 0.2
"""Radii: how near a wall lies all round a tube's ball, and how much further at both of its ends."""


def find_lumens(scan: SmoothedScan | None, thin: ThinPoints, cell: float) -> np.ndarray:
    """Rows of centre (3), axis (3) and a radius of 2 to 6 cells, the best enclosed first."""
    if len(thin) < GIRDLE:
        return np.empty((0, 7))
    low = thin.points.min(0) - 1.5 * cell
    squares = _squared_distances(((thin.points - low) / cell).round().astype(int))
    centres = _ridges(squares)
    radii = np.sqrt(squares[tuple(centres.T)], dtype=float)
    # The largest ball of each neighbourhood stands for the others.
    order = np.argsort(-radii, kind="stable")
    blocks = centres[order] // 2 @ 2048 ** np.arange(3)
    order = order[np.unique(blocks, return_index=True)[1]]
    if scan is not None:
        order = order[_holds_blood(scan, low + cell * centres[order], cell * radii[order])]
    centres, radii = centres[order], radii[order]

    def clearance(directions: np.ndarray) -> np.ndarray:
        """(ball, direction): from the ball's surface to the nearest wall, in radii."""
        cells = (centres[:, None] + radii[:, None, None] * directions).round().astype(int)
        flat = np.ravel_multi_index(np.moveaxis(cells, -1, 0), squares.shape, "clip")
        return np.sqrt(squares.ravel()[flat], dtype=np.float32) / radii[:, None]

    probes = _even_directions(DIRECTIONS)
    openness = clearance(probes) ** 2
    moments = openness @ (probes[:, :, None] * probes[:, None]).reshape(-1, 9)
    frames = np.linalg.eigh(moments.reshape(-1, 3, 3))[1].mT
    girdle = clearance(harmonics(np.arange(GIRDLE) * 2 * np.pi / GIRDLE, 1)[:, 1:] @ frames[:, :2])
    ends = clearance(frames[:, 2:] * [[1], [-1]])
    worst = np.sort(girdle)[:, -2]
    is_tube = (worst < GIRT + 0.5 / (cell * radii)) & (ends.min(1) > girdle.mean(1) + OPEN_ENDS)
    order = np.flatnonzero(is_tube)[np.argsort((girdle.mean(1) - ends.min(1))[is_tube])]
    return np.c_[low + cell * centres, frames[:, 2], cell * radii][order]


def _squared_distances(cells: np.ndarray) -> np.ndarray:
    """The Euclidean distance transform up to `REACH`. In bytes, it is far quicker than SciPy's."""
    squares = np.full(cells.max(0) + 3, (REACH + 1) ** 2, np.uint8)
    squares[tuple(cells.T)] = 0
    for _ in range(3):
        before = squares.copy()
        for step in range(1, REACH + 1):
            farther = before + np.uint8(step**2)
            np.minimum(squares[step:], farther[:-step], out=squares[step:])
            np.minimum(squares[:-step], farther[step:], out=squares[:-step])
        squares = np.ascontiguousarray(np.moveaxis(squares, 0, -1))
    return squares


def _ridges(squares: np.ndarray) -> np.ndarray:
    """The cells that are a summit along two axes or more."""
    inner, summits = squares[1:-1, 1:-1, 1:-1], np.uint8(0)
    for axis in range(3):
        before, after = (
            squares[tuple(side if each == axis else slice(1, -1) for each in range(3))]
            for side in (slice(None, -2), slice(2, None))
        )
        summits = summits + (inner >= np.maximum(before, after))
    return np.argwhere((summits >= 2) & (inner >= 2) & (inner <= REACH**2)) + 1


def _holds_blood(scan: SmoothedScan, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    points = centres[:, None] + 0.45 * radii[:, None, None] * _even_directions(8)
    values = np.sort(values_at(scan.image, scan.region.to_index(points)))
    # One sample may lie in a streak or in a bubble of gas.
    return (values[:, 1] > BLOOD[0]) & (values[:, -2] < BLOOD[1])


def _even_directions(count: int) -> np.ndarray:
    """The Fibonacci lattice on the unit sphere."""
    heights = (2 * np.arange(count) + 1) / count - 1
    around = harmonics(np.arange(count) * np.pi * (3 - np.sqrt(5)), 1)[:, 1:]
    return np.c_[around * np.sqrt(1 - heights**2)[:, None], heights]
