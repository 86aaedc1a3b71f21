"""Correcting the device. Each function takes a study and returns a new one.

Only what a correction makes stale is dropped: the measures, unless a ring is merely renamed; the
segments, if landmarks change rings; and the shape map, if landmarks go with metal that is left out.
Rings go by their number from 1.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps import device as devices
from napari_shapemaps.device import ON_WIRE, Device
from napari_shapemaps.study import annotation
from napari_shapemaps.study.study import Study


def leave_out(study: Study, point: np.ndarray) -> Study:
    """Set aside a ring or a line of wire, with the landmarks on it.

    Parameters
    ----------
    study
        With a device.
    point
        (3,) in millimetres, on that wire in the device's phase.

    Returns
    -------
    Study
    """
    return _corrected(study, devices.leave_out(study.need_device(), point))


def take_in(study: Study, index: int) -> Study:
    """Count other metal as part of the device.

    Parameters
    ----------
    study
        With a device.
    index
        Into `device.other_metal`.

    Returns
    -------
    Study
        Its next analysis puts landmarks on that metal.
    """
    return _corrected(study, devices.take_in(study.need_device(), index))


def split_ring(study: Study, ring: int) -> Study:
    """Part two rings that were taken for one.

    Parameters
    ----------
    study
        With a device.
    ring
        Its number.

    Returns
    -------
    Study
        With the rings numbered anew.
    """
    return _corrected(study, devices.split_ring(study.need_device(), ring))


def merge_rings(study: Study, rings: Sequence[int]) -> Study:
    """Join pieces of one ring.

    Parameters
    ----------
    study
        With a device.
    rings
        Their numbers, all on one branch.

    Returns
    -------
    Study
        With the rings numbered anew.
    """
    return _corrected(study, devices.merge_rings(study.need_device(), rings))


def rows_to_rings(study: Study) -> Study:
    """Take the rows of a lattice as rings, where zigzags that meet at every crown passed for one.

    Parameters
    ----------
    study
        With a device that has wire on no ring.

    Returns
    -------
    Study
        With the rings numbered anew.
    """
    return _corrected(study, devices.rows_to_rings(study.need_device()))


def flip_direction(study: Study) -> Study:
    """Count the rings from the other end, where the end near the heart was mistaken.

    Parameters
    ----------
    study
        With a device.

    Returns
    -------
    Study
        With the rings numbered anew.
    """
    return _corrected(study, devices.flip_direction(study.need_device()))


def rename_ring(study: Study, ring: int, name: str) -> Study:
    """Give a ring the user's own name, in its measures too.

    Parameters
    ----------
    study
        With a device.
    ring
        Its number.
    name
        One that no other ring has.

    Returns
    -------
    Study
    """
    renamed = replace(study, device=devices.rename_ring(study.need_device(), ring, name))
    if (measures := study.device_measures) is None:
        return renamed
    names = {study.ring_names[ring]: renamed.ring_names[ring]}
    measures = replace(
        measures,
        rings=measures.rings.replace({"name": names}),
        neighbours=measures.neighbours.replace({"first": names, "second": names}),
    )
    return replace(renamed, device_measures=measures)


def _corrected(study: Study, device: Device) -> Study:
    old, corrected = study.need_device(), study.with_device(device)
    if not study.has_landmarks:
        return corrected
    positions = study.positions_on_device
    left_out = _lie_on(positions, old.points) & ~_lie_on(positions, device.points)
    is_bare = ~_lie_on(device.points, old.points)
    if study.bare_wire is not None:
        is_bare |= _lie_on(device.points, study.bare_wire)
    if is_bare.any():
        corrected = replace(corrected.without_segments(), bare_wire=device.points[is_bare])
    if left_out.any():
        return annotation.delete(corrected, np.flatnonzero(left_out))
    if _same_groups(old.ring_of(positions), device.ring_of(positions)):
        return corrected
    return corrected.without_segments()


def _lie_on(positions: np.ndarray, wire: np.ndarray) -> np.ndarray:
    known = ~np.isnan(positions[:, 0])
    return known & (KDTree(wire).query(np.nan_to_num(positions))[0] < ON_WIRE)


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two numberings put the same landmarks together, and leave out the same ones."""
    pairs = set(zip(first.tolist(), second.tolist(), strict=True))
    return len(pairs) == len(set(first)) == len(set(second)) and np.array_equal(
        first > 0, second > 0
    )
