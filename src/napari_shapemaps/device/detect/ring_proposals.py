"""Closed lines that might be rings: regular waves, and the shortest ways around a tube."""

import numpy as np
from scipy import sparse

from napari_shapemaps.compiling import compiled
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.lines import closed
from napari_shapemaps.device.tubes import Tube

TALLEST = 32.0
"""Millimetres from the top of a ring to its bottom."""
SHORTEST_WAVE = 3.0
"""Millimetres from peak to peak. CT does not tell closer struts apart."""
HEIGHT_STEP = 0.25
"""Millimetres between the heights of a wave that the struts vote on."""
TURN_BINS = 20
"""For how far a wave is turned about the tube, within one of its periods."""
TRIED = 5
"""Waves that are tried at each station."""
SHARPNESS = 0.93
"""Of the proposed wave, between a sine (0) and a triangle (1)."""
LONGEST_JUMP = 4.0
"""Millimetres between two traced lines that a way around may cross."""


def regular_waves(tube: Tube, wire: TracedWire, least_share: float) -> np.ndarray:
    """Rows of share seen, station, peaks, phase and half height, the likeliest first.

    Where rings cross, only their regularity tells which strut is whose. At a ring's middle, its
    struts pass at even angles, in turn up and down. So those crossings vote for the number of peaks
    and the phase, and then all the wire nearby votes for the height.
    """
    along = tube.places(wire.points).along
    order = np.argsort(along)
    stations = np.arange(0, len(tube.along), 2)
    reach = np.minimum(TALLEST / 2, 2 + 2 * tube.radii[stations])
    spans = np.searchsorted(along[order], tube.along[stations, None] + np.outer(reach, [-1.3, 1.3]))
    waves = _vote(
        wire.points[order],
        wire.tangents[order],
        float(wire.lengths.mean()),
        tube.centreline[stations],
        tube.frames[stations],
        tube.radii[stations],
        reach,
        spans,
    )
    waves[..., 1] = stations[:, None]
    waves = waves[waves[..., 0] > least_share]
    # The outline of two rings that cross is a wave too, as well seen as they are but less tall.
    return waves[np.argsort(-waves[:, 0] - 0.15 * np.log1p(waves[:, 4]), kind="stable")]


def wave_line(tube: Tube, row: np.ndarray) -> np.ndarray:
    """The closed line of one row of `regular_waves`."""
    station, peaks, phase, half_height = int(row[1]), *row[2:]
    angle = np.linspace(0, 2 * np.pi, int(40 * peaks) + 1)
    heights = half_height * wave(peaks * angle + phase)
    outline = tube.wall(tube.along[[station]], angle)[0]
    return closed(outline + np.outer(heights, tube.frames[station, 2]))


def ways_around(tube: Tube, wire: TracedWire) -> list[np.ndarray]:
    """Closed lines along the wire that go once around the tube, the least broken first."""
    angle = tube.places(wire.points).angle
    ends = np.flatnonzero(np.diff(wire.line, prepend=-1) | np.diff(wire.line, append=-1))
    steps = np.flatnonzero(np.diff(wire.line) == 0)
    near = wire.tree.query_ball_point(wire.points[ends], LONGEST_JUMP)
    jumps = np.c_[np.repeat(ends, [len(each) for each in near]), np.concatenate(near)].astype(int)
    jumps = np.unique(np.sort(jumps[np.ptp(jumps, axis=1) > 1]), axis=0)
    pairs = np.concatenate([np.c_[steps, steps + 1], jumps])
    length = np.linalg.norm(np.diff(wire.points[pairs], axis=1)[:, 0], axis=1)
    cost = np.where(np.arange(len(pairs)) < len(steps), 0.02 * length, 1 + length**2)

    # Two copies of the wire, joined at a seam: a way around leads from a point to its own copy.
    count = len(wire)
    turned = np.round(np.diff(angle[pairs], axis=1) / (2 * np.pi)).astype(int) * [1, -1]
    seam = turned.any(1)
    edges = np.concatenate(
        [pairs[~seam], pairs[~seam] + count, pairs[seam] + count * (turned[seam] > 0)]
    )
    costs = np.concatenate([cost[~seam], cost[~seam], cost[seam]])
    graph = sparse.csr_array((costs, edges.T.astype(np.int32)), shape=(2 * count,) * 2)
    starts = np.flatnonzero(np.diff(np.floor(angle * 1.5 / np.pi + 0.25) % 3) != 0)
    starts = starts[wire.line[starts] == wire.line[starts + 1]]
    if not len(starts):
        return []
    limit = 12 * LONGEST_JUMP**2
    totals, previous = sparse.csgraph.dijkstra(graph, False, starts, True, limit=limit)
    totals = totals[np.arange(len(starts)), starts + count]
    ways, used = [], np.zeros(count, bool)
    for row in np.argsort(totals)[: np.isfinite(totals).sum()]:
        path = [starts[row] + count]
        while path[-1] != starts[row]:
            path.append(previous[row, path[-1]])
        way = np.array(path[1:]) % count
        if used[way].mean() < 0.5:
            used[way] = True
            ways.append(closed(wire.points[way]))
    return ways


@compiled
def wave(angle: np.ndarray) -> np.ndarray:
    return np.arcsin(SHARPNESS * np.sin(angle)) / np.arcsin(SHARPNESS)


@compiled(fastmath=True)
def _vote(
    points: np.ndarray,
    tangents: np.ndarray,
    step: float,
    centres: np.ndarray,
    frames: np.ndarray,
    radii: np.ndarray,
    reach: np.ndarray,
    spans: np.ndarray,
) -> np.ndarray:
    waves = np.zeros((len(centres), TRIED, 5))
    shape = wave(np.arange(256) * (2 * np.pi / 256))
    for station in range(len(centres)):
        near, radius = slice(spans[station, 0], spans[station, 1]), radii[station]
        local = _unrolled(points[near], tangents[near], centres[station], frames[station])
        phases = _phase_votes(local, min(int(2 * np.pi * radius / SHORTEST_WAVE), 24))
        for tried in range(TRIED):
            peaks, phase = _take_best(phases)
            if not peaks:
                break
            heights = _height_votes(local, shape, peaks, phase, radius, reach[station])
            row, seen = waves[station, tried], 0.0
            for j in range(len(heights) - 1):
                seen += step * heights[j]
                share = seen / np.hypot(2 * np.pi * radius, 4 * peaks * j * HEIGHT_STEP)
                if share > row[0]:
                    row[0], row[2], row[3], row[4] = (
                        share,
                        peaks,
                        2 * np.pi * phase,
                        j * HEIGHT_STEP,
                    )
    return waves


@compiled(fastmath=True)
def _unrolled(
    points: np.ndarray, tangents: np.ndarray, centre: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """Rows of each point's angle in turns and its height, and its wire's rise and run."""
    local = np.empty((len(points), 4))
    for i in range(len(points)):
        x = y = z = tx = ty = rise = 0.0
        for j in range(3):
            offset, tangent = points[i, j] - centre[j], tangents[i, j]
            x, y, z = x + offset * frame[0, j], y + offset * frame[1, j], z + offset * frame[2, j]
            tx, ty = tx + tangent * frame[0, j], ty + tangent * frame[1, j]
            rise += tangent * frame[2, j]
        run = (x * ty - y * tx) / np.hypot(x, y)
        local[i, 0], local[i, 1] = np.arctan2(y, x) / (2 * np.pi) + 1, z
        local[i, 2], local[i, 3] = rise * np.sign(run), abs(run)
    return local


@compiled(fastmath=True)
def _phase_votes(local: np.ndarray, most: int) -> np.ndarray:
    """(peaks, phase): the votes of the wire that crosses the middle plane."""
    phases = np.zeros((most + 1, TURN_BINS))
    for i in range(len(local)):
        turns, z, rise = local[i, 0], local[i, 1], local[i, 2]
        for peaks in range(2, most + 1 if abs(z) < 1.2 else 0):
            at = (peaks * (2 - turns) + 0.5 * (rise < 0)) * TURN_BINS
            phases[peaks, int(at) % TURN_BINS] += abs(rise) * (1 - at % 1)
            phases[peaks, int(at + 1) % TURN_BINS] += abs(rise) * (at % 1)
    return phases


@compiled(fastmath=True)
def _take_best(phases: np.ndarray) -> tuple[int, float]:
    """The peaks and the phase in turns with the most votes, which are then taken away."""
    record, peaks, phase = 0.0, 0, 0.0
    for k in range(2, len(phases)):
        for j in range(TURN_BINS):
            left, right = phases[k, j - 1], phases[k, (j + 1) % TURN_BINS]
            total = left + phases[k, j] + right
            # A wave of k peaks has 2k crossings; three times as many peaks fit them too.
            if (total + phases[k, j] / 2) / k**0.3 > record:
                record = (total + phases[k, j] / 2) / k**0.3
                peaks, phase = k, (j + (right - left) / total) / TURN_BINS
    for j in range(-2, 3):
        phases[peaks, (round(phase * TURN_BINS) + j) % TURN_BINS] = 0
    return peaks, phase


@compiled(fastmath=True)
def _height_votes(
    local: np.ndarray, shape: np.ndarray, peaks: int, phase: float, radius: float, reach: float
) -> np.ndarray:
    """How many more points lie on the wave at each half height than at the one before."""
    heights = np.zeros(int(reach / HEIGHT_STEP) + 2)
    for i in range(len(local)):
        turns, z, rise, run = local[i, 0], local[i, 1], local[i, 2], local[i, 3]
        at = int((peaks * turns + phase + 1) * 256) % 256
        level = shape[at] + 1e-6
        if abs(level) < 0.8 and rise * (1 if (at + 64) % 256 < 128 else -1) < 0:
            continue
        slack = (0.5 + 0.03 * radius) / max(run, 0.25)
        low, high = (z - slack) / level, (z + slack) / level
        low, high = min(low, high), max(low, high)
        if abs(level) < 0.6:  # a strut's own slope says how tall its wave is
            own = abs(rise) / max(run, 0.05) * radius * 1.35 / peaks
            low, high = max(low, 0.55 * own - 0.5), min(high, 1.6 * own + 0.5)
        first = max(int(low / HEIGHT_STEP + 1), 0)
        stop = min(int(min(high, TALLEST) / HEIGHT_STEP + 1), len(heights) - 1)
        if first < stop:
            heights[first] += 1
            heights[stop] -= 1
    return heights
