"""The rows of a mesh of wire, told from its lines alone."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.lines import LINE_STEP, LineLayout
from napari_shapemaps.device.model import ON_WIRE
from napari_shapemaps.device.tubes import SECTORS, Tube, sectors_filled


def cut_into_rows(tube: Tube, lines: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[int]]:
    """The lines, cut where they pass from row to row, and each piece's row from 1, or 0.

    A row is a set of struts that surround the tube with their middles at one level.
    """
    layout, points = LineLayout(lines), np.concatenate(lines)
    places, rows = tube.places(points), np.zeros(len(points), int)
    struts = _struts(points, places.along, layout)
    if not struts:
        return list(lines), [0] * len(lines)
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
    return pieces, numbers


def _struts(points: np.ndarray, along: np.ndarray, layout: LineLayout) -> list[np.ndarray]:
    """Indices of the points of each stretch that neither turns back nor meets other wire."""
    pairs = KDTree(points).query_pairs(ON_WIRE, output_type="ndarray")
    breaks = np.diff(np.sign(np.diff(along, prepend=0)), append=0) != 0
    breaks[pairs[np.ptp(pairs, axis=1) > 2 * ON_WIRE / LINE_STEP]] = True
    breaks[layout.starts] = True
    runs = np.split(np.arange(len(points)), np.flatnonzero(breaks))
    return [run[1:] for run in runs if len(run) > 3]
