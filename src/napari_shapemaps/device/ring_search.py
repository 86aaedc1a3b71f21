"""Which of the proposed closed lines are rings."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.lines import LINE_STEP, dot, tangents_of
from napari_shapemaps.device.ring_geometry import harmonics
from napari_shapemaps.device.ring_proposals import (
    closed,
    regular_waves,
    wave_line,
    ways_around,
)
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.device.wire import MERGED, TracedWire, cross_curvature

LEAST_SEEN = 0.5
"""The share of a ring that must have been traced, and belong to no other ring."""
DARK = 0.25
"""Of a wire's usual strength: below this there is no wire."""


def find_rings(
    scan: SmoothedScan, tube: Tube, wire: TracedWire, free: np.ndarray
) -> list[np.ndarray]:
    """Closed lines for the rings around a tube. Their points are taken out of the mask `free`."""
    rings: list[np.ndarray] = []
    on_wall, taken = tube.holds(wire.points, 0.5), np.zeros(len(wire), bool)

    def consider(proposed: np.ndarray, axis: np.ndarray) -> None:
        if _share_seen(proposed, wire, free & on_wall, 2 * scan.width) < 0.8 * LEAST_SEEN:
            return
        line = _drawn_to(wire, free & on_wall, proposed, axis, scan.width)
        if _share_seen(line, wire, free, scan.width) < LEAST_SEEN:
            return
        own = wire.on(line, 1.6 * scan.width)
        if not _is_whole(scan, line, wire, own):
            return
        rings.append(line)
        # What is twice as bright is two wires, and one of them is another ring's.
        free[own & (wire.values < MERGED * np.median(wire.values[own]))] = False
        taken[own] = True

    enough = np.pi * tube.radii.min()
    # A ring that others hid may stand out once they are taken away.
    while wire.lengths[free & on_wall & ~taken].sum() > enough:
        waves, count = regular_waves(tube, wire[free & on_wall]), len(rings)
        waves = waves[waves[:, 0] > LEAST_SEEN]
        while len(waves):
            wave, waves = waves[0], waves[1:]
            consider(wave_line(tube, wave), tube.frames[int(wave[1]), 2])
            waves = waves[~_alike(wave, waves)]
        if len(rings) == count:
            break
    if wire.lengths[free & on_wall & ~taken].sum() > enough:
        for way in ways_around(tube, wire[free & on_wall]):
            consider(way, tube.axis_near(way.mean(0)))
    free[taken] = False
    return rings


def _alike(wave: np.ndarray, others: np.ndarray) -> np.ndarray:
    station, peaks, phase, half_height = np.abs(others - wave).T[1:]
    return (peaks == 0) & (station <= 4) & (np.cos(phase) > 0.7) & (half_height < 2)


def _share_seen(line: np.ndarray, wire: TracedWire, usable: np.ndarray, within: float) -> float:
    """The share of a line that has usable wire near it and along it."""
    distance, nearest = wire.tree.query(line[::3], 3, distance_upper_bound=within + LINE_STEP / 2)
    nearest = nearest.clip(0, len(wire) - 1)
    along = np.abs(dot(wire.tangents[nearest], tangents_of(line)[::3, None])) > 0.85
    return float((np.isfinite(distance) & usable[nearest] & along).any(1).mean())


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


def _is_whole(scan: SmoothedScan, line: np.ndarray, wire: TracedWire, own: np.ndarray) -> bool:
    """Whether the scan shows wire all the way round, which it does not for one turn of a helix."""
    values, _, hessians = scan.at(line)
    strength = ndimage.uniform_filter1d(
        cross_curvature(hessians, tangents_of(line)), 3, mode="wrap"
    )
    inside = scan.region.holds(scan.region.to_index(line))
    usual = np.median(strength[inside])
    # Beside a marker the curvature is lost too, but not the brightness.
    dim = inside & (values < np.quantile(values[inside], 0.4))
    if usual <= 0 or (dim & (strength < DARK * usual)).mean() > 0.12:
        return False
    # A streak can hide a bit of a ring. But where a helix is missing, its wire runs on beside.
    gaps = line[ndimage.binary_opening(dim & (strength < 2 * DARK * usual), np.ones(4))]
    if not len(gaps):
        return True
    beside = np.unique(np.concatenate(wire.tree.query_ball_point(gaps, 6 * scan.width))).astype(int)
    beside = beside[~own[beside] & (wire.contrast[beside] > 0.6 * np.median(wire.contrast[own]))]
    runs_on = np.isin(wire.line[beside], wire.line[own])
    if strength[dim].min() < DARK * usual / 2:
        runs_on[:] = True
    return bool(wire.lengths[beside[runs_on]].sum() < 3 * scan.width)
