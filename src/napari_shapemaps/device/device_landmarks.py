"""Landmarks that cover the whole device."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.ct import (
    Limits,
    check_phase,
    landmarks_in_image,
    landmarks_on_bone,
    landmarks_on_lines,
    may_be_ct,
)
from napari_shapemaps.device.detect.finding import could_show_device, find_device
from napari_shapemaps.device.lines import LINE_STEP, is_closed, near_another
from napari_shapemaps.device.measure.device_measures import DeviceMeasures
from napari_shapemaps.device.model import ON_WIRE, Device, NoDevice
from napari_shapemaps.device.track.bands import Bands
from napari_shapemaps.device.track.following import follow_device, own_phase
from napari_shapemaps.device.wire_sites import wire_sites
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.volumes import VolumeSequence

FAT, LEAST_FAT = -60, 0.05
"""Hounsfield units, and the share of a CT's slice that is darker. MRI has no such values."""


def detect_landmarks(
    volumes: VolumeSequence,
    count: int | None = None,
    *,
    phase: int = 0,
    threshold: float | None = None,
    box: Any = None,
    mask: Any = None,
    bone: int = 0,
    device: Device | None = None,
    measures: DeviceMeasures | None = None,
    tissue: bool = False,
    progress: Progress = silent,
) -> np.ndarray:
    """Put landmarks on the device's crowns, and evenly on its wire between them.

    Parameters
    ----------
    volumes
        The scan. One that is no CT volume gets landmarks on corners and spots, as with `tissue`.
    count
        How many to spread evenly instead, or as many as fit. Without a device, 450 by default.
    phase
        The phase that the positions are for.
    threshold
        The least brightness of wire. If given, all such wire counts, device or not.
    box, mask
        Two opposite corners in mm, and a (z, y, x) array, that limit where the landmarks lie.
    bone
        How many more to put on bone. They come last.
    device
        The scan's device, if it has been found already.
    measures
        That device's measures, if any, which save following it to `phase`.
    tissue
        Whether a CT without a device gets landmarks on whatever can be tracked best.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    numpy.ndarray
        Positions (m, 3) in mm.

    Raises
    ------
    NoDevice
        If a CT shows no device, unless `tissue` is set.
    """
    check_phase(volumes, phase)
    if (count is not None and count < 1) or bone < 0:
        raise InputError("Ask for at least 1 landmark, and for 0 or more on bone.")
    if bone and not may_be_ct(volumes):
        raise InputError("Bone can be found only in CT. Ask for no landmarks on bone.")
    limits = Limits(volumes, box, mask)
    if device is None and threshold is None and could_show_device(volumes):
        device = _device_within(volumes, limits, tissue, part(progress, 0, 0.6))
    if device is None or threshold is not None:
        metal = points = landmarks_in_image(
            limits, phase, count, threshold, part(progress, 0.6, 0.9)
        )
    else:
        wire = _wire_in(phase, volumes, device, measures, part(progress, 0.6, 0.9))
        points = _on_device(device, measures, wire, limits, count)
        metal = np.concatenate(
            [wire, *(line for piece in device.other_metal for line in piece.wires)]
        )
    if not len(points):
        raise InputError(
            "There is nothing to put landmarks on. Check that any box or mask covers the stent, "
            "or place landmarks yourself."
        )
    if bone:
        on_bone = landmarks_on_bone(limits, phase, metal, bone, part(progress, 0.9, 1))
        points = np.concatenate([points, on_bone])
    progress(1.0, "Placing landmarks")
    return points


def _wire_in(
    phase: int,
    volumes: VolumeSequence,
    device: Device,
    measures: DeviceMeasures | None,
    progress: Progress,
) -> np.ndarray:
    if measures is None:
        own = own_phase(volumes, device)
        if phase == device.phase:
            return device.points
        return follow_device(own, Bands(device), progress).points[phase]
    if measures.points.shape[:2] != (volumes.n_phases, len(device.points)):
        raise InputError("These measures are not of this device and scan. Measure it again.")
    return measures.points[phase]


def _device_within(
    volumes: VolumeSequence, limits: Limits, tissue: bool, progress: Progress
) -> Device | None:
    """The scan's device or, if the limits miss it, one within them. None means to use tissue."""
    try:
        # The whole scan comes first, for a box on part of a ring holds no tube.
        device = find_device(volumes, progress=part(progress, 0, 0.8))
    except NoDevice:
        if tissue or not _is_surely_ct(volumes):
            return None
        raise
    if limits.hold(device.points).any():
        return device
    try:
        searching = part(progress, 0.8, 1)
        return find_device(volumes, box=limits.box, mask=limits.mask, progress=searching)
    except NoDevice:
        return None if tissue else device


def _is_surely_ct(volumes: VolumeSequence) -> bool:
    """A NIfTI or NRRD file names no modality, but only CT has fat and air far below zero."""
    if volumes.modality == "CT":
        return True
    middle = np.asarray(volumes.voxels[0, volumes.voxels.shape[1] // 2])
    return bool((middle < FAT).mean() > LEAST_FAT)


def _on_device(
    device: Device,
    measures: DeviceMeasures | None,
    wire: np.ndarray,
    limits: Limits,
    count: int | None,
) -> np.ndarray:
    # A straight strut looks the same further along, so bends are tracked best.
    bends = np.concatenate([_departure_from_straight(line) for line in device.wires])
    preference = 1 + np.minimum(bends, 1.0)
    # Where two rings meet, a landmark would belong to neither, unless it is a crown.
    free, named = ~near_another(wire, device.point_rings, ON_WIRE), np.empty((0, 3))
    if count is None:
        sites = wire_sites(device, measures)
        kept = free[sites.points] | (np.arange(len(sites.points)) < sites.crowns)
        named = (wire[sites.points] + sites.offsets)[kept]
        named = named[limits.hold(named)]
        # What is left is a mesh, or the end of a helix.
        free &= (device.point_rings == 0) & (KDTree(named).query(wire)[0] > 0.6 * sites.spacing)
        count = int(np.ceil(LINE_STEP * (free & limits.hold(wire)).sum() / sites.spacing))
    if not count:
        return named
    return np.concatenate([named, landmarks_on_lines(limits, wire[free], preference[free], count)])


def _departure_from_straight(line: np.ndarray) -> np.ndarray:
    reach = 5
    if is_closed(line):
        padded = np.pad(line, [(reach, reach), (0, 0)], "wrap")
    else:
        padded = np.pad(line, [(reach, reach), (0, 0)], "reflect", reflect_type="odd")
    smooth = ndimage.uniform_filter1d(padded, 2 * reach + 1, axis=0)[reach:-reach]
    return np.linalg.norm(smooth - line, axis=1)
