"""Coordinates along and around a branch of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.device import Branch, Tube
from napari_shapemaps.reformat.planes import Plane
from napari_shapemaps.vectors import unit

ANTERIOR, SUPERIOR = np.array([0.0, -1.0, 0.0]), np.array([0.0, 0.0, 1.0])

OVERHANG = 0.4
"""How far the axes run on past each end, in radii, to take in the tips of the end rings."""


@dataclass(frozen=True, eq=False)
class BranchAxes:
    """A branch's tube, with its frames turned as one to face the patient's front.

    A position is millimetres along the centreline from the branch's start. An angle is radians
    from `fronts` towards `sides`. In a branch that runs to the feet, those are anterior and left.
    """

    branch: Branch
    tube: Tube
    """The branch's own, carried straight on a little past its ends."""
    positions: np.ndarray
    fronts: np.ndarray
    sides: np.ndarray

    @classmethod
    def of(cls, branch: Branch, onward: float = 0.0, upstream: float = 0.0) -> Self:
        """The axes of a branch, run on for `onward` mm or more past ends that are on no parent.

        `upstream` does the same for its proximal end alone.
        """
        overhang = OVERHANG * float(np.median(branch.radii))
        before = overhang if branch.parent else max(overhang, onward, upstream)
        tube = branch.tube.between(-before, branch.tube.along[-1] + max(overhang, onward))
        normals, binormals, tangents = tube.frames.swapaxes(0, 1)
        runs_forward = np.abs(tangents @ ANTERIOR).min() > np.cos(np.radians(30))
        wanted = SUPERIOR if runs_forward else ANTERIOR
        turn = np.arctan2(binormals.sum(0) @ wanted, normals.sum(0) @ wanted)
        fronts = np.cos(turn) * normals + np.sin(turn) * binormals
        return cls(branch, tube, tube.along - before, fronts, np.cross(fronts, tangents))

    @property
    def centres(self) -> np.ndarray:
        return self.tube.centreline

    @property
    def tangents(self) -> np.ndarray:
        return self.tube.frames[:, 2]

    @property
    def radii(self) -> np.ndarray:
        return self.tube.radii

    @property
    def oval(self) -> np.ndarray:
        """(station, 2): as the tube's, for angles from `fronts`."""
        x, y = self.tube.frames[0, :2] @ self.fronts[0]
        turned = (self.tube.oval @ [1, 1j]) * (x - 1j * y) ** 2
        return np.column_stack([turned.real, -turned.imag])  # our angles run the other way

    @property
    def length(self) -> float:
        """Of the branch itself, without the overhang."""
        return float(self.branch.tube.along[-1])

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
        positions = self.tube.places(points).along + self.positions[0]
        # On a bend, a step along the nearest station's tangent is too long or too short.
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
        stations = self.tube.places(points).station
        positions = self.positions[stations].clip(0, self.length)
        distances = np.linalg.norm(points - self.at(self.centres, positions), axis=1)
        return distances / self.radii[stations]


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
