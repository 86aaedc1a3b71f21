"""Which of the proposed closed lines are rings."""

from collections.abc import Sequence

import numpy as np

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.false_rings import climbs, is_even, joined_peaks
from napari_shapemaps.device.detect.ring_proposals import (
    regular_waves,
    wave_line,
    ways_around,
)
from napari_shapemaps.device.detect.strut_chains import strut_chains
from napari_shapemaps.device.detect.traced_wire import MERGED, TracedWire
from napari_shapemaps.device.lines import LINE_STEP, closed, cross_curvature, tangents_of
from napari_shapemaps.device.ring_geometry import fit_ring
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.progress import Progress
from napari_shapemaps.vectors import dot, harmonics

LEAST_SEEN = 0.5
"""The share of a proposal that must have been traced."""
WELL_SEEN, CLEARLY_SEEN = 0.72, 0.88
"""The same, once it is fitted."""
MOST_DARK = 0.08
"""The share of a ring that may be `DARK`."""
LEAST_OWN = 0.33
"""The share that must belong to no other ring."""
DARK = 0.25
"""Of a wire's usual strength: below this there is no wire."""


def find_rings(
    scan: SmoothedScan,
    tube: Tube,
    wire: TracedWire,
    free: np.ndarray,
    known: Sequence[np.ndarray],
    progress: Progress,
) -> list[np.ndarray]:
    """The rings around a tube that are not `known`. Their points are taken out of `free`."""
    progress(0.0, "Telling rings apart")
    search = _RingSearch(scan, tube, wire, free)
    # The clearest come first, so that no wave that nearly fits takes an uneven ring's wire.
    search.try_waves(LEAST_SEEN, CLEARLY_SEEN)
    if len(search.joined) > max(len(search.rings), 4):
        search.take_joined()
    has_chains = search.try_chains(known, progress)
    search.try_ways(CLEARLY_SEEN)
    search.try_waves(LEAST_SEEN, WELL_SEEN)
    search.take_joined()
    search.try_ways(WELL_SEEN)
    if search.rings and not has_chains:
        # A ring inside another stands out once that is taken away, but for what they share.
        search.try_waves(LEAST_OWN, WELL_SEEN)
    free[search.taken] = False
    return search.rings


class _RingSearch:
    def __init__(self, scan: SmoothedScan, tube: Tube, wire: TracedWire, free: np.ndarray) -> None:
        self.scan, self.tube, self.wire, self.free = scan, tube, wire, free
        self.on_wall = tube.holds(wire.points, 0.5)
        self.taken, self.helical = np.zeros((2, len(wire)), bool)
        self.rings: list[np.ndarray] = []
        self.joined: list[np.ndarray] = []
        """Loops whose struts run on at their peaks. They wait, for the outline of two rings that
        cross is such a loop too."""

    @property
    def candidates(self) -> np.ndarray:
        return self.free & self.on_wall & ~self.helical

    def try_waves(self, least_own: float, least_seen: float) -> None:
        if not self._enough_left():
            return
        waves = regular_waves(self.tube, self.wire[self.candidates], least_own)
        while len(waves):
            wave, waves = waves[0], waves[1:]
            self._consider(wave_line(self.tube, wave), least_own, least_seen)
            waves = waves[~_alike(wave, waves)]

    def try_ways(self, least_seen: float) -> None:
        if self._enough_left():
            for way in ways_around(self.tube, self.wire[self.candidates]):
                self._consider(way, LEAST_SEEN, least_seen)

    def try_chains(self, known: Sequence[np.ndarray], progress: Progress) -> bool:
        """Gives whether there were any."""
        if not self._enough_left():
            return False
        # A ring that spans a fork is far from round.
        near = self.tube.holds(self.wire.points, 0.35 * np.median(self.tube.radii))
        free, before, width = (self.free & ~self.helical)[near], len(self.rings), self.scan.width
        known = [*known, *self.rings]
        for line in strut_chains(self.scan, self.tube, self.wire[near], free, known, progress):
            if _share_seen(line, self.wire, ~self.taken, width) < 0.8 * LEAST_OWN:
                continue
            if not climbs(line, self.tube.axis_near(line.mean(0)), width):
                self._take(line)
        return len(self.rings) > before

    def take_joined(self) -> None:
        for line in self.joined:
            if _share_seen(line, self.wire, ~self.taken, self.scan.width) > LEAST_SEEN:
                self._take(line)
        self.joined = []

    def _enough_left(self) -> bool:
        left = self.wire.lengths[self.candidates & ~self.taken].sum()
        return bool(left > np.pi * self.tube.radii.min())

    def _consider(self, proposed: np.ndarray, least_own: float, least_seen: float) -> None:
        wire, width = self.wire, self.scan.width
        if _share_seen(proposed, wire, self.candidates, 2 * width) < 0.8 * least_own:
            return
        axis, preference = (
            self.tube.axis_near(proposed.mean(0)),
            self.on_wall * (0.3 + 0.7 * self.free),
        )
        line = _drawn_to(wire, preference, proposed, axis, width)
        seen = _share_seen(line, wire, self.on_wall, width)
        if seen < least_seen or _share_seen(line, wire, self.free, width) <= least_own:
            return
        if climbs(line, axis, width):
            self.helical |= wire.on(line, width)
        elif _share_seen(line, wire, ~self.taken, width) < 0.8 * least_own:
            return
        elif is_even(line, axis, width) and _is_lit(self.scan, line):
            if joined_peaks(line, fit_ring([line], axis), wire.tree, width)[0]:
                self.joined.append(line)
            else:
                self._take(line)

    def _take(self, line: np.ndarray) -> None:
        own, values = self.wire.on(line, self.scan.width), self.wire.values
        self.rings.append(line)
        self.taken |= own
        # What is twice as bright is two wires, and one of them is another ring's.
        self.free[own & (values < MERGED * np.median(values[own]))] = False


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
    wire: TracedWire, preference: np.ndarray, line: np.ndarray, axis: np.ndarray, width: float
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
        gaps, weights, along = _matches(
            wire, preference, moved[some], tangents_of(moved)[some], tolerance
        )
        across = weights[:, None, None] * (np.eye(3) - along[:, :, None] * along[:, None])
        normal = (pairs.T @ across.reshape(-1, 9)).reshape(count, count, 3, 3)
        normal = normal.transpose(0, 2, 1, 3).reshape(3 * count, -1)
        pull = (modes[some].T @ np.einsum("nij,nj->ni", across, gaps)).ravel()
        offsets += np.linalg.solve(normal + np.diag(stiffness + 0.1), pull - stiffness * offsets)
        moved = line + modes @ offsets.reshape(count, 3)
        moved[-1] = moved[0]
    return closed(moved[:-1])


def _is_lit(scan: SmoothedScan, line: np.ndarray) -> bool:
    """Whether the scan shows wire nearly all the way round."""
    values, _, hessians = scan.at(line)
    strength = cross_curvature(hessians, tangents_of(line))
    inside = scan.region.holds(scan.region.to_index(line))
    # Beside a marker the curvature is lost too, but not the brightness.
    dim = inside & (values < np.quantile(values[inside], 0.4))
    dark = dim & (strength < DARK * np.median(strength[inside]))
    return bool(dark.mean() < MOST_DARK)


def _matches(
    wire: TracedWire, preference: np.ndarray, at: np.ndarray, tangents: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point, the step to the wire that suits it, a weight, and that wire's tangent."""
    nearest = wire.tree.query(at, 5)[1].clip(0, len(wire) - 1)
    gaps = wire.points[nearest] - at[:, None]
    cosines = np.abs(dot(wire.tangents[nearest], tangents[:, None]))
    misfit = (
        dot(gaps, gaps) / tolerance**2
        + 8 * (1 - cosines)
        + 3 * (1 / (preference[nearest] + 0.03) - 0.97)
    )
    best = np.arange(len(at)), misfit.argmin(1)
    weights = 1 / (1 + misfit[best]) ** 2
    return gaps[best], weights / weights.mean(), wire.tangents[nearest[best]]
