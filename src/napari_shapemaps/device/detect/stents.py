"""What a tube's wall shows: how far it is stented, by what, and whether that is beyond doubt.

Bone and calcium have bright walls too. But a stent's is alike all the way round, and it is either
made of wire that goes around it, or so narrow that no scan could show that.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan, values_at
from napari_shapemaps.device.detect.cylinders import USUAL_GAP, longest_gap
from napari_shapemaps.device.detect.pursuit import Lap, find_laps
from napari_shapemaps.device.detect.wall_map import WallMap
from napari_shapemaps.device.detect.wire_pattern import WirePattern, blurred, sampled
from napari_shapemaps.device.lines import LINE_STEP, closed, resampled
from napari_shapemaps.device.tubes import SECTORS, Tube
from napari_shapemaps.vectors import cylindrical, frame_of, harmonics

LEAST_FIT = 0.62
"""The correlation of a lap that is wire, rather than a way through a tangle."""
CLEAR = 0.52
"""The cost under which a ring needs no others to bear it out."""
BRIDGING, VERY_CLEAR = 4.6, 0.33
"""The radius in mm under which a stent is nearly always a mesh, and the cost of a ring there."""
FAINTEST = 45.0
"""Hounsfield units by which wire stands out. That of 0.3 mm has twice this in slices of 3 mm."""
SURE_FIT = 0.75
"""Likewise, of one that makes its tube a stent."""
LIKE_THE_REST, AS_TEXTURED = 0.5, 0.7
"""Of the wall's usual brightness and detail: what a stented place has at least."""
DARK_SECTORS = 2
"""That a stented stretch may have, as at a fenestration or under a streak."""
EVEN, VERY_EVEN = 0.45, 0.6
"""The brightness of a stent's dimmer places over its brighter ones: of a branch, and alone."""
TEXTURED = 0.1
"""The detail of a wall of wire over its brightness, at least. The shell of a bone has half that."""
STANDS_OUT, STANDS_CLEAR = 1.3, 1.6
"""The least `_standing_out`, with laps and without. Noise is as rough beside a wall as on it."""
LONGEST_GUESS = 7.0
"""Millimetres of wire that are drawn although they do not show."""
DIM = 0.45
"""Of the usual wire: where a helix may have gone astray."""
SOLID = 0.4
"""Of its brightness: what a shell keeps nearly everywhere, and wire does not between its struts."""
SHORTEST = 12.0
"""Millimetres of a stent without laps."""


@dataclass(frozen=True, eq=False)
class Stent:
    """A tube that may be one. Its `pattern` reaches past both of its ends."""

    pattern: WirePattern
    laps: list[Lap]
    """Those that are wire."""
    rows: slice
    """Of the pattern: the stented ones."""
    blood: float
    """Hounsfield units along its centreline."""

    @classmethod
    def along(cls, scan: SmoothedScan, tube: Tube) -> list[Self]:
        """Each stretch of a tube that may be one."""
        # Cylinders stop short of a last hoop, or of the half turn in which a helix ends.
        pattern = _pattern_of(scan, tube.lengthened(min(USUAL_GAP / 2, 1.5 * tube.radii.min())))
        if np.quantile(_standing_out(pattern), 0.8) < STANDS_OUT:
            return []
        laps = [lap for lap in find_laps(pattern) if _is_wire(lap, pattern)]
        laps = _among_their_like(laps, float(np.median(tube.radii)))
        blood = values_at(scan.image, scan.region.to_index(pattern.wall.tube.centreline))
        middles = [np.median(lap.pixels[:, 0]) for lap in laps]
        return [
            cls(
                pattern,
                [*compress(laps, (rows.start <= at < rows.stop for at in middles))],
                rows,
                np.median(blood[rows]),
            )
            for rows in _stented_rows(pattern, laps)
            if np.median(_standing_out(pattern)[rows]) > STANDS_OUT
        ]

    @cached_property
    def tube(self) -> Tube:
        whole = self.pattern.wall.tube
        return whole.between(whole.along[self.rows.start], whole.along[self.rows.stop - 1])

    @cached_property
    def brightness(self) -> float:
        """Hounsfield units by which its wire stands out."""
        return float(np.quantile(self.pattern.wall.excess[self.rows], 0.9))

    @cached_property
    def is_sure(self) -> bool:
        """Whether it is a stent even if it stands alone."""
        columns = self.pattern.wire.shape[1]
        sure = [lap for lap in self.laps if lap.fit > SURE_FIT and lap.way.cost < CLEAR]
        if sum(np.ptp(lap.pixels[:, 1]) for lap in sure) > 1.5 * columns:
            return self.evenness > EVEN / 2 and self.texture > 0.7 * TEXTURED
        excess = self.pattern.wall.excess[self.rows]
        is_open = np.quantile(excess, 0.3) < SOLID * self.brightness
        is_long = self.tube.along[-1] > 2 * SHORTEST
        return is_long and is_open and self.evenness > VERY_EVEN and self.may_be_a_branch

    @cached_property
    def may_be_a_branch(self) -> bool:
        """Whether it is a stent if it is attached to one."""
        wall = self.pattern.wall
        # A bare artery is brightest in its middle.
        rise = np.median(_sector_tops(self.pattern, wall.values)[self.rows]) - self.blood
        is_walled = rise > FAINTEST and self.evenness > EVEN and self.texture > TEXTURED
        stands_clear = np.median(_standing_out(self.pattern)[self.rows]) > STANDS_CLEAR
        return is_walled and stands_clear and self.tube.along[-1] > SHORTEST

    @cached_property
    def evenness(self) -> float:
        tops = _sector_tops(self.pattern, blurred(self.pattern.wall.excess, 0.7))[self.rows]
        dim, bright = np.quantile(tops, [0.15, 0.6])
        return float(dim / max(bright, 1))

    @cached_property
    def texture(self) -> float:
        detail = np.sqrt(blurred(self.pattern.detail[self.rows] ** 2, 6))
        return float(
            np.quantile(detail, 0.2) / max(np.quantile(self.pattern.wall.ridge[self.rows], 0.9), 1)
        )

    def unresolved(self, points: np.ndarray) -> np.ndarray:
        """Which of some points on its wall lie where no ring or helix does."""
        wall = self.pattern.wall
        rows = wall.tube.places(points).along / wall.row_step
        resolved = _rows_of([lap for lap in self.laps if lap.way.course != "mesh"], len(wall.ridge))
        resolved = ndimage.binary_dilation(resolved, iterations=round(3 * self.pattern.width))
        return ~resolved[rows.round().astype(int).clip(0, len(resolved) - 1)]

    def hides(self, points: np.ndarray) -> np.ndarray:
        """Which points lie under calcium or a marker."""
        pixels, depths = self.pattern.wall.to_pixels(points)
        hidden = (self.pattern.hidden & self.pattern.wall.shown).astype(np.float32)
        return (sampled(hidden, pixels) > 0.5) & (np.abs(depths) < 3)

    def lines_of(self, lap: Lap) -> list[np.ndarray]:
        """The stretches of a lap that the scan shows, in millimetres."""
        pattern, is_ring = self.pattern, lap.way.course != "helix"
        unsure = sampled(pattern.near_calcium.astype(float), lap.pixels)
        line = pattern.wall.to_world(lap.pixels, self._depths(lap, unsure))
        stretch = round(LONGEST_GUESS / pattern.wall.row_step)
        guessed = sampled(pattern.plaques.astype(float), lap.pixels) > 0.5
        if is_ring:
            line = _rounded(line, unsure, pattern.wall.tube)
        else:  # it has no ring's regularity to lead it through what is dim
            dim = ndimage.uniform_filter1d(sampled(pattern.wire, lap.pixels), stretch) < DIM
            guessed = ndimage.binary_closing(guessed | dim | (unsure > 0.5), np.ones(stretch // 2))
        guessed = ndimage.grey_opening(guessed, stretch, mode="wrap")
        if is_ring and not 0 < guessed.mean() < 0.4:
            return [closed(line[:-1])]
        order = np.roll(np.arange(len(line)), -guessed.argmax() * is_ring)
        runs = np.split(order, np.flatnonzero(np.diff(guessed[order])) + 1)
        shown = [run for run in runs if not guessed[run[0]] and len(run) > stretch]
        return [resampled(line[run], LINE_STEP) for run in shown]

    def _depths(self, lap: Lap, unsure: np.ndarray) -> np.ndarray:
        """Where the wall is brightest along a lap, smoothed."""
        wall = self.pattern.wall
        own = sampled(lap.image, lap.pixels - [lap.rows.start, 0]).clip(0.01)
        # Where more shows than this lap explains, the depth may be another layer's.
        more = (sampled(self.pattern.wire, lap.pixels) / own - 1).clip(0)
        depths = sampled(wall.depth, lap.pixels)
        aside = (depths - np.median(depths)) / (0.06 * np.median(wall.tube.radii) + 0.2)
        weights = own * (1.001 - unsure) / (1 + 8 * more**2) / (1 + aside**4)
        mode = "nearest" if lap.way.course == "helix" else "wrap"
        sums = ndimage.gaussian_filter1d(
            [weights * depths, weights], 6 * self.pattern.width, mode=mode
        )
        return sums[0] / sums[1]


def _rounded(ring: np.ndarray, unsure: np.ndarray, tube: Tube) -> np.ndarray:
    """A ring whose `unsure` points (0 to 1) are moved onto the oval that the others lie on."""
    if not 0.05 < unsure.mean() < 0.5:
        return ring
    centre, frame = ring.mean(0), frame_of(tube.axis_near(ring.mean(0)))
    radius, angle, height = cylindrical(ring, centre, frame)
    terms = np.c_[harmonics(angle, 2), height / radius.mean()]
    weighted = terms.T * (1 - unsure)
    prior = np.diag([0, 0, 0, 0.1, 0.1, 0.02]) * len(ring)
    oval = terms @ np.linalg.solve(weighted @ terms + prior, weighted @ radius)
    share = ndimage.gaussian_filter1d(unsure, 4, mode="wrap")
    return ring + (np.minimum(2 * share, 1) * (oval - radius))[:, None] * (
        terms[:, 1:3] @ frame[:2]
    )


def _standing_out(pattern: WirePattern) -> np.ndarray:
    """(row,): the detail of the wall over that just outside it, in most directions."""
    outside = pattern.detail_of(pattern.wall.outside)
    on, beside = (_sector_tops(pattern, np.abs(image)) for image in (pattern.detail, outside))
    return np.median(on / (beside + 1), axis=1)


def _is_wire(lap: Lap, pattern: WirePattern) -> bool:
    """Whether it stands out from both sides. Where contrast agent ends, its edge is a hoop too."""
    wall, pixels = pattern.wall, lap.pixels
    if lap.fit < LEAST_FIT or np.median(sampled(wall.excess, pixels)) < FAINTEST:
        return False
    if lap.way.course != "helix" and sampled(wall.shown.astype(np.float32), pixels).mean() < 0.9:
        return False  # a ring that the scan cuts has no centre or height to measure
    if np.median(np.abs(np.diff(lap.way.crowns[:, 0]))) > 6 * pattern.width:
        return True
    aside = np.multiply.outer([-3, 0, 3], [pattern.width, 0])[:, None]
    before, on, after = np.median(sampled(wall.values, pixels + aside), axis=1)
    return bool(on - max(before, after) > 0.25 * (on - min(before, after)))


def _pattern_of(scan: SmoothedScan, tube: Tube) -> WirePattern:
    pattern = WirePattern(WallMap.of(scan, tube), float(np.cbrt(scan.widths.prod())))
    if not pattern.plaques.any():
        return pattern
    # Calcium has drawn the tube aside, so it is fitted again to the wire that shows clearly.
    clear = (pattern.wire > 0.8) & ~pattern.near_calcium
    pixels = np.argwhere(clear)[::3]
    points = pattern.wall.to_world(pixels, pattern.wall.depth[tuple(pixels.T)])
    tube = tube.fitted(points, np.full(len(points), 0.25))
    return WirePattern(WallMap.of(scan, tube), float(np.cbrt(scan.widths.prod())))


def _among_their_like(laps: list[Lap], radius: float) -> list[Lap]:
    """The laps that their neighbours bear out. A doubtful ring needs a clear one on its tube."""
    rings, meshed, helices = (
        [lap for lap in laps if lap.way.course == it] for it in ("ring", "mesh", "helix")
    )
    if len(meshed) <= 2 < sum(lap.way.cost < CLEAR for lap in rings):
        for lap in meshed:  # one pair of rings among many can meet by chance
            lap.way = lap.way._replace(course="ring")
        rings, meshed = rings + meshed, []
    others = [lap.way.cost for lap in meshed + helices]
    has_clear = any(lap.way.cost < CLEAR for lap in rings)
    # A turn of a helix can be closed across a patch of calcium, and a mesh where it is blurred.
    is_mostly_other = sum(len(lap.pixels) for lap in meshed + helices) > sum(
        len(it.pixels) for it in rings
    )
    limit = min(np.median(others) + 0.05, CLEAR) if is_mostly_other else np.inf
    limit = min(limit, VERY_CLEAR if radius < BRIDGING else np.inf if has_clear else CLEAR)
    must_be_free = radius < BRIDGING or 3 * len(meshed) >= len(rings)
    return [
        lap
        for lap in laps
        if lap.way.course != "ring"
        or (lap.way.cost < limit and not (must_be_free and lap.way.is_joined))
    ]


def _rows_of(laps: list[Lap], count: int) -> np.ndarray:
    rows = np.zeros(count, bool)
    for lap in laps:
        rows[max(int(lap.pixels[:, 0].min()), 0) : int(lap.pixels[:, 0].max()) + 2] = True
    return rows


def _sector_tops(pattern: WirePattern, image: np.ndarray, reach: float | None = None) -> np.ndarray:
    """(row, sector): the highest value within `reach` mm along the wall, or about a ring's half."""
    wall = pattern.wall
    reach = max(3.0, 0.5 * np.median(wall.tube.radii)) if reach is None else reach
    starts = np.arange(SECTORS) * image.shape[1] // SECTORS
    tops = np.maximum.reduceat(image, starts, axis=1)
    return ndimage.maximum_filter1d(tops, 2 * round(reach / wall.row_step) + 1, axis=0)


def _stented_rows(pattern: WirePattern, laps: list[Lap]) -> list[slice]:
    """The stretches that have laps, or that are all around like the rest of the wall."""
    wall, count = pattern.wall, len(pattern.wire)
    of_laps = _rows_of(laps, count)
    has_rings = any(lap.way.course != "mesh" for lap in laps)
    typical = of_laps if has_rings else slice(count // 4, count - count // 4)
    # Rings end where they end. A mesh may open up or get thinner, and has nothing to mark its end.
    bright, textured = np.multiply([LIKE_THE_REST, AS_TEXTURED], 1 if has_rings else 0.6)
    excess, texture = blurred(wall.excess, 0.7), np.sqrt(blurred(pattern.detail**2, 3))
    usual = np.quantile(_sector_tops(pattern, excess)[typical], 0.3)
    is_bright = excess > bright * max(usual, 1)
    has_wall = _sector_tops(pattern, is_bright & wall.shown, 0).sum(1) >= SECTORS / 4
    textures = _sector_tops(pattern, texture, 1.5)
    is_like = _sector_tops(pattern, is_bright) & (
        textures > textured * np.quantile(textures[typical], 0.3)
    )
    surrounded = (is_like | _sector_tops(pattern, ~wall.shown)).sum(1) >= SECTORS - DARK_SECTORS
    stented = np.flatnonzero(of_laps | (has_wall & surrounded))
    gap = longest_gap(wall.tube.radii.max()) / wall.row_step
    runs = np.split(stented, np.flatnonzero(np.diff(stented) > gap) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs if len(run) > 2]
