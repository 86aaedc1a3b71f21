"""Whether a device still holds after its scan is cropped or put in another order."""

from dataclasses import replace

import numpy as np

from napari_shapemaps.device import Device
from napari_shapemaps.study.scan import LostScan, Scan

WIDEST_GAP = 12.0
"""Millimetres between rings. A device that ends nearer to a crop's edge may go on beyond it."""


def reframed_device(device: Device, before: Scan | LostScan, after: Scan) -> Device | None:
    """The device in the new phase order, or None if it has to be looked for again.

    That is so if its phase is gone, if the new crop cuts it, or if the old crop may have.
    """
    phase = before.phase_order[device.phase]
    if phase not in after.phase_order:
        return None
    whole = after.whole
    everything = ((0, 0, 0), whole.voxels.shape[:0:-1])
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
