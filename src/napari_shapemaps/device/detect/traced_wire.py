"""The traced lines that are metal, as points with a direction."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import RidgeLines, nearest_few
from napari_shapemaps.device.lines import tangents_of
from napari_shapemaps.vectors import dot

LEAST_PROMINENCE = 170.0
"""Hounsfield units. Most rims of bone stand out by less."""
LEAST_CONTRAST = 120.0
"""Hounsfield units: a line's mean contrast."""
MERGED = 1.25
"""Brightness, as a multiple of the usual, from which a line is two wires or a marker."""


@dataclass(frozen=True, eq=False)
class TracedWire:
    """Points of several lines, end to end. The fields are those of `RidgeLines`."""

    points: np.ndarray
    tangents: np.ndarray
    line: np.ndarray
    values: np.ndarray
    contrast: np.ndarray
    lengths: np.ndarray
    """Of the wire that each point stands for."""

    @classmethod
    def among(cls, ridges: RidgeLines) -> Self:
        steps = np.linalg.norm(np.diff(ridges.points, axis=0), axis=1)
        within = np.diff(ridges.line) == 0
        lengths = np.full(len(ridges.line), np.mean(steps[within]) if within.any() else 0.0)
        lines = cls(
            ridges.points, ridges.tangents, ridges.line, ridges.values, ridges.contrast, lengths
        )
        clear = lines.line_means(ridges.prominence > max(LEAST_PROMINENCE, 2 * ridges.noise)) > 0.3
        return lines[clear & (lines.line_means(ridges.contrast) > LEAST_CONTRAST)]

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, chosen: Any) -> Self:
        """Some points. A line that loses points in its middle becomes several."""
        indices = np.arange(len(self))[chosen]
        values = {field.name: getattr(self, field.name)[indices] for field in fields(self)}
        breaks = (np.diff(values["line"], prepend=-1) != 0) | (np.diff(indices, prepend=-2) != 1)
        return type(self)(**{**values, "line": np.cumsum(breaks) - 1})

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    def line_means(self, values: np.ndarray) -> np.ndarray:
        """For each point, the mean of `values` over its line."""
        return (np.bincount(self.line, values) / np.bincount(self.line))[self.line]

    def lines(self) -> list[np.ndarray]:
        return np.split(self.points, np.flatnonzero(np.diff(self.line)) + 1) if len(self) else []

    def usual_nearby(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The median of `values` over the 40 mm or so of wire that are nearest to each point."""
        return np.median(values[::3][nearest_few(self.points[::3], points, 25)[1]], 1)

    def on(self, line: np.ndarray, width: float) -> np.ndarray:
        """Which points lie on a line, or beside it and along it, for wire of this width."""
        within = 1.6 * width
        near = np.array(
            self.tree.query_ball_point(line.mean(0), np.linalg.norm(np.ptp(line, axis=0)) / 2 + 2),
            dtype=int,
        )
        distance, nearest = KDTree(line).query(self.points[near])
        along = np.abs(dot(tangents_of(line)[nearest], self.tangents[near])) > 0.7
        found = np.zeros(len(self), bool)
        found[near] = (distance < within / 2) | ((distance < within) & along)
        return found
