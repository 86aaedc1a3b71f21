"""The outer wall: a chain of circles that enclose the graft, refined into a smooth surface.

Thrombus has a border against fat, lung and contrast, and none against muscle, veins or bowel. The
circles are found by a Hough transform and the Viterbi algorithm, so that no such neighbour draws
them out. A robust penalised fit then takes the borders nearby, and bridges the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.linalg import solveh_banded
from scipy.spatial import KDTree

from napari_shapemaps.compiling import compiled
from napari_shapemaps.vectors import arc_lengths, harmonics, interpolated
from napari_shapemaps.vessel.courses import AORTA, WALL_THICKNESS
from napari_shapemaps.vessel.graft_surroundings import REACH, GraftDistance, Surroundings
from napari_shapemaps.vessel.outlines import RAY_ANGLES, RAYS, Outline, axis_through, ray_points
from napari_shapemaps.vessel.wall_borders import EDGE_WIDTH, SAMPLE_STEP, find_borders, shifted

CIRCLE_STRIDE = 3
"""Sections from one circle to the next."""
CIRCLE_GRID = 2.0
"""Millimetres between the centres, and between the radii, that are tried."""
LARGEST_RADIUS = 56.0
CIRCLE_CHANGE = 0.006
"""What a squared millimetre of change between circles costs, as a share of a whole border."""
CIRCLE_SIZE = 0.004
"""What a millimetre of radius costs, so that a sac needs evidence."""
BEAM = 200
"""The best circles of a section, from which the chain may go on."""
HARMONICS = 8
"""Around a section: enough for lobes, and too few for the root of a side branch."""
STIFFNESS_ALONG, STIFFNESS_AROUND = 900.0, 0.03
"""Against one for each ray with a border. They smooth over 2 mm, and halve the sixth harmonic."""
STEADY_SHAPE = 12.0
"""How much more slowly a section's shape changes along the vessel than its size and place do."""
TENSION = 0.015
"""The inward pull on a ray with no border. A neighbour can only ever draw the wall outwards."""
SEARCH = 14.0
"""Millimetres on either side of the present surface within which borders are sought."""
BRIDGE_DRIFT = 0.025
"""Millimetres of standard deviation at 1 mm from a border. It grows with the power 1.5 of the
distance, as does that of a curve whose slope is a random walk."""
DRAWN_WEIGHT, DRAWN_REACH = 50.0, 20.0
"""What a drawn ray counts for, and the millimetres over which a drawn section fades."""
OVALITY = 0.13
"""Of a circle's radius: how far a border may miss it, beyond a millimetre, since a sac is oval."""
WORST_RAY = 1.5
"""The most that a ray costs, in borders, for the fat that it crosses or the graft that it cuts."""
CUT_GRAFT = 0.3
"""What a millimetre of graft outside a circle costs, in borders."""
OWN_GRAFT = 25.0
"""Millimetres along a ray within which a graft is this vessel's. Another limb may lie far away."""
FIRST_CUTOFFS, FINAL_CUTOFFS = (0.2, 0.14, 0.1, 0.07, 0.05), (0.08, 0.05, 0.03, 0.0)
"""Of the radius: what each round adds to the cutoff of Tukey's biweight. They shrink, so that the
surface can reach a lobe first and lets go of a neighbour later (graduated non-convexity)."""
LEAST_CUTOFF = 1.2, 0.4
"""Millimetres and voxels, which add up: how far a true border scatters about the surface."""
SEEN = 0.3
"""The weight from which a ray shows its border, and is not bridged."""
EDGE_BIAS, SMOOTHING_BIAS = (0.1, 0.1), 0.006
"""Standard deviations of a border that is seen, once noise has averaged out: in millimetres and
voxels for a blurred edge, and as a share of the radius for the smoothing."""


def find_outer_wall(
    scan: Surroundings,
    graft: GraftDistance,
    name: str,
    course: np.ndarray,
    drawn: Sequence[np.ndarray] = (),
) -> Outline:
    """The wall around `course`, through any `drawn` polygons.

    The aorta is cut across its own centreline. An iliac artery keeps the limb's, because its own
    would veer off into the sac, and its shape changes as abruptly there.
    """
    is_aorta = name == AORTA
    steadiness = STEADY_SHAPE if is_aorta else 1.0

    def centred(wall: Outline) -> Outline:
        return wall.recentred() if is_aorta else wall

    wall = centred(_circles(scan, graft, name, course))
    wall = centred(_refined(scan, graft, wall, (), FIRST_CUTOFFS, steadiness))
    if drawn:
        wall = centred(_bent_through(wall, drawn))
    return _refined(scan, graft, wall, drawn, FINAL_CUTOFFS, steadiness)


def _circles(scan: Surroundings, graft: GraftDistance, name: str, course: np.ndarray) -> Outline:
    axis, samples = axis_through(course), np.arange(0, REACH, SAMPLE_STEP)
    sparse = axis_through(course[::CIRCLE_STRIDE] if len(course) > 9 else course)
    borders = find_borders(scan, graft, sparse, samples)
    to_border = _distances_along_rays(~np.isnan(borders.radii))
    crossed = np.cumsum(borders.foreign, axis=2) * SAMPLE_STEP
    graft_left = np.cumsum(borders.in_graft[..., ::-1], axis=2)[..., ::-1] * SAMPLE_STEP
    graft_left -= graft_left[..., [int(OWN_GRAFT / SAMPLE_STEP)]]
    circles, rays = _candidate_circles()
    scores = _circle_scores(to_border, crossed, graft_left.clip(0), circles, rays)
    chosen = circles[_best_chain(scores - CIRCLE_SIZE * circles[:, 2], circles)]
    chosen = ndimage.gaussian_filter1d(chosen, 1.0, axis=0, mode="nearest")
    at = axis.places(sparse.centreline).along
    radii = _radii_of_circles(interpolated(axis.along, at, chosen))
    return Outline(name, course, radii, np.zeros_like(radii), np.zeros(radii.shape, bool))


def _distances_along_rays(marked: np.ndarray) -> np.ndarray:
    index = np.arange(marked.shape[2])
    last = np.maximum.accumulate(np.where(marked, index, -999), axis=2)
    following = np.minimum.accumulate(np.where(marked, index, 999)[..., ::-1], axis=2)[..., ::-1]
    return SAMPLE_STEP * np.minimum(index - last, following - index)


def _candidate_circles() -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y and radius, and the sample at which every second ray meets each circle."""
    groups, radius = [], 4.0
    while radius < LARGEST_RADIUS:
        step = max(CIRCLE_GRID, radius / 9)
        across = step * np.arange(-9, 10)
        x, y = (each.ravel() for each in np.meshgrid(across, across))
        kept = np.hypot(x, y) <= min(max(radius - 6, 0), REACH - 1 - radius)
        groups.append(np.c_[x[kept], y[kept], np.full(kept.sum(), radius)])
        radius += 0.7 * step
    circles = np.concatenate(groups)
    return circles, (_radii_of_circles(circles)[:, ::2] / SAMPLE_STEP).round().astype(int)


def _radii_of_circles(circles: np.ndarray) -> np.ndarray:
    towards = circles[:, :2] @ harmonics(RAY_ANGLES, 1)[:, 1:].T
    rest = circles[:, 2:] ** 2 - (circles[:, :2] ** 2).sum(1, keepdims=True)
    return towards + np.sqrt(towards**2 + rest.clip(0))


@compiled(fastmath=True)
def _circle_scores(
    to_border: np.ndarray,
    crossed: np.ndarray,
    graft_left: np.ndarray,
    circles: np.ndarray,
    rays: np.ndarray,
) -> np.ndarray:
    """The share of rays with a border near the circle, less those that cross fat or cut metal."""
    scores = np.zeros((len(to_border), len(circles)))
    for section in range(len(scores)):
        for circle in range(len(circles)):
            slack = 1.0 + OVALITY * circles[circle, 2]
            total = 0.0
            for half in range(rays.shape[1]):
                ray, sample = 2 * half, rays[circle, half]
                total += max(1 - (to_border[section, ray, sample] / (1.3 * slack)) ** 2, 0.0)
                inside = max(sample - int(slack / SAMPLE_STEP), 0)
                total -= min(crossed[section, ray, inside], WORST_RAY)
                total -= min(CUT_GRAFT * graft_left[section, ray, sample], WORST_RAY)
            scores[section, circle] = total / rays.shape[1]
    return scores


def _best_chain(scores: np.ndarray, circles: np.ndarray) -> np.ndarray:
    """The Viterbi path. Circles that are far behind the best are not carried on."""
    totals, came_from = scores[0], np.zeros(scores.shape, np.int64)
    places = np.ascontiguousarray(circles.T)
    for score, before in zip(scores[1:], came_from[1:], strict=True):
        totals = score + _best_steps(totals, np.argsort(-totals)[:BEAM], places, before)
    chain = [totals.argmax()]
    for before in came_from[:0:-1]:
        chain.append(before[chain[-1]])
    return np.array(chain[::-1])


@compiled(fastmath=True)
def _best_steps(
    totals: np.ndarray, alive: np.ndarray, places: np.ndarray, came_from: np.ndarray
) -> np.ndarray:
    following = np.zeros(len(totals))
    for rank, before in enumerate(alive):
        x, y, radius = places[0, before], places[1, before], places[2, before]
        for circle in range(len(totals)):
            change = (places[0, circle] - x) ** 2 + (places[1, circle] - y) ** 2
            change += (places[2, circle] - radius) ** 2
            total = totals[before] - CIRCLE_CHANGE * change
            if rank == 0 or total > following[circle]:
                following[circle], came_from[circle] = total, before
    return following


def _refined(
    scan: Surroundings,
    graft: GraftDistance,
    wall: Outline,
    drawn: Sequence[np.ndarray],
    cutoffs: Sequence[float],
    steadiness: float,
) -> Outline:
    """Iteratively reweighted least squares, with Tukey's biweight."""
    size = wall.radii.mean(1, keepdims=True)
    start = (wall.radii - SEARCH).clip(0)[..., None]
    samples = start + np.arange(0, 2 * SEARCH, SAMPLE_STEP)
    borders = find_borders(scan, graft, wall.axis, samples)
    found = np.nan_to_num(borders.radii, nan=1e3)
    # A border behind fat belongs to a neighbour.
    behind = 4 * SAMPLE_STEP * np.cumsum(borders.foreign == 1, axis=2).clip(0, 3)
    behind = shifted(behind, -2 * EDGE_WIDTH)
    held = borders.in_graft & (samples < wall.radii[..., None] + 3)
    least = np.where(held, samples, -9).max(2) + WALL_THICKNESS / 2
    pinned, radii = _drawn_radii(wall, drawn), np.maximum(wall.radii, least)
    is_pinned = ~np.isnan(pinned)
    for cutoff in cutoffs:
        misses = np.abs(found - radii[..., None]) + behind
        nearest = misses.argmin(2)[..., None]
        target, miss = (np.take_along_axis(each, nearest, 2)[..., 0] for each in (found, misses))
        limit = np.dot(LEAST_CUTOFF, [1, scan.voxel]) + cutoff * size
        weights = (1 - (miss / limit) ** 2).clip(0) ** 2
        cuts_graft = (radii < least) & (weights < 0.5)
        target = np.where(is_pinned, pinned, np.where(cuts_graft, least, target))
        fitted = np.where(is_pinned, DRAWN_WEIGHT, np.where(cuts_graft, 1, weights))
        radii = _smooth_surface(target, fitted, radii, 0 if drawn else TENSION, steadiness).clip(1)
    seen = ndimage.uniform_filter((weights > SEEN) * 1.0, 3, mode=("nearest", "wrap")) > 0.5
    seen |= is_pinned
    points = ray_points(wall.axis, radii[..., None])[:, :, 0]
    gaps = np.full(radii.shape, REACH / 2)
    if seen.any():
        gaps = KDTree(points[seen]).query(points)[0]
    of_border = np.hypot(np.dot(EDGE_BIAS, [1, scan.voxel]), SMOOTHING_BIAS * size)
    deviations = np.hypot(of_border, BRIDGE_DRIFT * gaps**1.5)
    return replace(wall, radii=radii, deviations=deviations, bridged=~seen)


def _smooth_surface(
    targets: np.ndarray, weights: np.ndarray, present: np.ndarray, tension: float, steadiness: float
) -> np.ndarray:
    """Fourier series for each section, with a penalty on bending along and around."""
    waves, count = harmonics(RAY_ANGLES, HARMONICS), len(targets)
    terms = waves.shape[1]
    order = (np.arange(terms) + 1) // 2
    damping = 0.003  # holds a stretch with no border at all where it is
    blocks = (waves.T * (weights + damping)[:, None]) @ waves
    blocks += np.diag(STIFFNESS_AROUND * (order**2 - 1).clip(0) ** 2)
    bands = np.zeros((2 * terms + 1, count, terms))
    for offset in range(terms):
        bands[offset, :, : terms - offset] = np.diagonal(blocks, -offset, 1, 2)
    stiffness = STIFFNESS_ALONG * (1 + (order / 2) ** 2) * np.where(order > 1, steadiness, 1)
    for offset, stencil in enumerate(([1, 4, 1], [-2, -2, 0], [1, 0, 0])):
        bands[offset * terms] += np.convolve(np.ones(count - 2), stencil)[:, None] * stiffness
    sums = (weights * targets + damping * present - tension * (weights < 0.1)) @ waves
    solved = solveh_banded(bands.reshape(len(bands), -1), sums.ravel(), lower=True)
    return solved.reshape(count, terms) @ waves.T


def _drawn_radii(wall: Outline, polygons: Sequence[np.ndarray]) -> np.ndarray:
    """(section, ray): the radii that the polygons set, and NaN elsewhere."""
    radii = np.full(wall.radii.shape, np.nan)
    for polygon in polygons:
        dense = _closed_curve(polygon)
        places = wall.axis.places(dense)
        sections, reach = (
            np.interp(RAY_ANGLES, places.angle, each, period=2 * np.pi)
            for each in (places.station, places.miss)
        )
        radii[sections.round().astype(int), np.arange(RAYS)] = reach
    return radii


def _closed_curve(polygon: np.ndarray) -> np.ndarray:
    closed = np.concatenate([polygon, polygon[:1]])
    along = arc_lengths(closed)
    return CubicSpline(along, closed, bc_type="periodic")(np.linspace(0, along[-1], 4 * RAYS))


def _bent_through(wall: Outline, polygons: Sequence[np.ndarray]) -> Outline:
    """Moved onto the polygons, smoothly between them, and less and less beyond them."""
    shifts, along = _drawn_radii(wall, polygons) - wall.radii, wall.axis.along
    for ray in shifts.T:
        known = ~np.isnan(ray)
        at = np.r_[along[known][0] - DRAWN_REACH, along[known], along[known][-1] + DRAWN_REACH]
        ray[:] = PchipInterpolator(at, np.r_[0, ray[known], 0])(along.clip(at[0], at[-1]))
    return replace(wall, radii=(wall.radii + shifts).clip(1))
