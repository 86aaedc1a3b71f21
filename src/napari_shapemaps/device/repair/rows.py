"""The rows of a mesh of wire, told from its lines alone."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.lines import LINE_STEP, LineLayout
from napari_shapemaps.device.model import ON_WIRE
from napari_shapemaps.device.ring_geometry import fit_ring
from napari_shapemaps.device.tubes import SECTORS, SURROUNDED, Tube, sectors_filled

STEEPEST = np.radians(20)
"""The tilt against its tube from which a row's fit is not believed."""


def cut_into_rows(tube: Tube, lines: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The lines, cut where they pass from row to row, and each piece's row from 1, or 0.

    A row is a set of struts that surround the tube with their middles at one level.
    """
    layout, points = LineLayout(lines), np.concatenate(lines)
    places, rows = tube.places(points), np.zeros(len(points), int)
    struts = _struts(points, places.along, layout)
    if not struts:
        return list(lines), np.zeros(len(lines), int)
    lows, highs = np.transpose([np.sort(places.along[strut[[0, -1]]]) for strut in struts])
    middles, height = (lows + highs) / 2, np.quantile(highs - lows, 0.75)
    whole = np.flatnonzero(np.abs(highs - lows - height) < 0.4 * height)
    whole = whole[np.argsort(middles[whole])]
    levels = np.split(whole, np.flatnonzero(np.diff(middles[whole]) > height / 2) + 1)
    for number, level in enumerate(levels, 1):
        own = np.concatenate([struts[index] for index in level])
        is_level = np.ptp(middles[level]) < height
        surrounds = sectors_filled(places.angle[own]) >= SECTORS / 2
        rows[own] = number if is_level and surrounds else -1
    known = rows != 0
    distances, nearest = KDTree(points[known]).query(points)
    rows = np.where(distances < height, rows[known][nearest].clip(0), 0)

    pieces, numbers = [], []
    for line, own in zip(lines, layout.split(rows), strict=True):
        starts = np.flatnonzero(np.diff(own[:-1], prepend=-1))
        pieces += [line[a : b + 1] for a, b in zip(starts, [*starts[1:], len(line)], strict=True)]
        numbers += own[starts].tolist()
    return pieces, np.array(numbers)


def is_whole_ring(tube: Tube, lines: Sequence[np.ndarray]) -> bool:
    """Whether a row's own fit agrees with the wall that it lies on. That of scraps turns over."""
    points = np.concatenate(lines)
    if sectors_filled(tube.places(points).angle) < SURROUNDED:
        return False
    places = tube.places(fit_ring(lines, tube.axis_near(points.mean(0))).outline(SECTORS))
    is_level = np.ptp(places.along) < 2 * tube.radii[places.station].mean() * np.sin(STEEPEST)
    return bool(is_level and (np.abs(places.miss) < tube.tolerance(places.station)).all())


def row_crowns(tube: Tube, lines: Sequence[np.ndarray]) -> np.ndarray:
    """(2, 3): a peak and a valley of a row, such as a user would click."""
    points = np.concatenate(lines)
    order = np.argsort(tube.places(points).along)
    stray = len(order) // 30  # a marker's trail is not the row's height
    return points[order[[stray, -1 - stray]]]


def _struts(points: np.ndarray, along: np.ndarray, layout: LineLayout) -> list[np.ndarray]:
    """Indices of the points of each stretch that neither turns back nor meets other wire."""
    pairs = KDTree(points).query_pairs(ON_WIRE, output_type="ndarray")
    breaks = np.diff(np.sign(np.diff(along, prepend=0)), append=0) != 0
    breaks[pairs[np.ptp(pairs, axis=1) > 2 * ON_WIRE / LINE_STEP]] = True
    breaks[layout.starts] = True
    runs = np.split(np.arange(len(points)), np.flatnonzero(breaks))
    return [run[1:] for run in runs if len(run) > 3]
