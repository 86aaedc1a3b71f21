"""Whether a device still holds after its scan is cropped, reordered or resampled."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_shapemaps.device import ON_WIRE, Device
from napari_shapemaps.study.scan import Scan, ScanDescription
from napari_shapemaps.volumes import VolumeSequence

WIDEST_GAP = 12.0
"""Millimetres between rings. A device that ends nearer to a crop's edge may go on beyond it."""


def reframed_device(device: Device, before: Scan | ScanDescription, after: Scan) -> Device | None:
    """The device in the new phase order, or None if it has to be looked for again.

    That is so if its phase is gone, if the new crop cuts it, or if the old crop may have.
    """
    phase = before.phase_order[device.phase]
    if phase not in after.phase_order:
        return None
    whole = after.whole
    everything = ((0, 0, 0), whole.grid_size)
    indices = whole.to_index(device.points) + 0.5
    ends = np.array([indices.min(0), indices.max(0)])
    old_room, new_room = (
        (np.array(scan.crop or everything) - ends) * [[-1], [1]] * whole.spacing
        for scan in (before, after)
    )
    is_cut = (new_room < old_room) & (new_room < 0)
    was_cut = (new_room > old_room) & (old_room < WIDEST_GAP)
    if is_cut.any() or was_cut.any():
        return None
    return replace(device, phase=after.phase_order.index(phase))


def shows_device(volumes: VolumeSequence, device: Device) -> bool:
    """Whether a scan is brighter on nearly all of the wire than beside it, as chance is on half."""
    if device.phase >= volumes.n_phases or not volumes.holds_most(device.points):
        return False
    steps = ON_WIRE * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    indices = volumes.to_index(device.points + steps[:, None])[..., ::-1]
    values = ndimage.map_coordinates(
        volumes.volume(device.phase), np.moveaxis(indices, -1, 0), float, order=1, mode="nearest"
    )
    return bool((values[0] > values[1:].mean(0)).mean() > 0.9)
