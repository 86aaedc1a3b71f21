"""The positions that a user points at, and the scan around them."""

from typing import Any

import numpy as np

from napari_shapemaps.ct import Region, SmoothedScan, check_phase
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.errors import InputError
from napari_shapemaps.volumes import VolumeSequence, check_scan

BEYOND_WALL = 8
"""Voxel widths around twice a tube's radius, which the smoothing and the look beside wire need."""


def as_points(points: Any) -> np.ndarray:
    """(n, 3), or an error that says what a position is."""
    try:
        array = np.array(points, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape[1:] != (3,) or not np.isfinite(array).all():
        raise InputError("A position is three numbers: x, y and z in millimetres.")
    return array


def as_point(point: Any) -> np.ndarray:
    return as_points([point])[0]


def check_in_scan(volumes: VolumeSequence, points: np.ndarray) -> None:
    check_scan(volumes)
    whole = Region.whole(volumes)
    if not whole.holds(whole.to_index(points)).all():
        raise InputError("That lies outside the scan. Point at the device.")


def scan_around(
    volumes: VolumeSequence, phase: int, tube: Tube, points: np.ndarray
) -> SmoothedScan:
    """The box around a tube on which the user pointed at `points`."""
    check_phase(volumes, phase)
    check_in_scan(volumes, points)
    whole = Region.whole(volumes)
    margin = 2 * tube.radii.max() / whole.voxel_width + BEYOND_WALL
    return SmoothedScan.read(whole.around(np.concatenate([tube.centreline, points]), margin), phase)
