"""Zigzag rings as chains of straight struts of one length.

A real ring opens unevenly, so no regular wave fits it, and where layers lie in each other its
struts merge with their neighbours, so no traced line follows it. But its wire was bent on a jig:
however it opens, all its struts are equally long. So the scan itself is searched for the best
chain of such struts that goes up and down in turn, once around the tube.
"""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.ring_proposals import TALLEST, wave
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.lines import closed, cross_curvature, curvature_along, tangents_of
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.progress import Progress
from napari_shapemaps.vectors import dot, lengths, unit

WORST_MISFIT = 1.2
"""Of a chain. A ring on its own has about 0.4."""
SHEET = 1.5
"""The misfit of a strut that is drawn anywhere on an even sheet of metal."""
UNEQUAL = 0.15
"""The share by which a strut's length may differ from that of the chain's first."""
STEPS = (0.5, 0.3, 0.7, 0.14, 0.86, 0.4, 0.6, 0.22, 0.78)
"""Where a strut is looked at, in the order that rules out most pairs of crowns soonest."""
SLENDER = 0.45
"""The distance between struts, over their length, beyond which they count less. Any mesh is full of
wide zigzags, and a true one is clear enough to bear that."""
SHORTEST_STRUT = 7.5
"""Wire widths along the tube."""
FAINT = 0.35
"""Of a wire's height: where a strut is dimmer than this, there is none."""
MOST_STRUTS = 4
"""That are kept of those which leave a crown on one side and are about equally long."""


def strut_chains(
    scan: SmoothedScan,
    tube: Tube,
    wire: TracedWire,
    free: np.ndarray,
    known: Sequence[np.ndarray],
    progress: Progress,
) -> Iterator[np.ndarray]:
    """Closed lines near the `free` wire, best first, each mostly off the `known` and the others."""
    struts = _Struts(scan, tube, wire, free)
    for line in known:
        struts.explain(line)
    # Any ring has a strut that goes down in the first third of the turn.
    starts = np.flatnonzero((struts.angles < -np.pi / 3) & (struts.misfits < WORST_MISFIT))
    starts = starts[_ranks(struts.misfits[starts], struts.ends[starts, 0]) < 2]
    waiting: list[tuple[float, int]] = []
    for done, start in enumerate(starts.tolist()):
        progress(done / len(starts), "Telling rings apart")
        heapq.heappush(waiting, (struts.best_lap(start)[0], start))
    while waiting and waiting[0][0] < WORST_MISFIT:
        start = heapq.heappop(waiting)[1]
        misfit, chain = struts.best_lap(start)
        if misfit > WORST_MISFIT or struts.explained[chain].mean() > 1 / 3:
            continue
        if waiting and misfit > waiting[0][0]:  # misfits only rise as rings are found
            heapq.heappush(waiting, (misfit, start))
            continue
        line = struts.line(chain)
        struts.explain(line)
        yield line


class _Struts:
    """All straight stretches from a crown down to another that are bright throughout."""

    def __init__(self, scan: SmoothedScan, tube: Tube, wire: TracedWire, free: np.ndarray) -> None:
        self.scan, self.tube, width = scan, tube, scan.width
        aside = 4 * width * tube.places(wire.points[::4]).outward
        beside = [scan.at(wire.points[::4] + side * aside)[0] for side in (1, -1)]
        self.floor = np.quantile(np.mean(beside, 0), 0.25)
        self.height = max(np.quantile(wire.values, 0.1) - self.floor, 1)
        """Of one wire above the `floor`."""
        self.sharpness = np.quantile(wire.contrast / self._above(wire.values), 0.75) / width**2
        """A lone wire's curvature across it, for each unit of its height."""
        self.crowns, bends = self._crowns(wire.points[free])
        self.places = tube.places(self.crowns)
        ends, ridges = self._lit(self._pairs())
        endings = self._endings(ends)
        # A strut is a ridge all along, fades past both ends, and turns at each of them.
        turning = 2 * bends[ends].clip(0, 0.5).mean(1)
        misfits = 2 - ridges.clip(0, 1) - (endings.mean(1) + turning) / 2
        angles = _wrapped(self.places.angle[ends[:, 0]] + self._turns(ends) / 2)
        # Short pieces fit a tangle best, so each length keeps its own best struts.
        sizes = np.log(lengths(self._steps(ends))) // UNEQUAL
        ranks = np.minimum(*(_ranks(misfits, at + sizes / 100) for at in ends.T))
        kept = np.flatnonzero((ranks < MOST_STRUTS) & (misfits < SHEET + 0.2))
        kept = kept[np.argsort(angles[kept])]
        self.ends = ends[kept]
        """(strut, 2): the upper and the lower crown. Struts are in the order of their angles."""
        self.angles, self.misfits = angles[kept], misfits[kept]
        self.lengths = lengths(self._steps(self.ends))
        self.samples = np.stack([self._at(self.ends, step) for step in STEPS[:5]], axis=1)
        self.explained = np.zeros(len(kept))
        """The share of each that lies along a ring."""
        self.levels = self.places.along[self.ends].mean(1)

    def best_lap(self, start: int) -> tuple[float, np.ndarray]:
        """The least misfit of a chain that begins down this strut, and the chain's struts."""
        radius = self.tube.radii[self.places.station[self.ends[start, 0]]]
        unequal = np.abs(self.lengths / self.lengths[start] - 1)
        alike = (unequal < UNEQUAL) & (np.abs(self.levels - self.levels[start]) < radius)
        own = np.flatnonzero(alike)
        own = np.roll(own, -np.searchsorted(own, start))
        misfit, chain = _best_lap(
            self.ends[own],
            (self.angles[own] - self.angles[start]) % (2 * np.pi) / (2 * np.pi),
            self.misfits[own] + 4 * unequal[own],
            2 * np.pi * radius / self.lengths[start],
            1.3 * self.scan.width / (2 * np.pi * radius),
        )
        return misfit, own[chain]

    def explain(self, line: np.ndarray) -> None:
        """Take what a ring's wire accounts for as no evidence for another."""
        tree, width = KDTree(line), self.scan.width
        near = np.isfinite(tree.query(self.samples[:, 0], distance_upper_bound=3 * width)[0])
        distances, nearest = tree.query(self.samples[near])
        along = dot(tangents_of(line)[nearest], unit(self._steps(self.ends[near]))[:, None])
        share = ((distances < width) & (np.abs(along) > 0.95)).mean(1)
        self.explained[near] = np.minimum(self.explained[near] + share, 1)
        self.misfits[near] += share * np.maximum(SHEET - self.misfits[near], 0)

    def line(self, chain: np.ndarray) -> np.ndarray:
        """The closed line along a chain, with its crowns rounded."""
        ends, shares = self.ends[chain], np.linspace(0, 1, 20, endpoint=False)
        ends[1::2] = ends[1::2, ::-1]
        axes = unit(self.tube.frames[self.places.station[ends], 2].sum(1))
        drops = axes * dot(self._steps(ends), axes)[:, None]
        rounding = (1 + wave(np.pi * (shares - 0.5))) / 2 - shares
        points = [
            self._at(ends, at) + more * drops for at, more in zip(shares, rounding, strict=True)
        ]
        return closed(np.stack(points, axis=1).reshape(-1, 3))

    def _above(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values - self.floor, self.height)

    def _crowns(self, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bright places where brightness falls off along the tube, and how sharply it does."""
        scan, region, width = self.scan, self.scan.region, self.scan.width
        ball = np.argwhere(np.ones((9, 9, 9))) - 4
        ball = ball[lengths(ball / scan.wire_width) < 3.2]
        cells = region.to_index(near[::2]).round().astype(int)[:, None] + ball
        cells = np.unique(np.ravel_multi_index(cells.reshape(-1, 3).T, region.shape, "clip"))
        cells = cells[scan.image.ravel()[cells] > self.floor + FAINT * self.height]
        points = region.to_world(np.transpose(np.unravel_index(cells, region.shape)))
        places = self.tube.places(points)
        axes = self.tube.frames[places.station, 2]
        values, slopes, hessians = scan.at(points)
        bends = curvature_along(hessians, axes)
        curvatures = self.sharpness * self._above(values)
        uphill = slopes / curvatures[:, None]
        likely = (bends > 0.08 * curvatures) & (np.abs(dot(uphill, places.outward)) < 0.6 * width)
        likely = np.flatnonzero(likely & (values > self.floor + FAINT * self.height))
        likely = likely[np.argsort(-bends[likely])]
        neighbours = KDTree(points[likely]).query_ball_point(points[likely], 2.1 * width)
        kept = np.ones(len(likely), bool)
        for index, near in enumerate(neighbours):
            if kept[index]:
                kept[near], kept[index] = False, True
        chosen = likely[kept]
        return (points + 0.6 * uphill.clip(-width, width))[chosen], (bends / curvatures)[chosen]

    def _pairs(self) -> np.ndarray:
        ends = KDTree(self.crowns).query_pairs(TALLEST, output_type="ndarray")
        drops = np.diff(self.places.along[ends])[:, 0]
        ends[drops < 0] = ends[drops < 0, ::-1]
        least = np.maximum(SHORTEST_STRUT * self.scan.width, np.abs(self._sideways(ends)))
        return ends[(np.abs(drops) > least) & (np.abs(self._turns(ends)) < 0.9)]

    def _steps(self, ends: np.ndarray) -> np.ndarray:
        return self.crowns[ends[:, 1]] - self.crowns[ends[:, 0]]

    def _sideways(self, ends: np.ndarray) -> np.ndarray:
        return self._turns(ends) * self.tube.radii[self.places.station[ends[:, 0]]]

    def _turns(self, ends: np.ndarray) -> np.ndarray:
        return _wrapped(np.diff(self.places.angle[ends])[:, 0])

    def _at(self, ends: np.ndarray, share: float) -> np.ndarray:
        """A point of each strut, which bows out with the wall."""
        first, second = self.crowns[ends.T]
        bow = self._turns(ends) * self._sideways(ends) / 2
        outward = unit(self.places.outward[ends].sum(1))
        return first + share * (second - first + (1 - share) * bow[:, None] * outward)

    def _lit(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that wire joins, and how much of a lone wire's ridge each of them shows."""
        sums = np.zeros(len(ends))
        for done, step in enumerate(STEPS):
            values, _, hessians = self.scan.at(self._at(ends, step))
            tangents = unit(self._steps(ends))
            hessians /= self.sharpness * self._above(values)[:, None, None]
            ridges = cross_curvature(hessians, tangents)
            sums += ridges.clip(-0.2)
            lit = (values > self.floor + FAINT * self.height) & (sums > 0.25 * (done - 1))
            ends, sums = ends[lit], sums[lit]
        return ends, sums / len(STEPS)

    def _endings(self, ends: np.ndarray) -> np.ndarray:
        """(strut, 2): the share of its brightness that a strut has lost just past each crown."""
        onward = 2.5 * self.scan.width * unit(self._steps(ends))[:, None] * [[-1], [1]]
        beyond, before = (
            self.scan.at((self.crowns[ends] + side * onward).reshape(-1, 3))[0] for side in (1, -1)
        )
        return (1 - (beyond - self.floor) / self._above(before)).clip(0, 1).reshape(-1, 2)


def _ranks(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many values of its group are smaller than each."""
    order = np.lexsort((values, groups))
    return np.argsort(order) - np.searchsorted(groups[order], groups)


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


@compiled
def _best_lap(
    ends: np.ndarray, turns: np.ndarray, misfits: np.ndarray, girth: float, least_turn: float
) -> tuple[float, np.ndarray]:
    """The best way down the first strut and back to it, by dynamic programming.

    `turns` rise from 0 towards 1, and a misfit counts for the share of the turn that its strut
    covers. `girth` is the tube's, in strut lengths.
    """
    count = len(ends)
    # For each crown, the next strut that has it as its upper (0) or lower (1) end.
    last, following = np.full((ends.max() + 1, 2), -1), np.full((count + 1, 2), -1)
    for strut in range(count, -1, -1):
        for side in range(2):
            following[strut, side] = last[ends[strut % count, side], side]
            last[ends[strut % count, side], side] = strut
    totals, previous = np.full((count + 1, 2), np.inf), np.zeros((count + 1, 2), np.int64)
    totals[0, 1] = 0
    for strut in range(count):
        for side in range(2):
            other = following[strut, side]
            while other > 0 and totals[strut, side] < WORST_MISFIT * (turns[strut] + 0.15):
                turn = (turns[other] if other < count else 1) - turns[strut]
                misfit = (misfits[strut] + misfits[other % count]) / 2
                total = totals[strut, side] + turn * (misfit + 4 * max(turn * girth - SLENDER, 0))
                if turn > least_turn and total < totals[other, 1 - side]:
                    totals[other, 1 - side], previous[other, 1 - side] = total, strut
                other = following[other, side]
    chain = [previous[count, 1]]
    while chain[-1]:
        chain.append(previous[chain[-1], 1 - len(chain) % 2])
    return totals[count, 1], np.array(chain[::-1])
