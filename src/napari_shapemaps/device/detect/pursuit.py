"""Explaining an unrolled wall by rings and helices, the cheapest first (matching pursuit).

Each one that is taken is subtracted as the scanner would have shown it. So where layers cross, what
is left of the crossing is the other layer's.
"""

import heapq
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.device.detect.lap_search import Apex, Sheet, apexes_at, best_ways, lap_line
from napari_shapemaps.device.detect.wire_pattern import WirePattern, blurred, sampled
from napari_shapemaps.device.lines import resampled
from napari_shapemaps.vectors import harmonics, unit

WORST_APEX, WORST_LAP = 0.55, 0.7
"""Costs. Clear wire has about 0.1, and bare wall 1."""
CLIMB = 3.0
"""Wire widths by which a helix rises in a turn, at least. Closer turns would merge."""
LEAST_TURNS = 1.5
"""Of a helix."""
MESHED = 0.6
"""The concordance of a mesh with its mirror image in a row of nodes, at least."""
LANE, BRIGHTER = 0.1, 0.85
"""What a line between two rings stays under, and in what share of its places."""
ENOUGH_ROWS = 5
"""That show a tube to be a mesh."""
SHARP_ROW, BEND = 0.25, 0.14
"""Costs: of a row whose crowns show as such, and of what their bends add to a straight way."""
ROUNDS = 3
"""Of looking for apexes again, in what is left."""
LIT_APEX, LEFT_OVER = 0.6, 0.3
"""Of the usual wire: what an apex shows at least, at first and once other laps are subtracted."""
SAME_HEIGHT = 0.15
"""The share, beyond a millimetre, by which the struts of one ring differ in height."""
LEAST_STRUT = 4
"""Wire widths of height from which struts show as such, and not as the waves of a hoop."""
TRIMMED = 0.3
"""The share of a helix's slopes that is left out at each end, for its mean."""
STEADY_RISE, SLIP = 0.7, 0.6
"""Of the rise of a helix's first turn: what all keep on average, and by what one may differ."""
AS_GOOD = 0.05
"""The cost within which a closed lap is preferred to one open turn."""
SAME_WIRE, REPEATED = 1.4, 0.75
"""Wire widths within which two laps are on one wire, and the share of a lap that then repeats."""

Course = Literal["ring", "helix", "mesh", "cut off"]


class Way(NamedTuple):
    cost: float
    crowns: np.ndarray
    course: Course
    apex: Apex
    is_joined: bool = False
    """Whether no dark lane parts it from the wire beyond its crowns."""


@dataclass(eq=False)
class Lap:
    """A ring, a row of a mesh, or a whole helix."""

    way: Way
    pixels: np.ndarray
    """(n, 2), about a pixel apart."""
    rows: slice
    image: np.ndarray
    """What it adds to those rows of the pattern."""
    fit: float = 0.0
    """The correlation of `image` with what the other laps leave."""


def find_laps(pattern: WirePattern) -> list[Lap]:
    pursuit = _Pursuit(pattern)
    for _ in range(ROUNDS):
        count = len(pursuit.laps)
        pursuit.take_all()
        if len(pursuit.laps) == count:
            break
        pursuit.backfit(count)
    for lap in pursuit.laps:
        lap.fit = pursuit.fit(lap)
    return [
        lap for i, lap in enumerate(pursuit.laps) if not _repeats(lap, pursuit.laps[:i], pattern)
    ]


def _repeats(lap: Lap, earlier: list[Lap], pattern: WirePattern) -> bool:
    """Whether a lap runs along others, which were not subtracted in full."""
    others = [other.pixels for other in earlier if _overlap(lap.way, other.way)]
    if not others:
        return False
    rows, columns = pattern.wire.shape
    box = np.array([2 * rows, columns])
    # A tiny negative number needs two rounds to come inside the box.
    tree = KDTree(np.concatenate(others) % box % box, boxsize=box)
    return bool(
        np.mean(tree.query(lap.pixels[::2] % box)[0] < SAME_WIRE * pattern.width) > REPEATED
    )


class _Pursuit:
    def __init__(self, pattern: WirePattern) -> None:
        wall, self.pattern, self.rest = pattern.wall, pattern, pattern.wire.copy()
        heights = np.cumsum(wall.stretch, axis=0) * wall.row_step
        self.sheet = Sheet(self.rest, heights, wall.column_steps, 2.5 * pattern.width)
        self.columns = self.rest.shape[1]
        self.laps: list[Lap] = []
        self.courses: Counter[Course] = Counter()
        self.rings_touch = False
        """Whether what looks like a mesh has shown itself to be rings that meet at their crowns."""
        lit = np.quantile(pattern.wire, BRIGHTER, axis=1) > LANE
        self.far_from_lanes = ndimage.minimum_filter1d(lit, 2 * round(6 * pattern.width) + 1)

    def take_all(self) -> None:
        """Lazily: an apex is traced, and a way traced again, only when it seems the cheapest."""
        apexes = self._apexes()
        places = np.reshape([(c.row, c.column, c.height) for c in apexes], (-1, 3))
        waiting = sorted((apex.cost, index, 0) for index, apex in enumerate(apexes))
        ways: dict[int, Way] = {}
        is_on_a_way = np.zeros(len(apexes), bool)
        while waiting:
            _, index, known = heapq.heappop(waiting)
            apex, way = apexes[index], ways.get(index)
            if (not way and is_on_a_way[index]) or self.rest[apex.row, apex.column] < LEFT_OVER:
                continue
            if not way and self._is_amid_a_mesh(apex):
                continue
            is_stale = way and way.course == "mesh" and self.rings_touch
            if way and not is_stale and not any(_overlap(way, it.way) for it in self.laps[known:]):
                if way.course == "helix" and self._is_amid_a_mesh(apex):
                    continue
                whole = self._wound_out(way) if way.course == "helix" else way
                if whole:
                    self.laps.append(self._subtracted(whole))
                continue
            ways[index] = way = self._traced(apex)
            self.courses[way.course] += way.cost < WORST_LAP
            if way.cost < WORST_LAP:
                heapq.heappush(waiting, (way.cost, index, len(self.laps)))
                offsets = np.abs(places[:, None, :2] - way.crowns % [np.inf, self.columns])
                as_tall = np.abs(places[:, 2] - apex.height) < 1 + SAME_HEIGHT * apex.height
                is_on_a_way |= as_tall & (offsets.max(2).min(1) < 3)

    def backfit(self, first_new: int) -> None:
        """Trace rings again that share wall with newer ones, now that those are subtracted."""
        for index, lap in enumerate(self.laps):
            newer = self.laps[max(first_new, index + 1) :]
            if lap.way.course == "ring" and any(_overlap(lap.way, it.way) for it in newer):
                self.rest[lap.rows] += lap.image
                again = self._traced(lap.way.apex)
                is_ring = again.course == "ring" and again.cost < WORST_LAP
                self.laps[index] = self._subtracted(again if is_ring else lap.way)

    def fit(self, lap: Lap) -> float:
        weights = blurred(np.abs(lap.image), 1.5) * ~self.pattern.hidden[lap.rows]
        seen = (lap.image + self.rest[lap.rows]).clip(-1.5, 2)
        norms = (weights * lap.image**2).sum() * (weights * seen**2).sum()
        return float((weights * lap.image * seen).sum() / np.sqrt(norms + 1e-9))

    def _is_amid_a_mesh(self, apex: Apex) -> bool:
        """A mesh has countless ways around it, and a few tell what it is."""
        is_mesh = self.courses["mesh"] > max(ENOUGH_ROWS, self.courses["ring"])
        return is_mesh and bool(self.far_from_lanes[apex.row])

    def _apexes(self) -> list[Apex]:
        tips = -ndimage.gaussian_filter(self.rest, 1, (2, 0), mode=("nearest", "wrap"))
        summits = tips == ndimage.maximum_filter(tips, 5, mode=("nearest", "wrap"))
        apexes = apexes_at(self.sheet, np.argwhere(summits & (self.rest > LIT_APEX)), WORST_APEX)
        rows = np.reshape([(c.row, c.column, c.way * c.height, c.width) for c in apexes], (-1, 4))
        steps = rows[:, 2:] / [self.pattern.wall.row_step, 1]
        in_mesh = self.pattern.crossings(rows[:, :2], steps) & self._has_struts(steps)
        in_mesh &= not self.rings_touch
        return [apex for apex, meshed in zip(apexes, in_mesh, strict=True) if not meshed]

    def _has_struts(self, steps: np.ndarray) -> np.ndarray:
        """Hoops have no crowns at which to cross, and saddles can touch at theirs."""
        steps = np.abs(steps)
        return (steps[:, 0] > LEAST_STRUT * self.pattern.width) & (steps[:, 1] < self.columns / 5)

    def _traced(self, apex: Apex) -> Way:
        closed, lap, opened, onward = best_ways(self.sheet, apex, 1, WORST_LAP)
        is_open = abs(onward[-1, 0] - onward[0, 0]) > CLIMB * self.pattern.width
        if is_open and self._climbs(onward) and (opened < closed or self._climbs(lap)):
            return Way(opened, onward, "helix", apex)
        return self._closed(closed, lap, apex)

    def _closed(self, cost: float, crowns: np.ndarray, apex: Apex) -> Way:
        steps = np.diff(crowns, axis=0)
        if cost >= WORST_LAP or len(steps) < 6 or self._has_struts(steps).mean() < 0.5:
            return Way(cost, crowns, "ring", apex)
        sides = [self._beyond(crowns[side:-1:2], steps[side::2, 0].mean()) for side in (0, 1)]
        is_mesh = any(is_joined and likeness > MESHED for is_joined, likeness in sides)
        if is_mesh and cost < SHARP_ROW and not self.rings_touch:
            self.rings_touch = self._cost_of_two_rows(apex) > cost + BEND
        if self.rings_touch:
            return Way(cost, crowns, "ring", apex)
        return Way(cost, crowns, "mesh" if is_mesh else "ring", apex, any(it for it, _ in sides))

    def _cost_of_two_rows(self, apex: Apex) -> float:
        """Of a way whose struts run straight through a row of nodes, as they can in a true mesh."""
        tall = apex._replace(height=2 * apex.height, width=2 * apex.width)
        return best_ways(self.sheet._replace(wire=self.pattern.wire), tall, 1, 1.0)[2]

    def _beyond(self, crowns: np.ndarray, drop: float) -> tuple[bool, float]:
        """Whether wire runs on past one side's crowns, and how like their mirror image it is."""
        width, columns = self.pattern.width, np.arange(self.columns)
        waves = [harmonics(at * 2 * np.pi / self.columns, 1) for at in (crowns[:, 1], columns)]
        level = waves[1] @ np.linalg.lstsq(waves[0], crowns[:, 0])[0]

        def lines(inwards: np.ndarray) -> np.ndarray:
            rows = level + np.sign(drop) * inwards[..., None]
            pixels = np.stack(np.broadcast_arrays(rows, columns), axis=-1)
            return sampled(self.pattern.wire, pixels).clip(-1, 1.5)

        lanes = np.quantile(lines(-width * np.arange(0, 3.1, 0.75)), BRIGHTER, axis=1)
        if lanes.min() < LANE:
            return False, 0.0
        # In a mesh, the cheapest crowns lie a little past the nodes.
        reach = np.outer([1, -1], np.linspace(2.5 * width, max(0.45 * abs(drop), 4 * width), 5))
        values = lines(np.add.outer(width * np.arange(-1.5, 2.1, 0.4), reach))
        before, beyond = np.moveaxis(values - values.mean(-1, keepdims=True), 1, 0)
        likeness = 2 * (before * beyond).sum((1, 2)) / (before**2 + beyond**2 + 1e-9).sum((1, 2))
        return True, float(likeness.max())

    def _climbs(self, crowns: np.ndarray) -> bool:
        return len(crowns) > 6 and abs(self._rise(crowns)) > CLIMB * self.pattern.width

    def _rise(self, crowns: np.ndarray) -> float:
        """Rows for each turn: a trimmed mean, which neither a tilt nor one slip changes."""
        steps = crowns[2:] - crowns[:-2]
        slopes, outer = np.sort(steps[:, 0] / steps[:, 1]), int(TRIMMED * len(steps))
        return float(slopes[outer : len(slopes) - outer].mean() * self.columns)

    def _wound_out(self, way: Way) -> Way | None:
        """The whole helix that a turn belongs to, or else the ring that the turn went astray on."""
        last = self.columns - 1
        mirrored = self.sheet._replace(
            wire=self.rest[:, ::-1].copy(), heights=self.sheet.heights[:, ::-1].copy()
        )
        start, rise = way.apex._replace(column=last - way.apex.column), self._rise(way.crowns)
        back = self._wound(mirrored, start, -rise, (way.cost + 1) / 2) * [1, -1] + [0, last]
        onward = self._wound(self.sheet, way.apex, rise, (way.cost + 1) / 2)
        crowns = np.concatenate([back[:0:-1], onward])
        rows, columns = (crowns[-2:] - crowns[:2]).mean(0) if len(crowns) > 1 else (0, 0)
        if (
            columns > LEAST_TURNS * self.columns
            and rows / rise > STEADY_RISE * columns / self.columns
        ):
            return way._replace(crowns=crowns)
        closed, lap = best_ways(self.sheet, way.apex, 1, WORST_LAP)[:2]
        is_amid = any(it.way.course == "helix" for it in self.laps)
        if closed > way.cost + AS_GOOD and (is_amid or self._climbs(lap)):
            return way
        ring = self._closed(closed, lap, way.apex)
        return ring if ring.cost < WORST_LAP else None

    def _wound(self, sheet: Sheet, apex: Apex, rise: float, most: float) -> np.ndarray:
        """The crowns from an apex on, two turns at a time, for as long as they rise alike."""
        crowns = np.array([[apex.row, apex.column]], float)
        while True:
            more = best_ways(sheet, apex, 2, most)[3]
            more[:, 1] += crowns[-1, 1] - apex.column
            is_whole = np.ptp(more[:, 1]) > 1.8 * self.columns
            # The last struts were chosen without regard to what follows them.
            crowns = np.concatenate([crowns, more[1 : len(more) - 2 * is_whole]])
            # At its end, a way may slip onto the turn before and go round on that.
            rows, columns = (crowns[1:] + crowns[:-1]).T / 2
            after = np.flatnonzero(columns > crowns[0, 1] + 1.1 * self.columns)
            rises = (
                rows[after] - np.interp(columns[after] - self.columns, columns, rows)
                if len(after)
                else after
            )
            slips = after[np.abs(rises / rise - 1) > SLIP]
            if len(slips) or not is_whole:
                return crowns[: slips.min(initial=len(crowns))]
            way = apex.way * (1 if len(more) % 2 else -1)
            row, column = crowns[-1].astype(int).tolist()
            apex = apex._replace(row=row, column=column % self.columns, way=way)

    def _subtracted(self, way: Way) -> Lap:
        pattern, pixels = self.pattern, self._centred(way)
        margin = 7 * pattern.width
        rows = slice(max(int(pixels[:, 0].min() - margin), 0), int(pixels[:, 0].max() + margin) + 1)
        rest, shown = self.rest[rows], ~pattern.hidden[rows]
        sharp = blurred(_drawn(pixels[1:] - [rows.start, 0], rest.shape), 0.7 * pattern.width)
        near = (sharp > 0.02 * sharp.max()) & shown
        sharp = pattern.detail_of(sharp) / pattern.usual[rows]
        # The scanner's blur is not known, and thick slices smear one way more than the other.
        smears = [blurred(sharp, sigma) for sigma in ((pattern.width, 0), (0, pattern.width))]
        bases = np.array([sharp, *smears])
        image = np.tensordot(np.linalg.lstsq(bases[:, near].T, rest[near])[0], bases, 1) * shown
        rest -= image
        return Lap(way, pixels, rows, image)

    def _centred(self, way: Way) -> np.ndarray:
        """The line of a way, moved sideways onto the crest of its wire."""
        line = resampled(lap_line(way.crowns, self.columns), 1.0)
        normals = unit(np.gradient(line, axis=0))[:, ::-1] * [1, -1]
        mode = "nearest" if way.course == "helix" else "wrap"
        for _ in range(3):
            left, here, right = sampled(
                self.rest, line + np.multiply.outer([-1.5, 0, 1.5], normals)
            )
            newton = 0.75 * (right - left) / np.maximum(2 * here - left - right, 0.7)
            steps = newton.clip(-0.7, 0.7)[:, None] * normals
            line = line + ndimage.gaussian_filter1d(steps, 2.5 * self.pattern.width, 0, mode=mode)
        return line


def _overlap(first: Way, second: Way) -> bool:
    one, other = first.crowns[:, 0], second.crowns[:, 0]
    return bool(one.min() < other.max() + 3 and other.min() < one.max() + 3)


def _drawn(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image in which each of `pixels` is shared among its four neighbours."""
    cells = np.floor(pixels).astype(int)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    shares = (1 - np.abs(cells - pixels[:, None])).prod(-1)
    flat = np.ravel_multi_index(cells.reshape(-1, 2).T, shape, ("clip", "wrap"))
    return np.bincount(flat, shares.ravel(), np.prod(shape)).reshape(shape).astype(np.float32)
