"""Closed lines that are no rings.

They are rows of a lattice, turns of a helix that were closed across a gap, and ways through layers
of wire that the scan does not resolve. Some show by their shape, and others only once all the wire
is centred.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.centring import CentredWire
from napari_shapemaps.device.detect.ring_proposals import TALLEST
from napari_shapemaps.device.lines import LineLayout, near_another
from napari_shapemaps.device.ring_geometry import RingShape, fit_ring, peaks_of
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import cylindrical, unit

UNSUPPORTED = 0.06
"""The share of a ring that may have under half its brightness, as under a streak."""
ROUNDED = 0.325
"""A wave's standard deviation over its height: 0.29 for a zigzag, and 0.35 for a sine."""
ENDING = 0.25
"""The share of their height that struts lose past their crowns, if they end there."""
CONTACT = 1.3
"""Wire widths between two axes within which they are in one place."""


def is_even(line: np.ndarray, axis: np.ndarray, width: float) -> bool:
    """Whether a loop is flat or has its peaks at one level, as a way through a tangle has not."""
    shape = fit_ring([line], axis)
    heights = (line - shape.centre) @ shape.axis
    sides = [side * heights[peaks_of(side * heights, shape.height / 4)] for side in (1, -1)]
    even = all(len(peaks) > 1 and np.ptp(peaks) < 0.4 * shape.height for peaks in sides)
    return shape.height < 4 * width or (even and shape.height < TALLEST)


def climbs(line: np.ndarray, axis: np.ndarray, width: float) -> bool:
    """Whether a loop's peaks rise most of the way round and then fall back, as on a helix."""
    heights = line[:-1] @ axis
    tops, bottoms = (peaks_of(side * heights, 2 * width) for side in (1, -1))
    if min(len(tops), len(bottoms)) < 4:
        return False
    falls = [np.sort(np.abs(np.diff(heights[np.r_[at, at[0]]]))) for at in (tops, bottoms)]
    if all(steps[-1] > max(3 * width, 2 * steps[-2]) for steps in falls):
        return True
    # In a bend the struts' height varies, but not the level of their middles.
    turns = heights[np.sort(np.r_[tops, bottoms])]
    middles = (turns + np.roll(turns, 1)) / 2
    rises = middles - np.roll(middles, 2)
    usual = np.median(rises)
    return bool(abs(usual) * len(tops) > 2.5 * width and (rises * usual > 0).mean() >= 0.7)


def false_rings(
    scan: SmoothedScan, wire: CentredWire, loops: int, tubes: Sequence[Tube]
) -> np.ndarray:
    """Which of the first `loops` lines are no rings. `tubes` has each line's tube."""
    unsupported = [(support < 0.5).mean() > UNSUPPORTED for support in wire.support[:loops]]
    meshed = in_mesh(scan, wire.lines, loops, tubes)
    turns = _helix_turns(wire, loops, tubes, scan.width)
    needless = _stray(wire.lines, loops, tubes) | _repeated(wire.lines[:loops], scan.width)
    return meshed | turns | needless | np.array(unsupported, bool)


def _repeated(loops: Sequence[np.ndarray], width: float) -> np.ndarray:
    """The loop that lies most on the others, if nearly all of it does."""
    if not loops:
        return np.zeros(0, bool)
    owner = np.repeat(np.arange(len(loops)), LineLayout(loops).sizes)
    shares = np.bincount(owner, near_another(np.concatenate(loops), owner, width)) / np.bincount(
        owner
    )
    return (np.arange(len(loops)) == shares.argmax()) & (shares > 0.85)


def _stray(lines: Sequence[np.ndarray], loops: int, tubes: Sequence[Tube]) -> np.ndarray:
    """Which loops lie amid other wire, on a tube that has hardly any rings."""
    stray = np.zeros(loops, bool)
    for tube in set(tubes[:loops]):
        own = {i: tube.places(line).along for i, line in enumerate(lines) if tubes[i] is tube}
        loose = np.concatenate([[], *(along for i, along in own.items() if i >= loops)])
        if len(loose) > 0.75 * sum(map(len, own.values())):
            for index in filter(lambda i: i < loops, own):
                amid = (loose > own[index].min()) & (loose < own[index].max())
                stray[index] = amid.sum() > len(own[index]) / 3
    return stray


def _helix_turns(wire: CentredWire, loops: int, tubes: Sequence[Tube], width: float) -> np.ndarray:
    """Which loops a helix ends on, or a shorter wire just where the loop is faint."""
    turns = np.zeros(loops, bool)
    for line, tube in zip(wire.lines[loops:], tubes[loops:], strict=True):
        winding = np.ptp(np.unwrap(tube.places(line[::3]).angle)) / (2 * np.pi)
        for loop in range(loops if winding > 0.7 else 0):
            near = cdist(line[[0, -1]], wire.lines[loop]).min(0) < 5 * width
            turns[loop] |= near.any() and (winding > 1.5 or wire.support[loop][near].min() < 0.75)
    return turns


def in_mesh(
    scan: SmoothedScan, lines: Sequence[np.ndarray], loops: int, tubes: Sequence[Tube]
) -> np.ndarray:
    """Which loops have wire running on at their peaks, or meet a mesh of wire all around."""
    points, width = np.concatenate(lines), scan.width
    tree, owner = KDTree(points), np.repeat(np.arange(len(lines)), LineLayout(lines).sizes)
    pairs = tree.query_pairs(CONTACT * width, output_type="ndarray")
    pairs = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]]
    here, there = np.concatenate([pairs, pairs[:, ::-1]]).T
    rows, peaks, shapes = np.zeros(len(lines), bool), {}, {}
    for index in np.unique(owner[here][owner[here] < loops]).tolist():
        line = lines[index]
        shapes[index] = fit_ring([line], tubes[index].axis_near(line.mean(0)))
        rows[index], peaks[index] = joined_peaks(line, shapes[index], tree, width)
    if rows.sum() <= 2 < loops - rows.sum():
        rows[:] = False  # one pair of rings among many can meet by chance
    # Waves that span a short lattice from rim to rim have free peaks, but lie in one place.
    for first, second in combinations([index for index in peaks if peaks[index] > 1], 2):
        one, other = shapes[first], shapes[second]
        level = np.linalg.norm(one.centre - other.centre) < 0.1 * min(one.height, other.height)
        rows[[first, second]] |= level and abs(one.radius - other.radius) < width / 4

    def contacts(index: int, others: np.ndarray) -> int:
        touching = np.unique(here[(owner[here] == index) & others[owner[there]]])
        return (np.diff(touching, prepend=-9) > 3).sum()

    while more := [i for i in peaks if not rows[i] and contacts(i, rows) >= max(peaks[i], 2)]:
        rows[more] = True
    loose = np.arange(len(lines)) >= loops
    for index in peaks:
        if not rows[index] and contacts(index, loose) >= max(peaks[index], 4):
            rows[index] = _ending(scan, lines[index], shapes[index]) < ENDING
    return rows[:loops]


def joined_peaks(
    line: np.ndarray, shape: RingShape, wire: KDTree, width: float
) -> tuple[bool, int]:
    """Whether wire runs on through most peaks of one side of a loop, and how many peaks it has."""
    # Saddles can touch at their peaks too, but they are round, not made of struts.
    pointed = np.std((line - shape.centre) @ shape.axis) < ROUNDED * shape.height
    for side in (1, -1):
        beyond = _struts_continued(line, shape, side, width)
        if len(beyond) > 2 or (len(beyond) == 2 and pointed):
            distances = wire.query(beyond, distance_upper_bound=CONTACT * width)[0]
            if np.isfinite(distances).all(1).mean() > 0.55:
                return True, len(beyond)
    return False, len(beyond)


def _ending(scan: SmoothedScan, line: np.ndarray, shape: RingShape) -> float:
    """The share of their height that struts lose past their crowns, on the side that loses less."""
    outward = 4 * scan.width * unit(np.cross(np.cross(shape.axis, line - shape.centre), shape.axis))
    floor = np.median([scan.at(line + side * outward)[0] for side in (1, -1)], 1).mean()
    height, lost = np.median(scan.at(line)[0]) - floor, []
    for side in (1, -1):
        beyond = _struts_continued(line, shape, side, scan.width)
        if len(beyond) < 3:
            return 0.0
        lost.append(1 - (np.median(scan.at(beyond.reshape(-1, 3))[0]) - floor) / height)
    return min(lost)


def _struts_continued(line: np.ndarray, shape: RingShape, side: int, width: float) -> np.ndarray:
    """(peak, 4, 3): where the two struts of each peak on one side would be if they ran on."""
    radius, angle, height = cylindrical(line[:-1], shape.centre, shape.frame)
    peaks = peaks_of(side * height, 4 * width)[:, None]
    struts = []
    for way in (1, -1):
        onward = (peaks + way * np.arange(len(height))) % len(height)
        drop = side * (height[peaks] - height[onward])
        for depth in (2 * width, 3.5 * width):
            struts.append(np.take_along_axis(onward, (drop > depth).argmax(1)[:, None], 1))
    at = np.hstack(struts)
    mirrored = 2 * angle[peaks] - angle[at]
    local = (
        radius[at] * np.cos(mirrored),
        radius[at] * np.sin(mirrored),
        2 * height[peaks] - height[at],
    )
    return np.dstack(local) @ shape.frame + shape.centre
