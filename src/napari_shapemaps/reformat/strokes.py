"""The device's wire as short straight strokes in a picture."""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.device import Device
from napari_shapemaps.reformat.surfaces import Surface
from napari_shapemaps.vectors import arc_lengths

SEAM_STRETCH = 5.0
"""A stroke this many times as long in the picture as in the patient has crossed a seam."""


@dataclass(frozen=True, eq=False)
class WireStrokes:
    ends: np.ndarray
    """(stroke, 2, x y)"""
    points: np.ndarray
    """(stroke,): the index into `Device.points` at which each starts."""

    def nearest(self, x: float, y: float, reach: float) -> int | None:
        """The index into `Device.points` of the nearest stroke, if one is within `reach`."""
        if not len(self.points):
            return None
        offsets, runs = (x, y) - self.ends[:, 0], self.ends[:, 1] - self.ends[:, 0]
        shares = (np.vecdot(offsets, runs) / np.vecdot(runs, runs).clip(1e-12)).clip(0, 1)
        distances = np.hypot(*(offsets - shares[:, None] * runs).T)
        return int(self.points[distances.argmin()]) if distances.min() <= reach else None


def wire_strokes(
    device: Device,
    surface: Surface,
    *,
    points: np.ndarray | None = None,
    depths: tuple[float, float] = (-np.inf, np.inf),
    step: float = 0.0,
) -> WireStrokes:
    """Lay the wire on a picture.

    Parameters
    ----------
    device
        Says which points are joined, and on which branch.
    surface
        The picture's surface.
    points
        Where `device.points` are in the phase shown. By default, where they were found.
    depths
        The wire is cut off in front of the first depth and behind the second.
    step
        Points closer together than this many millimetres may be skipped.

    Returns
    -------
    WireStrokes
        In picture coordinates.
    """
    points = device.points if points is None else points
    wires = np.repeat(np.arange(len(device.wires)), [len(wire) for wire in device.wires])
    kept = np.ones(len(points), bool)
    if step:
        along = arc_lengths(device.points)[1:] // step
        kept[1:-1] = (along[1:] != along[:-1]) | (wires[2:] != wires[:-2])
    indices = np.flatnonzero(kept)
    points, wires = points[indices], wires[indices]
    places = surface.to_picture(points, np.array(device.wire_branches)[wires])
    starts, runs = places[:-1], np.diff(places, axis=0)
    true_lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    joined = (wires[1:] == wires[:-1]) & (np.abs(runs[:, 0]) <= SEAM_STRETCH * true_lengths)
    slopes = np.where(runs[:, 2] == 0, 1e-12, runs[:, 2])
    shares = np.sort((np.array(depths) - starts[:, 2:]) / slopes[:, None], axis=1).clip(0, 1)
    shown = joined & (shares[:, 0] < shares[:, 1])
    ends = starts[shown, None, :2] + shares[shown, :, None] * runs[shown, None, :2]
    return WireStrokes(ends, indices[:-1][shown])
