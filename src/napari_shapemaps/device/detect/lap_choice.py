"""Which of the laps on a wall are wire, and which of the closed ones are rings."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.device.detect.pursuit import AS_GOOD, LANE, Lap, Way, find_laps
from napari_shapemaps.device.detect.wire_pattern import WirePattern, sampled

LEAST_FIT = 0.62
"""The correlation of a lap that is wire, rather than a way through a tangle."""
CLEAR = 0.52
"""The cost under which a lap needs no others to bear it out."""
BRIDGING, VERY_CLEAR = 4.6, 0.33
"""The radius in mm under which a stent is nearly always a mesh, and the cost of a ring there."""
FAINTEST = 45.0
"""Hounsfield units by which wire stands out. That of 0.3 mm has twice this in slices of 3 mm."""
NODE = 3.0
"""Wire widths within which two crowns that face each other are one node of a mesh."""
IN_THE_SCAN = 0.9
"""The share of a ring that must be, for it to have a centre and a height to measure."""
MOST = 0.6
"""The share of a row's crowns that are nodes, or of its surroundings that are cells, in a mesh."""
SAME_HEIGHT = 0.25
"""The share by which the heights of two rings of one component differ, at most."""
FLAT, BOTH_SIDES = 6, 0.25
"""Wire widths of height below which a lap may be a mere edge, and how far it must then stand out
from its brighter side, as a share of the other."""
FEWEST_CROWNS = 11
"""Of a ring in a narrow stent, with the first counted again. A narrow mesh has fewer."""


def true_laps(pattern: WirePattern) -> list[Lap]:
    laps = [lap for lap in find_laps(pattern) if _is_wire(lap, pattern)]
    has_plain = any(map(_is_plain, laps))
    for lap in [lap for lap in laps if lap.way.course == "ring"]:
        if sampled(pattern.wall.shown.astype(np.float32), lap.pixels).mean() < IN_THE_SCAN:
            lap.way = lap.way._replace(course="cut off")
        elif lap.way.is_joined and (
            _shares_nodes(lap, laps, pattern) or (not has_plain and _is_among_cells(lap, pattern))
        ):
            lap.way = lap.way._replace(course="mesh")
    cut = [lap for lap in laps if lap.way.course == "cut off"]
    return _among_their_like(laps, float(np.median(pattern.wall.tube.radii))) + cut


def _is_wire(lap: Lap, pattern: WirePattern) -> bool:
    """Whether it stands out from both sides. Where contrast agent ends, its edge is a hoop too."""
    wall, pixels = pattern.wall, lap.pixels
    shown = pixels[sampled(wall.shown.astype(np.float32), pixels) > 0.9]
    if len(shown) < len(pixels) / 3:
        return False
    # The more doubtful a lap is, the more evenly lit it must be.
    dim, usual, bright = np.quantile(sampled(pattern.excess, shown), [0.25, 0.5, 0.7])
    if lap.fit < LEAST_FIT or usual < FAINTEST or dim < (lap.way.cost - 0.25) * bright:
        return False
    if np.median(np.abs(np.diff(lap.way.crowns[:, 0]))) > FLAT * pattern.width:
        return True
    aside = np.multiply.outer([-3, 0, 3], [pattern.width, 0])[:, None]
    before, on, after = np.median(sampled(wall.values, pixels + aside), axis=1)
    return bool(on - max(before, after) > BOTH_SIDES * (on - min(before, after)))


def _is_plain(lap: Lap) -> bool:
    """Whether it is a ring beyond doubt."""
    return lap.way.course == "ring" and lap.way.cost < (VERY_CLEAR if lap.way.is_joined else CLEAR)


def _are_twins(first: Way, second: Way) -> bool:
    is_as_tall = abs(first.apex.height - second.apex.height) < SAME_HEIGHT * second.apex.height
    return is_as_tall and len(first.crowns) == len(second.crowns)


def _is_among_cells(lap: Lap, pattern: WirePattern) -> bool:
    """Whether the wall beside it is in closed cells. Between rings it is in lanes and slits."""
    labels = ndimage.label(pattern.wire < LANE)[0]
    sizes = np.array(
        [[axis.stop - axis.start for axis in box] for box in ndimage.find_objects(labels)]
    )
    heights, widths = np.r_[[(0, 0)], sizes.reshape(-1, 2)].T
    is_cell = (heights < 3 * widths) & (widths < pattern.wire.shape[1] / 4)
    low, high = np.quantile(lap.pixels[:, 0], [0.1, 0.9]).astype(int).clip(0)
    beside = labels[low : high + 1]
    return bool(is_cell[beside[beside > 0]].sum() > MOST * (beside > 0).sum())


def _shares_nodes(lap: Lap, laps: list[Lap], pattern: WirePattern) -> bool:
    """Whether most crowns of one side meet crowns of other laps that point the other way."""

    def crowns(each: Lap, way: int) -> np.ndarray:
        return each.way.crowns[:-1][way * np.diff(each.way.crowns[:, 0]) > 0]

    columns = pattern.wire.shape[1]
    for way in (1, -1):
        facing = np.concatenate(
            [np.empty((0, 2)), *(crowns(it, -way) for it in laps if it is not lap)]
        )
        offsets = crowns(lap, way)[:, None] - facing
        offsets[..., 1] = (offsets[..., 1] + columns / 2) % columns - columns / 2
        # A dark gap, however narrow, parts two rings.
        meets = (np.abs(offsets).max(-1) < NODE * pattern.width) & (
            way * offsets[..., 0] < pattern.width
        )
        if meets.any(1).sum() > MOST * len(meets):
            return True
    return False


def _among_their_like(laps: list[Lap], radius: float) -> list[Lap]:
    """The laps that their neighbours bear out. A doubtful ring needs a clear one."""
    rings, meshed, helices = (
        [lap for lap in laps if lap.way.course == it] for it in ("ring", "mesh", "helix")
    )
    clear_rings = sum(lap.way.cost < CLEAR for lap in rings)
    # Rings of two components can meet by chance. They are few, or like the rings that lie free.
    are_few = any(map(_is_plain, rings)) and len(meshed) <= 2 < clear_rings
    free = [lap.way for lap in rings if _is_plain(lap) and not lap.way.is_joined]
    for lap in [
        lap for lap in meshed if are_few or sum(_are_twins(lap.way, it) for it in free) > 1
    ]:
        lap.way = lap.way._replace(course="ring", is_joined=False)
        meshed.remove(lap)
        rings.append(lap)
    if clear_rings and not any(lap.way.cost < CLEAR for lap in helices):
        helices = []
    others = meshed + helices
    limit = VERY_CLEAR if radius < BRIDGING else np.inf if clear_rings else CLEAR
    # A turn of a helix can be closed across a patch of calcium, and a mesh where it is blurred.
    if sum(len(lap.pixels) for lap in others) > sum(len(lap.pixels) for lap in rings):
        limit = min(limit, CLEAR, np.median([lap.way.cost for lap in others]) + AS_GOOD)
    if radius < BRIDGING or 3 * len(meshed) >= len(rings):
        has_few_crowns = any(len(it.way.crowns) < FEWEST_CROWNS for it in rings)
        is_mesh = radius < BRIDGING and (meshed or has_few_crowns)
        for lap in [lap for lap in rings if is_mesh or lap.way.is_joined]:
            lap.way = lap.way._replace(course="mesh")
            rings.remove(lap)
            others.append(lap)
    return [lap for lap in rings if lap.way.cost < limit] + others
