"""Markers on the device, and metal that is no part of it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan, connected_groups
from napari_shapemaps.device.detect.centring import WireImage
from napari_shapemaps.device.lines import LineLayout
from napari_shapemaps.device.model import OtherMetal
from napari_shapemaps.device.tubes import Tube, wall_distances
from napari_shapemaps.vectors import arc_lengths

METAL = 1300.0
"""Hounsfield units, after smoothing, that calcium does not reach."""
METAL_CONTRAST = 400.0
"""The contrast of a line from which it is metal wherever it lies."""
SHORTEST = 10.0
"""Millimetres of line in a piece of metal that is worth listing."""
TOUCHING = 3.0
"""Millimetres between the voxels of one marker, and half the gap that a piece of metal may have."""


def find_markers(
    scan: SmoothedScan, peaks: np.ndarray, wire: WireImage, tubes: Sequence[Tube]
) -> np.ndarray:
    """The centres (marker, 3) of dense spots on the wall that the wire does not explain."""
    values = scan.at(peaks)[0]
    peaks, values = peaks[values > METAL], values[values > METAL]
    if not len(peaks):
        return np.empty((0, 3))
    explained = wire.at(peaks)[0]
    excess = values - explained
    dense = (excess > 0.6 * METAL) & (values > 1.4 * explained)
    dense &= wall_distances(tubes, peaks).min(0) < TOUCHING
    peaks, excess = peaks[dense], excess[dense]
    group = connected_groups(peaks, TOUCHING)
    spots = [(peaks[group == number], excess[group == number]) for number in np.unique(group)]
    centres = [
        np.average(spot, 0, weights)
        for spot, weights in spots
        if np.linalg.norm(np.ptp(spot, axis=0)) < SHORTEST
    ]
    return np.reshape(centres, (-1, 3))


def pieces_of(lines: Sequence[np.ndarray], device_points: np.ndarray) -> list[OtherMetal]:
    """Lines that touch, as pieces of metal, the longest first."""
    if not lines:
        return []
    group = connected_groups(np.concatenate(lines), 2 * TOUCHING)[LineLayout(lines).starts]
    pieces = [
        [lines[i] for i in np.flatnonzero(group == number).tolist()] for number in np.unique(group)
    ]
    pieces = sorted((p for p in pieces if _length(p) >= SHORTEST), key=_length, reverse=True)
    return [described(piece, device_points) for piece in pieces]


def described(lines: Sequence[np.ndarray], device_points: np.ndarray, kind: str = "") -> OtherMetal:
    points = np.concatenate(lines)
    curled = _length(lines) > 1.8 * np.linalg.norm(np.ptp(points, axis=0))
    kind = kind or ("A loop" if curled else "A wire")
    text = f"{kind}, {_length(lines):.0f} mm of wire"
    if len(device_points):
        distances, nearest = KDTree(device_points).query(points)
        offset = (points - device_points[nearest])[distances.argmin()]
        axis = np.abs(offset).argmax()
        side = (
            ("to the right of", "to the left of"),
            ("in front of", "behind"),
            ("below", "above"),
        )
        gap = distances.min()
        where = f"{gap:.0f} mm {side[axis][int(offset[axis] > 0)]}" if gap > TOUCHING else "at"
        text += f", {where} the device"
    return OtherMetal(tuple(lines), text)


def _length(lines: Sequence[np.ndarray]) -> float:
    return sum(arc_lengths(line)[-1] for line in lines)
