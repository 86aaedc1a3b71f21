"""Flat cuts, and the names of directions in the patient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.errors import InputError
from napari_shapemaps.reformat.surfaces import Rectangle, Surface, scan_corners
from napari_shapemaps.volumes import VolumeSequence

_Xyz = tuple[float, ...]

PATIENT_PLANES: dict[str, tuple[_Xyz, _Xyz]] = {
    "axial": ((1, 0, 0), (0, 1, 0)),
    "coronal": ((1, 0, 0), (0, 0, -1)),
    "sagittal": ((0, 1, 0), (0, 0, -1)),
}
"""Right and down in LPS, as radiologists read: from the feet, the front and the patient's left."""

NAMED_TILT = np.sin(np.radians(22.5))
"""A direction gets the letter of each axis that it leans towards by more than this."""


@dataclass(frozen=True)
class Plane(Surface):
    """A flat cut. The picture's (0, 0) is at `origin`; `right` and `down` are unit vectors."""

    origin: _Xyz
    right: _Xyz
    down: _Xyz

    @classmethod
    def of(cls, origin: ArrayLike, right: ArrayLike, down: ArrayLike) -> Self:
        """Rounded to a nanometre, so that scrolling there and back gives an equal plane."""
        return cls(*map(tuple, np.round(np.array([origin, right, down], float), 6).tolist()))

    @cached_property
    def axes(self) -> np.ndarray:
        """Rows: right, down, and into the screen."""
        (a, b, c), (d, e, f) = self.right, self.down
        return np.array([self.right, self.down, (b * f - c * e, c * d - a * f, a * e - b * d)])

    def to_world(self, xs: np.ndarray, ys: np.ndarray, depth: float = 0.0) -> np.ndarray:
        right, down, into = self.axes
        rows = (self.origin + depth * into + np.outer(ys, down)).astype(np.float32)
        columns = np.outer(xs, right).astype(np.float32)
        return np.moveaxis(np.add(rows.T[:, :, None], columns.T.copy()[:, None], order="C"), 0, -1)

    def to_picture(self, points: np.ndarray, branches: np.ndarray | None = None) -> np.ndarray:
        return (points - self.origin) @ self.axes.T

    def region(self, volumes: VolumeSequence) -> Rectangle:
        return Rectangle.around(self.to_picture(scan_corners(volumes)))

    def places_on(self, points: np.ndarray, volumes: VolumeSequence) -> np.ndarray:
        places = self.to_picture(points)
        return np.where(np.abs(places[:, 2:]) < self.slice_step(volumes) / 2, places[:, :2], np.nan)

    def moved(self, transform: np.ndarray) -> "Plane":
        """The plane carried by a rigid 4x4 matrix, such as into another visit's scan."""
        turn = transform[:3, :3]
        return Plane.of(turn @ self.origin + transform[:3, 3], turn @ self.right, turn @ self.down)

    def slice_step(self, volumes: VolumeSequence) -> float:
        """How far the plane moves to pass one voxel."""
        return float(1 / np.linalg.norm(np.linalg.solve(volumes.affine[:3, :3], self.axes[2])))


def patient_plane(name: str, through: ArrayLike) -> Plane:
    """A plane in the patient's axes, however the scan's own grid is turned.

    Parameters
    ----------
    name
        "axial", "coronal" or "sagittal".
    through
        A point on the plane, in LPS millimetres.

    Returns
    -------
    Plane
        Parallel planes share their picture coordinates.
    """
    if name not in PATIENT_PLANES:
        raise InputError(f"There is no {name!r} plane. Choose from {', '.join(PATIENT_PLANES)}.")
    right, down = PATIENT_PLANES[name]
    in_plane = np.add(right, down) != 0
    return Plane.of(np.where(in_plane, 0.0, through), right, down)


def direction_letters(direction: np.ndarray, *, assumed: bool = False) -> str:
    """The name of a direction in the patient.

    Parameters
    ----------
    direction
        A unit vector in LPS.
    assumed
        Whether the scan states no orientation. The letters then get a question mark.

    Returns
    -------
    str
        One or two of L or R, P or A, and S or I, the strongest first: "A", or "SL".
    """
    leaning = sorted(enumerate(direction.tolist()), key=lambda pair: -abs(pair[1]))
    letters = "".join(
        ("LPS" if share > 0 else "RAI")[axis]
        for axis, share in leaning[:2]
        if abs(share) > NAMED_TILT
    )
    return f"{letters}?" if assumed else letters
