"""Coordinates along and around a branch of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_shapemaps.device import Branch
from napari_shapemaps.reformat.planes import Plane
from napari_shapemaps.vectors import unit

ANTERIOR, SUPERIOR = np.array([0.0, -1.0, 0.0]), np.array([0.0, 0.0, 1.0])

SMOOTHING = 0.2
"""Of the tangents, in radii. A kink would make neighbouring sections cross inside the wall."""
OVERHANG = 0.4
"""How far the axes run on past each end, in radii, to take in the tips of the end rings."""


@dataclass(frozen=True, eq=False)
class BranchAxes:
    """A centreline with axes that do not twist about it.

    A position is millimetres along the centreline from the branch's start. An angle is radians
    from `fronts` towards `sides`. In a branch that runs to the feet, those are anterior and left.
    """

    branch: Branch
    positions: np.ndarray
    centres: np.ndarray
    tangents: np.ndarray
    fronts: np.ndarray
    sides: np.ndarray
    radii: np.ndarray

    @classmethod
    def of(cls, branch: Branch) -> Self:
        """The axes of a branch, carried straight on a little past its ends."""
        line, radius = branch.centreline, float(np.median(branch.radii))
        step = float(np.linalg.norm(np.diff(line, axis=0), axis=1).mean())
        slopes = np.gradient(line, axis=0)
        tangents = unit(gaussian_filter1d(slopes, SMOOTHING * radius / step, 0, mode="nearest"))
        extra = int(np.ceil(OVERHANG * radius / step))
        stations = np.arange(-extra, len(line) + extra)
        nearest = stations.clip(0, len(line) - 1)
        tangents = tangents[nearest]
        centres = line[nearest] + step * (stations - nearest)[:, None] * tangents
        fronts = _untwisted_fronts(tangents)
        sides = np.cross(fronts, tangents)
        return cls(branch, step * stations, centres, tangents, fronts, sides, branch.radii[nearest])

    @property
    def length(self) -> float:
        """Of the branch itself, without the overhang."""
        return float(self.positions[-1] + self.positions[0])

    def at(self, values: np.ndarray, positions: float | np.ndarray) -> np.ndarray:
        """Values (station, ...) of the stations, interpolated at positions."""
        index = np.interp(positions, self.positions, np.arange(len(self.positions)))
        low = np.minimum(np.asarray(index, int), len(values) - 2)
        share = np.reshape(index - low, np.shape(index) + (1,) * (values.ndim - 1))
        return values[low] * (1 - share) + values[low + 1] * share

    def outward(self, position: float, angles: ArrayLike) -> np.ndarray:
        """Unit vectors (angle, 3) from the centreline to the wall."""
        front, side = self.at(self.fronts, position), self.at(self.sides, position)
        return np.outer(np.cos(angles), front) + np.outer(np.sin(angles), side)

    def section(self, position: float) -> Plane:
        """The plane across the centreline, seen looking towards the heart with the front up."""
        side, front = (unit(self.at(axis, position)) for axis in (self.sides, self.fronts))
        return Plane.of(self.at(self.centres, position), side, -front)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """Points (n, 3) as (n, position front side): where along, and how far off the line."""
        stations = self._tree.query(points)[1]
        positions = self.positions[stations]
        # The nearest station is only a start, since the tangents are smoother than the line.
        for _ in range(2):
            offsets = points - self.at(self.centres, positions)
            inside = positions.clip(*self.positions[[0, -1]])
            positions = inside + np.vecdot(offsets, self.at(self.tangents, positions))
        offsets = points - self.at(self.centres, positions)
        across = [
            np.vecdot(offsets, self.at(axis, positions)) for axis in (self.fronts, self.sides)
        ]
        return np.column_stack([positions, *across])

    def radii_away(self, points: np.ndarray) -> np.ndarray:
        """The distance of points (n, 3) from the branch's own centreline, in local radii."""
        stations = self._tree.query(points)[1]
        positions = self.positions[stations].clip(0, self.length)
        distances = np.linalg.norm(points - self.at(self.centres, positions), axis=1)
        return distances / self.radii[stations]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres)


def nearest_branch(branches: Sequence[BranchAxes], points: np.ndarray) -> np.ndarray:
    """Which branch each point belongs to.

    Parameters
    ----------
    branches
        The axes of each branch.
    points
        (n, 3) in LPS millimetres.

    Returns
    -------
    numpy.ndarray
        (n,) indices into `branches`: the one whose centreline is the fewest radii away.
    """
    return np.argmin([axes.radii_away(points) for axes in branches], axis=0)


def _untwisted_fronts(tangents: np.ndarray) -> np.ndarray:
    """Normals carried along without twist, and turned as one to face anterior on average."""
    normals = np.empty_like(tangents)
    normals[0] = unit(np.cross(tangents[0], np.eye(3)[np.abs(tangents[0]).argmin()]))
    for station, (before, after) in enumerate(pairwise(tangents)):
        lean = normals[station] @ after / (1 + before @ after)
        normals[station + 1] = normals[station] - lean * (before + after)
    binormals = np.cross(tangents, normals)
    runs_forward = np.abs(tangents @ ANTERIOR).min() > np.cos(np.radians(30))
    wanted = SUPERIOR if runs_forward else ANTERIOR
    turn = np.arctan2(binormals.sum(0) @ wanted, normals.sum(0) @ wanted)
    return np.cos(turn) * normals + np.sin(turn) * binormals
