"""Which of the proposed closed lines are rings."""

import numpy as np
from scipy import ndimage
from scipy.signal import find_peaks
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.lines import cylindrical, dot, shares_of, tangents_of
from napari_shapemaps.device.ring_geometry import RingShape, fit_ring, harmonics
from napari_shapemaps.device.ring_proposals import (
    LINE_STEP,
    closed,
    regular_waves,
    wave_line,
    ways_around,
)
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.device.wire import TracedWire, strength_along

LEAST_SEEN = 0.5
"""The share of a ring that must have been traced, and belong to no other ring."""
DARK = 0.25
"""Of a wire's usual strength: below this there is no wire."""


def find_rings(
    scan: SmoothedScan, tube: Tube, wire: TracedWire, free: np.ndarray
) -> list[np.ndarray]:
    """Closed lines for the rings around a tube. Their points are taken out of the mask `free`."""
    rings: list[np.ndarray] = []
    on_wall, untried = tube.holds(wire.points, 0.5), free.copy()

    def consider(proposed: np.ndarray, axis: np.ndarray) -> bool:
        if _share_seen(proposed, wire, untried & on_wall, 2 * scan.width) < 0.8 * LEAST_SEEN:
            return False
        line = _drawn_to(wire, free & on_wall, proposed, axis, scan.width)
        if _share_seen(line, wire, free, scan.width) < LEAST_SEEN:
            return False
        own = wire.on(line, 1.6 * scan.width)
        verdict = _verdict(scan, line, fit_ring([line], axis), wire, own)
        if verdict == "ring":
            rings.append(line)
            free[own] = False
        if verdict != "broken":
            untried[own] = False
        return verdict == "ring"

    def remaining() -> TracedWire:
        return wire[untried & on_wall]

    enough = np.pi * tube.radii.min()
    # A ring that others hid may stand out once they are taken away.
    while (left := remaining()).lengths.sum() > enough:
        waves, count = regular_waves(tube, left), len(rings)
        failed: list[np.ndarray] = []
        for wave in waves[waves[:, 0] > LEAST_SEEN]:
            if sum(_alike(wave, other) for other in failed):
                continue
            if not consider(wave_line(tube, wave), tube.frames[int(wave[1]), 2]):
                failed.append(wave)
        if len(rings) == count:
            break
    if (left := remaining()).lengths.sum() > enough:
        for way in ways_around(tube, left):
            consider(way, tube.frames[tube.places(way.mean(0)[None]).station[0], 2])
    return rings


def _alike(wave: np.ndarray, other: np.ndarray) -> bool:
    near = wave[2] == other[2] and abs(wave[1] - other[1]) <= 4
    return bool(near and np.cos(wave[3] - other[3]) > 0.7 and abs(wave[4] - other[4]) < 2)


def _share_seen(line: np.ndarray, wire: TracedWire, usable: np.ndarray, within: float) -> float:
    nearest = wire.tree.query(line[::3], distance_upper_bound=within + LINE_STEP / 2)[1]
    return float(np.append(usable, False)[nearest].mean())


def _drawn_to(
    wire: TracedWire, usable: np.ndarray, line: np.ndarray, axis: np.ndarray, width: float
) -> np.ndarray:
    """The line, bent smoothly onto the wire by iterated closest points."""
    height = (line - line.mean(0)) @ axis
    height /= max(np.abs(height).max(), 1.0)
    around = harmonics(np.linspace(0, 2 * np.pi, len(line)), 3)
    modes = np.c_[around, height[:, None] * around[:, :3], height**2, height**3, height**7]
    some = slice(0, -1, 2)
    pairs = (modes[some, :, None] * modes[some, None]).reshape(len(modes[some]), -1)
    count = modes.shape[1]
    # Higher modes are stiffer, so that a ring bends less readily than it shifts or tilts.
    stiffness = np.repeat([0, 0.1, 0.1, 1, 1, 3, 3, 0.1, 1, 1, 1, 0.1, 0.1], 3) * len(pairs) / 400
    offsets, moved = np.zeros(3 * count), line
    for tolerance in np.geomspace(2.5 * width, 0.6 * width, 7):
        at, tangents = moved[some], tangents_of(moved)[some]
        nearest = wire.tree.query(at, 5)[1].clip(0, len(wire) - 1)
        gaps = wire.points[nearest] - at[:, None]
        cosines = np.abs(dot(wire.tangents[nearest], tangents[:, None]))
        misfit = dot(gaps, gaps) / tolerance**2 + 8 * (1 - cosines) + 100 * ~usable[nearest]
        best = np.arange(len(at)), misfit.argmin(1)
        weights, along = 1 / (1 + misfit[best]) ** 2, wire.tangents[nearest[best]]
        weights /= weights.mean()
        across = weights[:, None, None] * (np.eye(3) - along[:, :, None] * along[:, None])
        normal = (pairs.T @ across.reshape(-1, 9)).reshape(count, count, 3, 3)
        normal = normal.transpose(0, 2, 1, 3).reshape(3 * count, -1)
        pull = (modes[some].T @ np.einsum("nij,nj->ni", across, gaps[best])).ravel()
        offsets += np.linalg.solve(normal + np.diag(stiffness + 0.1), pull - stiffness * offsets)
        moved = line + modes @ offsets.reshape(count, 3)
        moved[-1] = moved[0]
    return closed(moved[:-1])


def _verdict(
    scan: SmoothedScan, line: np.ndarray, shape: RingShape, wire: TracedWire, own: np.ndarray
) -> str:
    """A "ring", a row of a "lattice", or "broken", as one turn of a helix is."""
    strength = strength_along(scan, line)
    inside = scan.region.holds(scan.region.to_index(line))
    usual = np.median(strength[inside])
    dark = (strength < DARK * usual) & inside
    if np.average(dark, weights=shares_of(line)) > 0.12 or usual <= 0:
        return "broken"
    # A streak can hide a bit of a ring. But where a helix is missing, its wire runs on beside.
    gaps = line[ndimage.binary_opening(dark, np.ones(4))]
    if len(gaps):
        beside = np.unique(np.concatenate(wire.tree.query_ball_point(gaps, 5 * scan.width)))
        beside = beside.astype(int)
        runs_on = beside[~own[beside] & np.isin(wire.line[beside], wire.line[own])]
        if wire.lengths[runs_on].sum() > 3 * scan.width or len(gaps) * LINE_STEP > 12:
            return "broken"
    return "lattice" if _struts_run_on(scan, line, shape, usual) else "ring"


def _struts_run_on(scan: SmoothedScan, line: np.ndarray, shape: RingShape, usual: float) -> bool:
    """Whether wire goes straight on through most peaks of one side, as at a lattice's nodes."""
    radius, angle, height = cylindrical(line[:-1], shape.centre, shape.frame)
    count, own = len(height), KDTree(line)
    around = np.arange(-round(7 * scan.width / LINE_STEP), round(7 * scan.width / LINE_STEP) + 1)
    for side in (1, -1):
        peaks = find_peaks(np.tile(side * height, 3), prominence=3 * scan.width)[0] - count
        peaks = peaks[(peaks >= 0) & (peaks < count), None]
        if len(peaks) < 2:
            continue
        struts = (peaks + around) % count
        mirrored = 2 * angle[peaks] - angle[struts]
        local = radius[struts] * np.array([np.cos(mirrored), np.sin(mirrored)])
        beyond = (
            np.dstack([*local, 2 * height[peaks] - height[struts]]) @ shape.frame + shape.centre
        )
        flat = beyond.reshape(-1, 3)
        bright = (strength_along(scan, flat) > 0.35 * usual).reshape(struts.shape)
        apart = (own.query(flat)[0] > 1.5 * scan.width).reshape(struts.shape)
        joined = ((bright & apart).sum(1) > 0.75 * apart.sum(1)) & (apart.sum(1) > 3)
        if joined.mean() > 0.55:
            return True
    return False
