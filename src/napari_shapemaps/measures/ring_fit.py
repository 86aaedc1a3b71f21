"""The centre, axis and size of points that go around a tube: lines of wire, or landmarks."""

from typing import NamedTuple

import numpy as np

from napari_shapemaps.vectors import cylindrical, harmonics, lengths, unit

MIN_FOR_OVAL = 12
"""With fewer points, an oval would fit anything."""
LINE_STEPS, MAX_STEPS = 4, 12
"""Gauss-Newton steps. Lines come with a good first axis, and landmarks with a guess."""


class RingShape(NamedTuple):
    """An oval band about an axis."""

    centre: np.ndarray
    frame: np.ndarray
    """Rows of two normals and the axis."""
    radius: float
    oval: np.ndarray
    """What the cosine and sine of twice the angle add to the radius."""
    height: float

    @property
    def axis(self) -> np.ndarray:
        return self.frame[2]

    def radius_at(self, angle: np.ndarray) -> np.ndarray:
        """The distance from the axis to the oval.

        Parameters
        ----------
        angle
            (n,), in `frame`.

        Returns
        -------
        numpy.ndarray
        """
        return self.radius + harmonics(angle, 2)[:, 3:] @ self.oval

    def outline(self, count: int) -> np.ndarray:
        """Points of the oval in the ring's middle plane.

        Parameters
        ----------
        count
            How many.

        Returns
        -------
        numpy.ndarray
            (count, 3)
        """
        angle = np.arange(count) * 2 * np.pi / count
        across = self.radius_at(angle)[:, None] * harmonics(angle, 1)[:, 1:]
        return self.centre + across @ self.frame[:2]


def fit_oval(
    points: np.ndarray, centre: np.ndarray, frame: np.ndarray, ends: np.ndarray | None = None
) -> RingShape:
    """Fit the oval that some points stand on.

    The axis shows twice: in the plane of the ring, and in how its wall leans.

    Parameters
    ----------
    points
        (n, 3)
    centre, frame
        A first guess, with the axis as the frame's last row.
    ends
        If the points run along lines, the indices at which all but the last line end. Every
        direction then counts alike, and otherwise every point.

    Returns
    -------
    RingShape
    """
    stiffness = 10 if len(points) >= MIN_FOR_OVAL else 1e12
    for _ in range(MAX_STEPS if ends is None else LINE_STEPS):
        radius, angle, height = cylindrical(points, centre, frame)
        terms = harmonics(angle, 2)
        weighted = terms.T * (1 if ends is None else _angles_spanned(angle, ends))
        normal = weighted @ terms + 1e-3 * np.diag([0, 1, 1, stiffness, stiffness])
        solved = np.linalg.solve(normal, weighted @ np.c_[radius, height])
        (outward, upward), (miss, rise) = solved.T, (np.c_[radius, height] - terms @ solved).T
        shape = RingShape(centre, frame, outward[0], outward[3:], np.ptp(height))
        levers, slope = terms[:, 1:3] * rise[:, None], -upward[1:3] / outward[0]
        if ends is None:
            # Scattered points tilt the plane by chance, so each cue counts by how well it fits.
            floor, arms = 1e-6 * outward[0], outward[0] * (terms - terms.mean(0))[:, 1:3]
            thin, low = 1 / (miss.std() + floor), 1 / (rise.std() + floor)
            levers -= terms @ np.linalg.solve(normal, weighted @ levers)
            rows = np.r_[thin * levers, low * arms]
            tilt = np.linalg.lstsq(rows, np.r_[thin * miss, low * arms @ slope])[0]
        else:
            # A ring that is taller than wide shows its axis in its struts. Its rim would mislead.
            tall = 1 / (1 + (outward[0] ** 2 / max(2 * rise.var(), 1e-9)) ** 4)
            tilt = tall * np.linalg.lstsq(levers, miss)[0] + (1 - tall) * slope
        centre = centre + np.r_[outward[1:3], upward[0]] @ frame
        axis = unit(frame[2] + tilt @ frame[:2])
        normal = unit(frame[0] - axis * (frame[0] @ axis))
        frame = np.array([normal, np.cross(axis, normal), axis])
        if ends is None and lengths(tilt) + lengths(outward[1:3]) / outward[0] < 1e-4:
            break
    return shape._replace(centre=centre, frame=frame)


def _angles_spanned(angle: np.ndarray, ends: np.ndarray) -> np.ndarray:
    steps = np.abs((np.diff(angle) + np.pi) % (2 * np.pi) - np.pi)
    steps[ends] = 0
    return np.append(steps, 0) + np.append(0, steps)
