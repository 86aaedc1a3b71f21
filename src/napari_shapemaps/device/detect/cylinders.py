"""Short cylinders that a bright wall lies on, and chains of them.

A cylinder is fitted at a lumen, and then pushed along the tube for as long as wall surrounds it.
"""

from typing import NamedTuple

import numpy as np

from napari_shapemaps.compiled_vectors import solve_each
from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct import ThinPoints
from napari_shapemaps.device.tubes import SECTORS, SURROUNDED
from napari_shapemaps.vectors import frame_of, unit

NARROWEST, WIDEST = 1.8, 30.0
"""Radii in mm, from a renal stent to the crown of a valve frame."""
USUAL_GAP, GAP_RADII = 14.0, (1.6, 3)
"""Millimetres of fabric between two stents, at most, and the radii between which that is held."""
LEAST_HEIGHT = 1.5
"""Of a wall, in the faintest points. Noise makes walls too, but no higher ones."""
DAMPING = np.array([1e-6, 0.02, 0.02, 0.03, 0.05, 0.05, 1e-3, 1e-3, 0.02, 0.02])
"""Levenberg's, as a share of the wall's weight: of radius, ovality, taper, bend, shift and tilt."""
ROUGHEST_SEED = 0.75
"""The most `Cylinder.roughness` of a first fit that is worth a second."""
WINDOW, LEAST_WINDOW, STEEP = 0.4, 2.0, 1.9
"""Half a cylinder's length, in radii or millimetres if more, and how many times longer it is on a
second try: a steep helix needs that to come full circle."""
LEAST_STRIDE = 1.5
"""Millimetres from one cylinder to the next, which is otherwise a `WINDOW`."""
STRAIGHT_ON = 0.7
"""The least cosine between the axes of two cylinders of one tube: that of 45 degrees."""
SIDESTEP, TAPER = (0.2, 0.15), (0.15, 0.1)
"""How far the next cylinder may lie aside, and differ in radius: in radii, plus as a share of the
way to it."""
SAME_SIZE, SAME_PLACE = 0.7, 0.35
"""The least ratio of radii, and the most offset in radii, of two fits to one stretch of tube."""
BRIGHTEST_WIRE = 2.5
"""Times a wall's usual height: what crossing wires reach. Calcium and markers are brighter."""
ANNEALING, TIGHTEST = 0.65, 0.05
"""The factor by which each round of a fit narrows its tolerance, and the least that is in radii."""


class Demands(NamedTuple):
    """What a cylinder must be."""

    slack: float
    """Radii within which its wall is sought."""
    oval: float
    """The most by which it departs from a circle, in radii."""
    clear: float
    """The wall's least share of all that is thin and bright on and within it."""


AT_A_LUMEN = Demands(0.3, 0.25, 0.55)
TO_START = Demands(0.22, 0.22, 0.75)
"""Sternal wires and ribs are flatter, and marrow is less clear."""
TO_GO_ON = Demands(0.22, 0.34, 0.55)
"""A body flattens where it forks, and may hold the ends of its limbs."""


class Cylinder(NamedTuple):
    centre: np.ndarray
    axis: np.ndarray
    radius: float
    height: float = 0.0
    """The usual one of its wall's points."""
    on_wall: np.ndarray = np.empty(0, int)
    """Indices of the points that lie on it."""
    roughness: float = 0.0
    """Their mean distance from it in tolerances, plus the share that lies just off it."""


Chain = list[Cylinder]


def seed_cylinder(thin: ThinPoints, lumen: np.ndarray) -> Cylinder | None:
    """The cylinder at a row of `find_lumens`, if there is one."""
    rough = _fitted(thin, Cylinder(lumen[:3], lumen[3:6], lumen[6]), AT_A_LUMEN)
    return _fitted(thin, rough, TO_START) if rough and rough.roughness < ROUGHEST_SEED else None


def chain_through(thin: ThinPoints, seed: Cylinder, known: list[Cylinder]) -> Chain:
    """The cylinders of a tube in order, up to its ends or to ones that are `known`."""
    before = _marched(thin, seed._replace(axis=-seed.axis), known)
    return [*turned_round(before), seed, *_marched(thin, seed, known + before[4:])]


def turned_round(chain: Chain) -> Chain:
    return [cylinder._replace(axis=-cylinder.axis) for cylinder in chain[::-1]]


def likeness(heights: np.ndarray, usual: float) -> np.ndarray:
    """Weights of a wall's points. Streaks and noise are fainter than it, and calcium brighter."""
    ratios = heights / usual
    return np.minimum(np.minimum(ratios, BRIGHTEST_WIRE / ratios), 1) ** 2


def longest_gap(radius: float) -> float:
    """The longest stretch of a tube without wire. Sternal wires lie farther apart than this."""
    return min(max(GAP_RADII[0] * radius, USUAL_GAP), GAP_RADII[1] * radius)


def _marched(thin: ThinPoints, start: Cylinder, known: list[Cylinder]) -> Chain:
    chain: Chain = []
    last, skipped = start, 0.0
    while skipped < longest_gap(last.radius):
        skipped += max(WINDOW * last.radius, LEAST_STRIDE)
        found = _fitted(thin, last._replace(centre=last.centre + skipped * last.axis), TO_GO_ON)
        if found is None or not _follows(last, found, skipped):
            continue
        if coincides(found, [*known, *chain[:-6]]):
            break
        chain.append(found)
        last, skipped = found, 0.0
    return chain


def _follows(last: Cylinder, found: Cylinder, distance: float) -> bool:
    step = found.centre - last.centre
    mean_axis = unit(last.axis + found.axis)
    aside = np.linalg.norm(step - mean_axis * (step @ mean_axis))
    return bool(
        found.axis @ last.axis > STRAIGHT_ON
        and step @ mean_axis > distance / 2
        and aside < SIDESTEP[0] * last.radius + SIDESTEP[1] * distance
        and abs(found.radius - last.radius) < TAPER[0] * last.radius + TAPER[1] * distance
    )


def coincides(cylinder: Cylinder, others: list[Cylinder]) -> bool:
    offsets = np.reshape([other.centre for other in others], (-1, 3)) - cylinder.centre
    radii = np.array([other.radius for other in others])
    small, large = np.minimum(radii, cylinder.radius), np.maximum(radii, cylinder.radius)
    is_there = np.linalg.norm(offsets, axis=1) < SAME_PLACE * small
    return bool((is_there & (small > SAME_SIZE * large)).any())


def _fitted(thin: ThinPoints, guess: Cylinder, demands: Demands) -> Cylinder | None:
    """The cylinder near `guess`, if wall surrounds it and it is clear inside."""
    for widening in (1.0, STEEP):
        window = widening * max(WINDOW * guess.radius, LEAST_WINDOW)
        near = thin.near(guess.centre, np.hypot(1.4 * guess.radius + 1, 2 * window))
        if len(near) < SECTORS:
            continue
        pose, heights = np.array([guess.centre, *frame_of(guess.axis)[[2, 0]]]), thin.heights[near]
        weights = likeness(heights, guess.height or _middle(heights))
        shape, on_wall, sectors, clear, roughness = _fit_cylinder(
            thin.points[near], weights, pose, guess.radius, window, demands.slack
        )
        radius, oval = shape[0], np.hypot(shape[1], shape[2])
        plausible = NARROWEST < radius < WIDEST and oval < demands.oval * radius
        if plausible and sectors >= SURROUNDED and clear >= demands.clear:
            height = _middle(heights[on_wall])
            found = Cylinder(pose[0], pose[1], radius, height, near[on_wall], roughness)
            return found if found.height > LEAST_HEIGHT * thin.faintest else None
        if clear < demands.clear:
            break
    return None


def _middle(heights: np.ndarray) -> float:
    """The median of those that are not far fainter than the rest."""
    kept = np.sort(heights[heights >= heights.sum() / len(heights) / 2])
    return float(kept[len(kept) // 2])


@compiled(fastmath=True)
def _fit_cylinder(
    points: np.ndarray,
    weights: np.ndarray,
    pose: np.ndarray,
    radius: float,
    window: float,
    slack: float,
) -> tuple[np.ndarray, np.ndarray, int, float, float]:
    """Gauss-Newton with Geman-McClure weights, changing `pose` (centre, axis, a normal) in place.

    Gives the shape (radius, ovality twice, taper, bend twice), which points are on the wall, how
    many sectors they fill, their share of the weight on and inside the wall, and their roughness.
    """
    shape, terms, filled = np.zeros(6), np.zeros(10), np.zeros(SECTORS)
    shape[0], on_wall = radius, np.empty(len(points), np.bool_)
    rounds, total, inside, rough = 6, 1e-9, 0.0, 0.0
    for turn in range(rounds + 1):
        cx, cy, cz = pose[0, 0], pose[0, 1], pose[0, 2]
        ax, ay, az = pose[1, 0], pose[1, 1], pose[1, 2]
        ux, uy, uz = pose[2, 0], pose[2, 1], pose[2, 2]
        vx, vy, vz = ay * uz - az * uy, az * ux - ax * uz, ax * uy - ay * ux
        tolerance = 0.5 + radius * max(slack * ANNEALING**turn, TIGHTEST)
        normal, step = np.zeros((10, 10, 1)), np.zeros((10, 1))
        for i in range(len(points)):
            dx, dy, dz = points[i, 0] - cx, points[i, 1] - cy, points[i, 2] - cz
            z = (dx * ax + dy * ay + dz * az) / window
            on_wall[i] = False
            if abs(z) > 2:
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
            if turn == rounds and abs(z) < 1.6:
                on_wall[i] = abs(miss) < tolerance
                sector = int((np.arctan2(y, x) / (2 * np.pi) + 1) * SECTORS) % SECTORS
                filled[sector] += weights[i] * on_wall[i]
                total += weights[i] * on_wall[i]
                rough += weights[i] * min(abs(miss) / tolerance, 1) * (abs(miss) < 2 * tolerance)
                inside += weights[i] * (miss < -1.5 * tolerance)
            elif turn < rounds and abs(miss) < 3 * tolerance:
                weight = weights[i] * (1 - z * z / 4) / (1 + (miss / tolerance) ** 2) ** 2
                for j in range(10):
                    step[j, 0] += weight * miss * terms[j]
                    for k in range(10):
                        normal[j, k, 0] += weight * terms[j] * terms[k]
        if turn == rounds:
            break
        weight = normal[0, 0, 0] + 1e-6
        for j in range(10):
            normal[j, j, 0] += DAMPING[j] * weight + 1e-9
            if 0 < j < 6:
                step[j, 0] -= DAMPING[j] * weight * shape[j]
        solve_each(normal, step)
        for j in range(6):
            shape[j] += step[j, 0]
        for j, v in enumerate((vx, vy, vz)):
            pose[0, j] += step[6, 0] * pose[2, j] + step[7, 0] * v
            pose[1, j] += (step[8, 0] * pose[2, j] + step[9, 0] * v) / window
            pose[2, j] -= step[8, 0] / window * (ax, ay, az)[j]
        for row in (1, 2):
            length = np.sqrt(pose[row, 0] ** 2 + pose[row, 1] ** 2 + pose[row, 2] ** 2)
            for j in range(3):
                pose[row, j] /= length
    sectors = 0
    for weight in filled:
        sectors += 1 if weight > 0.25 else 0
    return shape, on_wall, sectors, total / (total + inside), rough / total
