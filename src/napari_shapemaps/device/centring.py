"""Moving lines onto the true axis of their wire.

The brightest line is not the axis. A bright lumen draws it inwards, a bend draws it to the inside,
and two wires draw each other. So the scan's slope at a line is compared with the slope that the
lines themselves would give through the scanner's blur, plus that of the wall between the wires.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.lines import dot, is_closed, shares_of, tangents_of, unit
from napari_shapemaps.device.ring_proposals import LINE_STEP
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.device.wire import cross_curvature

ROUNDS = 5
BESIDE = 3.2
"""Wire widths from a wire at which the wall is looked at."""


class WireImage(NamedTuple):
    """The image that the lines would give on their own."""

    points: np.ndarray
    masses: np.ndarray
    """The height of each point's Gaussian."""
    whitening: np.ndarray
    """The matrix that takes a step in millimetres to standard deviations of the blur."""

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and gradients."""
        sources, targets = self.points @ self.whitening.T, positions @ self.whitening.T
        pairs = KDTree(targets, balanced_tree=False).sparse_distance_matrix(
            KDTree(sources, balanced_tree=False), 3.8, output_type="ndarray"
        )
        target, source = np.ascontiguousarray(pairs["i"]), np.ascontiguousarray(pairs["j"])
        heights = self.masses[source] * np.exp(-0.5 * pairs["v"] ** 2)
        values = np.bincount(target, heights, len(targets))
        moments = [np.bincount(target, heights * axis[source], len(targets)) for axis in sources.T]
        return values, (np.transpose(moments) - values[:, None] * targets) @ self.whitening


class Lines:
    """Several lines as one array of points, with smoothing along each."""

    def __init__(self, lines: Sequence[np.ndarray]) -> None:
        self.cuts = np.cumsum([len(line) for line in lines])[:-1]
        self.closed = [is_closed(line) for line in lines]

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, self.cuts)

    def smoothed(self, rows: np.ndarray, weights: np.ndarray, millimetres: float) -> np.ndarray:
        parts = self.split(np.c_[rows * weights[:, None], weights])
        for part, closed in zip(parts, self.closed, strict=True):
            body = part[:-1] if closed else part
            mode = "wrap" if closed else "reflect"
            body[:] = ndimage.gaussian_filter1d(body, millimetres / LINE_STEP, 0, mode=mode)
            part[-1] = part[0 if closed else -1]
        sums = np.concatenate(parts)
        return sums[:, :-1] / (sums[:, -1:] + 0.01)


def centre_lines(
    scan: SmoothedScan, lines: Sequence[np.ndarray], tubes: Sequence[Tube]
) -> tuple[list[np.ndarray], WireImage]:
    """The lines on their wire's axis, and the image of that wire. `tubes` has each line's."""
    layout, points = Lines(lines), np.concatenate(lines)
    outward, axes, radii = _wall_at(lines, tubes)
    whitening = scan.to_voxels / scan.wire_width[:, None]
    heights = None
    for turn in range(ROUNDS):
        parts = layout.split(points)
        tangents, lengths = (np.concatenate([*map(f, parts)]) for f in (tangents_of, shares_of))
        values, slopes, hessians = scan.at(points)
        if turn in (0, 2):
            sideways = unit(np.cross(outward, tangents)) * BESIDE * scan.width
            sag = (dot(sideways, sideways) - dot(sideways, axes) ** 2) / (2 * radii)
            beside = np.concatenate(
                [points + s * sideways - sag[:, None] * outward for s in (1, -1)]
            )
            wall_values, wall_slopes, _ = scan.at(beside)
        if heights is None:
            wall = np.minimum(*wall_values.reshape(2, -1))
            whitening = whitening / _widening(values - wall, hessians, tangents, whitening)
            heights = np.concatenate(
                [
                    np.full(len(part), max(np.median(part), 1))
                    for part in layout.split(values - wall)
                ]
            )
        steps = lengths * np.linalg.norm(tangents @ whitening.T, axis=1)
        image = WireImage(points, heights * steps / np.sqrt(2 * np.pi), whitening)
        if turn in (0, 2):
            wire_values, wire_slopes = image.at(beside)
            clear = np.exp(-8 * wire_values / np.tile(heights, 2)).reshape(2, -1)
            rest = np.c_[
                wall_values - wire_values, dot(wall_slopes - wire_slopes, np.tile(outward, (2, 1)))
            ]
            rest = (rest.reshape(2, -1, 2) * clear[..., None]).sum(0) / (
                clear.sum(0)[:, None] + 1e-9
            )
            wall, wall_slope = layout.smoothed(rest, clear.mean(0), 3.0).T
        wire_values, wire_slopes = image.at(points)
        trust = 1 / (1 + (np.maximum(values - wall - wire_values, 0) / (0.4 * heights)) ** 4)
        gain = np.clip((values - wall) / wire_values, 0.5, 1.5)
        gain = layout.smoothed(gain[:, None] - 1, trust, 4.0)[:, 0] + 1
        pull = slopes - gain[:, None] * wire_slopes - wall_slope[:, None] * outward
        heights = heights * gain
        step = pull @ np.linalg.inv(whitening.T @ whitening) / heights[:, None]
        step -= tangents * dot(step, tangents)[:, None]
        step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / (0.7 * scan.width), 1)
        points = points + layout.smoothed(step, trust, 1.3 * scan.width)
    return layout.split(points), image._replace(points=points)


def _wall_at(lines: Sequence[np.ndarray], tubes: Sequence[Tube]) -> tuple[np.ndarray, ...]:
    """At each point, the wall's outward direction, its axis and its radius."""
    places = [tube.places(line) for line, tube in zip(lines, tubes, strict=True)]
    radii = [tube.radii[each.station] for each, tube in zip(places, tubes, strict=True)]
    axes = [tube.frames[each.station, 2] for each, tube in zip(places, tubes, strict=True)]
    return (
        np.concatenate([each.outward for each in places]),
        np.concatenate(axes),
        np.concatenate(radii),
    )


def _widening(
    heights: np.ndarray, hessians: np.ndarray, tangents: np.ndarray, whitening: np.ndarray
) -> float:
    """How many times wider the wire is than expected: a Gaussian's height over its curvature."""
    inverse = np.linalg.inv(whitening)
    curvature = cross_curvature(inverse.T @ hessians @ inverse, unit(tangents @ whitening.T))
    return float(np.sqrt(np.clip(np.median(heights / np.maximum(curvature, 1)), 0.6, 4)))
