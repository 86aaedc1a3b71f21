"""Short cylinders that wire lies on, and chains of them.

A tube is empty inside, so the largest spheres that hold no wire sit on its axis. A cylinder is
fitted at such a sphere, and then pushed along the tube for as long as wire surrounds it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, QhullError

from napari_shapemaps.compiling import compiled
from napari_shapemaps.device.tubes import SECTORS, SURROUNDED
from napari_shapemaps.vectors import unit

NARROWEST, WIDEST = 2.0, 30.0
"""Radii in mm, from a renal stent to the crown of a valve frame."""
MOST_OVAL = 0.22
"""The departure from a circle as a share of the radius. Sternal wires are flatter."""


class Cylinder(NamedTuple):
    centre: np.ndarray
    axis: np.ndarray
    radius: float
    on_wall: np.ndarray
    """Indices of the wire's points that lie on it."""


def find_chains(points: np.ndarray, tangents: np.ndarray) -> list[list[Cylinder]]:
    """The cylinders of each tube that the wire forms, in order along it."""
    chains: list[list[Cylinder]] = []
    spheres = _empty_spheres(points)
    axes, sectors = _surroundings(points, spheres)
    order = np.lexsort((-spheres[:, 3], -sectors))
    waiting = order[sectors[order] >= SURROUNDED - 1]
    unexplained = np.ones(len(points), bool)
    while len(waiting):
        first, waiting = waiting[0], waiting[1:]
        guess = Cylinder(spheres[first, :3], axes[first], spheres[first, 3], np.empty(0, int))
        seed = _fitted(points, tangents, guess, least_share=0.65)
        if seed is None or unexplained[seed.on_wall].mean() < 0.6:
            continue
        known = [cylinder for chain in chains for cylinder in chain]
        before = _marched(points, tangents, seed._replace(axis=-seed.axis), known)
        after = _marched(points, tangents, seed, known + before[4:])
        chain = [*turned_round(before), seed, *after]
        chains.append(chain)
        for cylinder in chain:
            unexplained[cylinder.on_wall] = False
            distances = np.linalg.norm(spheres[waiting, :3] - cylinder.centre, axis=1)
            alike = spheres[waiting, 3] > 0.7 * cylinder.radius
            waiting = waiting[(distances > 0.6 * cylinder.radius) | ~alike]
    return chains


def turned_round(chain: list[Cylinder]) -> list[Cylinder]:
    return [cylinder._replace(axis=-cylinder.axis) for cylinder in chain[::-1]]


def longest_gap(radius: float) -> float:
    """The longest stretch of a tube without wire. Sternal wires lie farther apart than this."""
    return max(1.6 * radius, 14.0)


def _empty_spheres(points: np.ndarray) -> np.ndarray:
    """Rows of centre and radius: the largest of the Delaunay spheres in each cell of a grid."""
    try:
        corners = points[Delaunay(points, qhull_options="QJ").simplices]
    except (QhullError, ValueError):  # too few points
        return np.empty((0, 4))
    a, b, c = np.moveaxis(corners[:, 1:] - corners[:, :1], 1, 0)
    faces = np.cross([b, c, a], [c, a, b])
    volumes = (a * faces[0]).sum(1, keepdims=True)
    offsets = (np.square([a, b, c]).sum(2, keepdims=True) * faces).sum(0) / (2 * volumes + 1e-12)
    spheres = np.c_[corners[:, 0] + offsets, np.linalg.norm(offsets, axis=1)]
    spheres = spheres[(spheres[:, 3] > NARROWEST) & (spheres[:, 3] < WIDEST)]
    spheres = spheres[np.argsort(-spheres[:, 3])]
    octave = np.floor(np.log2(spheres[:, 3:]))
    cells = np.c_[spheres[:, :3] // (0.6 * 2**octave), octave].astype(np.int64)
    return spheres[np.unique(cells @ 4096 ** np.arange(4), return_index=True)[1]]


def _surroundings(points: np.ndarray, spheres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The direction in which each sphere is open, and how many sectors about it hold wire."""
    frames = np.linalg.eigh(_direction_moments(points, spheres))[1]
    return frames[..., 0].copy(), _sectors_with_wire(points, spheres, frames)


@compiled
def _direction_moments(points: np.ndarray, spheres: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(spheres), 3, 3))
    for k in range(len(spheres)):
        x, y, z, radius = spheres[k, 0], spheres[k, 1], spheres[k, 2], spheres[k, 3]
        for i in range(len(points)):
            offset = points[i, 0] - x, points[i, 1] - y, points[i, 2] - z
            if offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2 < (1.25 * radius) ** 2:
                for a in range(3):
                    for b in range(3):
                        moments[k, a, b] += offset[a] * offset[b]
    return moments


@compiled
def _sector(x: float, y: float) -> int:
    return int((np.arctan2(y, x) / (2 * np.pi) + 1) * SECTORS) % SECTORS


@compiled
def _sectors_with_wire(points: np.ndarray, spheres: np.ndarray, frames: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(spheres), np.int64)
    for k in range(len(spheres)):
        seen, frame = 0, frames[k]
        for i in range(len(points)):
            x, y = points[i, 0] - spheres[k, 0], points[i, 1] - spheres[k, 1]
            z = points[i, 2] - spheres[k, 2]
            if x * x + y * y + z * z < (1.4 * spheres[k, 3]) ** 2:
                bit = 1 << _sector(
                    x * frame[0, 1] + y * frame[1, 1] + z * frame[2, 1],
                    x * frame[0, 2] + y * frame[1, 2] + z * frame[2, 2],
                )
                counts[k] += not seen & bit
                seen |= bit
    return counts


def _marched(
    points: np.ndarray, tangents: np.ndarray, start: Cylinder, known: list[Cylinder]
) -> list[Cylinder]:
    """The cylinders beyond `start`, up to the end of the tube or to one that is `known`."""
    chain: list[Cylinder] = []
    last, skipped = start, 0.0
    while skipped < longest_gap(last.radius):
        skipped += max(0.4 * last.radius, 2.0)
        guess = last._replace(centre=last.centre + skipped * last.axis)
        found = _fitted(points, tangents, guess, least_share=0.3)
        if found is None or not _follows(last, found, skipped):
            continue
        if any(_coincide(found, other) for other in (*known, *chain[:-6])):
            break
        chain.append(found)
        last, skipped = found, 0.0
    return chain


def _follows(last: Cylinder, found: Cylinder, distance: float) -> bool:
    step = found.centre - last.centre
    mean_axis = unit(last.axis + found.axis)
    aside = np.linalg.norm(step - mean_axis * (step @ mean_axis))
    return bool(
        found.axis @ last.axis > 0.7
        and step @ mean_axis > distance / 2
        and aside < 0.2 * last.radius + 0.15 * distance
        and abs(found.radius - last.radius) < 0.15 * last.radius + 0.1 * distance
    )


def _coincide(first: Cylinder, second: Cylinder) -> bool:
    small, large = sorted((first.radius, second.radius))
    offset = first.centre - second.centre
    return small > 0.7 * large and bool(offset @ offset < (0.35 * small) ** 2)


def _fitted(
    points: np.ndarray, tangents: np.ndarray, guess: Cylinder, least_share: float
) -> Cylinder | None:
    """The cylinder near `guess`, if wire surrounds it and `least_share` of that is on its wall."""
    offsets = points - guess.centre
    squares = np.einsum("ni,ni->n", offsets, offsets)
    for widening in (1.0, 1.9):  # a steep helix needs the longer window to come full circle
        window = widening * max(0.4 * guess.radius, 2.5)
        near = np.flatnonzero(squares < (1.5 * guess.radius) ** 2 + (2.5 * window) ** 2)
        if len(near) < SECTORS:
            continue
        pose = np.array([guess.centre, guess.axis, unit(np.cross(guess.axis, [0.36, 0.48, 0.8]))])
        shape, on_wall, sectors, share = _fit_cylinder(
            points[near], tangents[near], pose, guess.radius, window
        )
        radius, oval = shape[0], np.hypot(shape[1], shape[2])
        plausible = NARROWEST < radius < WIDEST and oval < MOST_OVAL * radius
        if plausible and sectors >= SURROUNDED and share >= least_share:
            return Cylinder(pose[0], pose[1], radius, near[on_wall])
    return None


@compiled(fastmath=True)
def _fit_cylinder(
    points: np.ndarray, tangents: np.ndarray, pose: np.ndarray, radius: float, window: float
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """Fit robustly, changing `pose` (rows of centre, axis and a normal) in place.

    Gives the shape (radius, ovality twice, taper, bend twice), which points are on the wall, how
    many sectors they fill, and their share of all wire up to just outside the wall.
    """
    shape, terms = np.zeros(6), np.empty(10)
    shape[0] = radius
    stiffness = np.array([1e-6, 0.02, 0.02, 0.03, 0.05, 0.05, 1e-3, 1e-3, 0.02, 0.02])
    on_wall, filled = np.zeros(len(points), np.bool_), np.zeros(SECTORS, np.int64)
    rounds, inside = 8, 0
    for turn in range(rounds + 1):
        (cx, cy, cz), (ax, ay, az), (ux, uy, uz) = pose[0], pose[1], pose[2]
        vx, vy, vz = ay * uz - az * uy, az * ux - ax * uz, ax * uy - ay * ux
        tolerance = 0.3 + radius * max(0.3 * 0.7**turn, 0.05)
        normal, pull = np.zeros((10, 10)), np.zeros(10)
        for i in range(len(points)):
            dx, dy, dz = points[i, 0] - cx, points[i, 1] - cy, points[i, 2] - cz
            z = (dx * ax + dy * ay + dz * az) / window
            if abs(z) > 2.2:
                continue
            x, y = dx * ux + dy * uy + dz * uz, dx * vx + dy * vy + dz * vz
            r = np.sqrt(x * x + y * y) + 1e-9
            c, s = x / r, y / r
            terms[0], terms[1], terms[2], terms[3] = 1, c * c - s * s, 2 * c * s, z
            terms[4], terms[5], terms[6], terms[7] = z * z * c, z * z * s, c, s
            terms[8], terms[9] = z * c, z * s
            miss = r
            for j in range(6):
                miss -= shape[j] * terms[j]
            tx, ty, tz = tangents[i, 0], tangents[i, 1], tangents[i, 2]
            outward = c * (tx * ux + ty * uy + tz * uz) + s * (tx * vx + ty * vy + tz * vz)
            if turn == rounds:
                if abs(z) < 1.6 and miss < 2 * tolerance:
                    inside += 1
                    on_wall[i] = abs(miss) < tolerance and abs(outward) < 0.5
                    filled[_sector(x, y)] |= on_wall[i]
                continue
            weight = (1 - (z / 2.2) ** 2) * (1 - outward**2) / (1 + (miss / tolerance) ** 2) ** 2
            for j in range(10):
                pull[j] += weight * miss * terms[j]
                for k in range(10):
                    normal[j, k] += weight * terms[j] * terms[k]
        if turn == rounds:
            break
        total = normal[0, 0] + 1e-6
        for j in range(10):
            normal[j, j] += stiffness[j] * total
            if 0 < j < 6:
                pull[j] -= stiffness[j] * total * shape[j]
        step = np.linalg.solve(normal, pull)
        for j in range(6):
            shape[j] += step[j]
        for j, v in enumerate((vx, vy, vz)):
            pose[0, j] += step[6] * pose[2, j] + step[7] * v
            pose[1, j] += (step[8] * pose[2, j] + step[9] * v) / window
            pose[2, j] -= step[8] / window * (ax, ay, az)[j]
        for row in (1, 2):
            length = np.sqrt(pose[row, 0] ** 2 + pose[row, 1] ** 2 + pose[row, 2] ** 2)
            for j in range(3):
                pose[row, j] /= length
    return shape, on_wall, filled.sum(), on_wall.sum() / max(inside, 1)
