"""What every reformatted picture has in common: a surface in the patient, laid flat.

Picture coordinates are millimetres. x runs to the right, y down and depth into the screen.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import VolumeSequence


class Rectangle(NamedTuple):
    """A rectangle of a picture."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: np.ndarray, margin: float = 0.0) -> Self:
        """The smallest that holds points (n, x y ...), with `margin` on every side."""
        low, high = points[:, :2].min(0) - margin, points[:, :2].max(0) + margin
        return cls(*low.tolist(), *high.tolist())

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def within(self, other: "Rectangle") -> "Rectangle":
        """The part that lies in `other`. If there is none, its width or height is negative."""
        return Rectangle(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


class Surface(ABC):
    """A flat or curved cut through the patient, with the coordinates of its picture."""

    @abstractmethod
    def to_world(self, xs: np.ndarray, ys: np.ndarray, depth: float = 0.0) -> np.ndarray:
        """Where a grid of the picture lies in the patient.

        Parameters
        ----------
        xs, ys
            The grid's columns and rows, ascending.
        depth
            The distance behind the surface.

        Returns
        -------
        numpy.ndarray
            (row, column, 3) in LPS millimetres, NaN where the picture is blank.
        """

    @abstractmethod
    def to_picture(self, points: np.ndarray, branches: np.ndarray | None = None) -> np.ndarray:
        """Where points of the patient lie in the picture.

        Parameters
        ----------
        points
            (n, 3) in LPS millimetres.
        branches
            For a picture of several branches, the name of each point's. By default, the nearest.

        Returns
        -------
        numpy.ndarray
            (n, x y depth).
        """

    @abstractmethod
    def region(self, volumes: VolumeSequence) -> Rectangle:
        """The part of the picture that can show anything of a scan."""

    @abstractmethod
    def places_on(self, points: np.ndarray, volumes: VolumeSequence) -> np.ndarray:
        """The places (n, x y) of points (n, 3), NaN for those that a scan's picture leaves out."""

    def point_at(self, x: float, y: float) -> np.ndarray:
        """The LPS position of one place in the picture, NaN where that is blank."""
        return self.to_world(np.array([x]), np.array([y]))[0, 0]


def scan_corners(volumes: VolumeSequence) -> np.ndarray:
    """The outer corners of a scan's voxels.

    Parameters
    ----------
    volumes
        The scan.

    Returns
    -------
    numpy.ndarray
        (8, 3) in LPS millimetres.
    """
    return volumes.to_world(box_corners(np.zeros(3), np.array(volumes.grid_size)) - 0.5)
