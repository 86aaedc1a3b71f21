"""A smooth tube of oval section, and its fit to wire."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from napari_shapemaps.compiling import compiled
from napari_shapemaps.vectors import (
    arc_lengths,
    cross,
    dot,
    frame_of,
    harmonics,
    interpolated,
    unit,
)

STATION_STEP = 0.5
"""Millimetres, at most, between the stations of a centreline."""
SECTORS = 16
"""Equal angles around a tube, which tell whether wire surrounds it."""
SURROUNDED = 13
"""Of the sectors around the axis, those that must hold wire."""
OFF_THE_WALL = 0.6, 0.08
"""Millimetres and radii, which add up: how far stiff struts in a bend and telescoped parts lie."""
BENDING, TAPERING, FLATTENING = {3: 0.6, 2: 0.01}, {2: 0.5, 1: 0.2}, {1: 2, 0: 0.02}
"""P-spline penalties on the centreline, the radius and the oval, by order of difference. They are
in radii of wire, so all weigh less than one turn of it around the tube."""


class WallPlaces(NamedTuple):
    """Where points lie about a tube."""

    station: np.ndarray
    along: np.ndarray
    """Distance along the centreline, which may be past either end."""
    angle: np.ndarray
    outward: np.ndarray
    """(n, 3), unit vectors."""
    miss: np.ndarray
    """Distance outside the wall; negative inside it."""


@dataclass(frozen=True, eq=False)
class Tube:
    """A centreline with an oval section at each of its stations."""

    centreline: np.ndarray
    """(station, 3), evenly spaced."""
    radii: np.ndarray
    oval: np.ndarray
    """(station, 2): what the cosine and sine of twice the angle add to the radius."""

    @classmethod
    def through(cls, centres: np.ndarray, radii: np.ndarray) -> Self:
        along = arc_lengths(centres)
        return cls(centres, radii, np.zeros((len(radii), 2))).between(0, along[-1])

    @cached_property
    def along(self) -> np.ndarray:
        return arc_lengths(self.centreline)

    @cached_property
    def frames(self) -> np.ndarray:
        """(station, 3, 3): two normals and the tangent, carried along without twisting."""
        tangents = unit(np.gradient(self.centreline, axis=0))
        # Any normal will do at first; the twist between neighbours is then turned back.
        away = np.linalg.eigh(tangents.T @ tangents)[1][:, 0]
        normals = unit(away - tangents * (tangents @ away)[:, None])
        binormals = cross(tangents, normals)
        start = frame_of(tangents[0])[:1]
        before = np.concatenate([start, normals[:-1]])
        turn = np.cumsum(np.arctan2(dot(before, binormals), dot(before, normals)))[:, None]
        normals = np.cos(turn) * normals + np.sin(turn) * binormals
        return np.stack([normals, cross(tangents, normals), tangents], axis=1)

    def _stations_near(self, points: np.ndarray) -> np.ndarray:
        return _nearest(*(np.array(each.T, float, order="C") for each in (self.centreline, points)))

    def between(self, start: float, stop: float) -> Self:
        """The stretch between two distances along it, continued straight past its ends."""
        at = np.linspace(start, stop, int(abs(stop - start) / STATION_STEP) + 3)
        rows = interpolated(at, self.along, np.c_[self.centreline, self.radii, self.oval])
        beyond = (at - at.clip(0, self.along[-1]))[:, None]
        centres = rows[:, :3] + beyond * self.frames[np.where(at < 0, 0, -1), 2]
        part = type(self)(centres, rows[:, 3], rows[:, 4:])
        return part._reframed(self.frames[self.station_at(start)])

    def _reframed(self, old: np.ndarray) -> Self:
        """With an oval that was given in the frame `old`, at its start, put into its own.

        Its angles start elsewhere, and run the other way if it is reversed.
        """
        turn = np.arctan2(*(old[1::-1] @ self.frames[0, 0]))
        oval = (self.oval @ [1, 1j]) * np.exp(-2j * turn)
        way = np.sign(old[2] @ self.frames[0, 2])
        return type(self)(self.centreline, self.radii, np.c_[oval.real, way * oval.imag])

    def lengthened(self, by: float) -> Self:
        return self.between(-by, self.along[-1] + by)

    def reversed(self) -> Self:
        return self.between(self.along[-1], 0)

    def places(self, points: np.ndarray) -> WallPlaces:
        station = self._stations_near(points)
        frames = self.frames[station]
        x, y, z = np.einsum("nij,nj->in", frames, points - self.centreline[station])
        angle = np.arctan2(y, x)
        waves = harmonics(angle, 2)
        wall = self.radii[station] + dot(self.oval[station], waves[:, 3:])
        outward = np.einsum("ni,nij->nj", waves[:, 1:3], frames[:, :2])
        return WallPlaces(station, self.along[station] + z, angle, outward, np.hypot(x, y) - wall)

    def wall(self, along: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """(place, angle, 3): points of the wall, at the stations nearest to these distances."""
        stations, waves = np.abs(self.along - along[:, None]).argmin(1), harmonics(angles, 2)
        radii = self.radii[stations, None] + self.oval[stations] @ waves[:, 3:].T
        outward = waves[:, 1:3] @ self.frames[stations, :2]
        return self.centreline[stations, None] + radii[..., None] * outward

    def station_at(self, along: float) -> int:
        return int(np.abs(self.along - along).argmin())

    def axis_near(self, point: np.ndarray) -> np.ndarray:
        return self.frames[self._stations_near(point[None])[0], 2]

    def tolerance(self, station: np.ndarray) -> np.ndarray:
        """How far wire may lie off the wall."""
        return OFF_THE_WALL[0] + OFF_THE_WALL[1] * self.radii[station]

    def holds(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points are on the wall, or within `margin` of being so."""
        places = self.places(points)
        within = (places.along > -margin - 1) & (places.along < self.along[-1] + margin + 1)
        return within & (np.abs(places.miss) < self.tolerance(places.station) + margin)

    def encloses(self, point: np.ndarray) -> bool:
        """Whether a point that someone aimed at its lumen or its wall is in it."""
        places = self.places(point[None])
        return bool(places.miss[0] < 1 and -3 < places.along[0] < self.along[-1] + 3)

    def fitted(self, points: np.ndarray, weights: np.ndarray, rounds: int = 3) -> Self:
        """The tube nearby that passes through the points, by robust P-splines (Eilers and Marx).

        `weights` are the lengths of wire that the points stand for.
        """
        tube = self
        for _ in range(rounds):
            tube = tube._improved(points, weights)
        return tube

    def _improved(self, points: np.ndarray, weights: np.ndarray) -> Self:
        places, length, radius = self.places(points), self.along[-1], np.median(self.radii)
        spans = max(round(length / max(0.5 * radius, 3.0)), 1)
        knots, count = np.arange(-3, spans + 4) * length / spans, spans + 3
        basis = BSpline.design_matrix(places.along.clip(0, length), knots, 3, extrapolate=True)
        at_stations = BSpline.design_matrix(self.along, knots, 3, extrapolate=True).toarray()

        # The distance of a point from the centreline is linear in all six splines.
        terms = np.c_[places.outward, harmonics(2 * places.angle, 1)]
        within = (places.along > -0.5) & (places.along < length + 0.5)
        scale = self.tolerance(places.station) / 1.5
        root = np.sqrt(weights * within) / (1 + (places.miss / scale) ** 2)
        values = basis.data.reshape(-1, 4, 1) * (terms * root[:, None])[:, None]
        columns = basis.indices.reshape(-1, 4, 1) * 6 + np.arange(6)
        design = sparse.csr_array(
            (values.ravel(), columns.ravel(), np.arange(len(points) + 1) * 24),
            shape=(len(points), 6 * count),
        )

        differences = (np.diff(np.eye(count), order, axis=0) for order in range(4))
        roughness = [radius * each.T @ each for each in differences]
        penalty = np.zeros((6 * count, 6 * count))
        for spline, orders in enumerate([BENDING] * 3 + [TAPERING] + [FLATTENING] * 2):
            penalty[spline::6, spline::6] = sum(it * roughness[n] for n, it in orders.items())
        gram = at_stations.T @ at_stations + 1e-6 * roughness[2]
        state = np.c_[self.centreline, self.radii, self.oval]
        present = np.linalg.solve(gram, at_stations.T @ state).ravel()
        target = root * dot(places.outward, points)
        damping = 0.01 * radius * np.eye(6 * count)
        solved = np.linalg.solve(
            (design.T @ design).toarray() + penalty + damping,
            design.T @ target + damping @ present,
        )
        rows = at_stations @ solved.reshape(count, 6)
        moved = type(self)(rows[:, :3], rows[:, 3].clip(1), rows[:, 4:])._reframed(self.frames[0])
        return moved.between(0, moved.along[-1])


@compiled
def _nearest(stations: np.ndarray, points: np.ndarray) -> np.ndarray:
    """By brute force, on arrays (3, n). A k-d tree can rule out little of a line from beside it."""
    nearest, least = np.zeros(points.shape[1], np.int64), np.full(points.shape[1], np.inf)
    for start in range(0, len(least), 512):  # so many stay in the processor's cache
        own = slice(start, start + 512)
        xs, ys, zs = points[0][own], points[1][own], points[2][own]
        best, bound = nearest[own], least[own]
        for station in range(stations.shape[1]):
            x, y, z = stations[0, station], stations[1, station], stations[2, station]
            for n in range(len(best)):
                squared = (xs[n] - x) ** 2 + (ys[n] - y) ** 2 + (zs[n] - z) ** 2
                best[n] = station if squared < bound[n] else best[n]
                bound[n] = min(squared, bound[n])
    return nearest


def wall_distances(tubes: Sequence[Tube], points: np.ndarray) -> np.ndarray:
    """(tube, point): how far each point is from each wall."""
    distances = []
    for tube in tubes:
        places = tube.places(points)
        distances.append(np.hypot(places.miss, places.along - places.along.clip(0, tube.along[-1])))
    return np.array(distances)


def nearest_tube(tubes: Sequence[Tube], points: np.ndarray) -> np.ndarray:
    return wall_distances(tubes, points).argmin(0)


def home_tubes(
    tubes: Sequence[Tube], lines: Sequence[np.ndarray], groups: Sequence[int] | np.ndarray = ()
) -> np.ndarray:
    """For each line, the index of the tube that it lies on. Lines of one group share one."""
    samples = [line[:: 1 + len(line) // 30] for line in lines]
    starts = np.cumsum([0, *map(len, samples)])[:-1]
    distances = np.add.reduceat(wall_distances(tubes, np.concatenate(samples)), starts, axis=1)
    for group in set(groups) - {0}:
        together = np.equal(groups, group)
        distances[:, together] = distances[:, together].sum(1, keepdims=True)
    return distances.argmin(0)


def sectors_filled(angles: np.ndarray) -> int:
    """How many of the sectors around an axis hold one of these angles."""
    return len(np.unique(angles / (2 * np.pi) * SECTORS // 1))
