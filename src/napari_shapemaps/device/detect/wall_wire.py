"""All the wire on the walls of some stents, as lines on its axis."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan, ThinPoints, trace_ridges
from napari_shapemaps.device.detect.centring import WireImage, centre_lines
from napari_shapemaps.device.detect.lap_lines import lines_of
from napari_shapemaps.device.detect.linking import link_lines
from napari_shapemaps.device.detect.stents import Stent
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.lines import LINE_STEP, LineLayout, resampled
from napari_shapemaps.device.tubes import home_tubes
from napari_shapemaps.device.wire_profile import wire_profile
from napari_shapemaps.vectors import arc_lengths

LIKE_WIRE = (0.5, 2.6)
"""Of the contrast of the wire nearby. Beyond that it is a streak, calcium or a marker."""
SHORTEST = 8.0
"""Wire widths of a line that is on no lap."""
BESIDE = 2.2
"""Wire widths from a lap within which nothing else can be told from it."""
SAME_LAP = 0.4
"""The share of a lap on known wire from which it is that wire. Two tubes may share a ring."""
ON_THE_WALL = 0.6
"""The least share of a line that is. A lead that brushes the wall is not the device's wire."""
UNDER_CALCIUM = 0.4
"""The share of a line that is hidden, from which it is the rim of a plaque."""


class WallWire(NamedTuple):
    lines: list[np.ndarray]
    rings: np.ndarray
    """For each line, a number from 1 that its ring alone has, or 0."""
    support: list[np.ndarray]
    image: WireImage


def trace_wire(
    scan: SmoothedScan, thin: ThinPoints, stents: list[Stent], known: np.ndarray
) -> WallWire:
    """The laps of the stents and the lines between them, other than the `known` points (n, 3)."""
    lines: list[np.ndarray] = []
    rings: list[int] = []
    for stent in stents:
        others = KDTree(np.concatenate([known, *lines])[::2])
        for lap in stent.laps:
            own = lines_of(lap, stent.pattern) if lap.way.course in ("ring", "helix") else []
            if own and np.mean(others.query(np.concatenate(own)[::3])[0] < scan.width) < SAME_LAP:
                lines += own
                rings += [(max(rings, default=0) + 1) * (lap.way.course == "ring")] * len(own)
    lines += _loose_lines(scan, thin, stents, np.concatenate([known, *lines]))
    numbers = np.array(rings + [0] * (len(lines) - len(rings)), int)
    if not lines:
        return WallWire([], numbers, [], WireImage(np.empty((0, 3)), np.empty(0), np.eye(3)))
    tubes = [stent.pattern.wall.tube for stent in stents]
    homes = [tubes[home] for home in home_tubes(tubes, lines)]
    centred = centre_lines(scan, lines, homes, _is_hidden(stents, np.concatenate(lines)))
    even = [resampled(line, LINE_STEP) for line in centred.lines]
    support = LineLayout(even).split(wire_profile(scan, even, homes).support)
    return WallWire(even, numbers, support, centred.image)


def _is_hidden(stents: list[Stent], points: np.ndarray) -> np.ndarray:
    return np.any([stent.hides(points) for stent in stents], axis=0)


def _loose_lines(
    scan: SmoothedScan, thin: ThinPoints, stents: list[Stent], laps: np.ndarray
) -> list[np.ndarray]:
    """Meshes, bars, and the struts of rings that could not be told apart."""
    tree, beside = KDTree(laps), BESIDE * scan.width

    def is_on_wall(points: np.ndarray) -> np.ndarray:
        return np.any([stent.tube.holds(points) for stent in stents], axis=0)

    def is_free(points: np.ndarray) -> np.ndarray:
        return np.isinf(tree.query(points, distance_upper_bound=beside)[0])

    wall = thin[is_on_wall(thin.points)]
    wire = TracedWire.among(trace_ridges(scan, wall[is_free(wall.points)]))
    if len(wire):
        on_wall = is_on_wall(wire.points)
        wire = wire[on_wall & (wire.line_means(on_wall) > ON_THE_WALL) & is_free(wire.points)]
    if len(wire):
        bright = wall[wall.heights > np.quantile(wall.heights, 0.4)]
        nearest = bright.tree.query(wire.points, range(1, min(len(bright), 60) + 1))[1]
        likeness = wire.line_means(wire.contrast / np.median(bright.heights[nearest], 1))
        is_calcium = wire.line_means(_is_hidden(stents, wire.points)) > UNDER_CALCIUM
        wire = wire[(likeness > LIKE_WIRE[0]) & (likeness < LIKE_WIRE[1]) & ~is_calcium]
    return [
        line for line in link_lines(scan, wire) if arc_lengths(line)[-1] > SHORTEST * scan.width
    ]
