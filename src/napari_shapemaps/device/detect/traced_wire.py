"""The traced lines that are metal, as points with a direction."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from napari_shapemaps.ct import RidgeLines, nearest_few

PROMINENT = 0.9
"""Of its contrast: how far wire stands out on all sides. The rim of a bone or a plaque does not."""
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
        return lines[lines.line_means(ridges.prominence > PROMINENT * ridges.contrast) > 0.3]

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, chosen: Any) -> Self:
        """Some points. A line that loses points in its middle becomes several."""
        indices = np.arange(len(self))[chosen]
        values = {field.name: getattr(self, field.name)[indices] for field in fields(self)}
        breaks = (np.diff(values["line"], prepend=-1) != 0) | (np.diff(indices, prepend=-2) != 1)
        return type(self)(**{**values, "line": np.cumsum(breaks) - 1})

    def line_means(self, values: np.ndarray) -> np.ndarray:
        """For each point, the mean of `values` over its line."""
        return (np.bincount(self.line, values) / np.bincount(self.line))[self.line]

    def lines(self) -> list[np.ndarray]:
        return np.split(self.points, np.flatnonzero(np.diff(self.line)) + 1) if len(self) else []

    def usual_nearby(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The median of `values` over the 40 mm or so of wire that are nearest to each point."""
        return np.median(values[::3][nearest_few(self.points[::3], points, 25)[1]], 1)
