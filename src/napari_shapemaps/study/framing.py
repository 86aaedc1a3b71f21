"""What becomes of a device when its scan is cropped, reordered or resampled.

One that was only found is looked for again wherever that might find it better. One that holds the
user's work always stays.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_shapemaps import device as devices
from napari_shapemaps.device import ON_WIRE, Device
from napari_shapemaps.study.scan import Scan, ScanDescription
from napari_shapemaps.volumes import Index, VolumeSequence

WIDEST_GAP = 12.0
"""Millimetres between rings. A device that ends nearer to a crop's edge may go on beyond it."""
IS_CUT = "The crop cuts the device. It holds your corrections, so it is kept and measured whole."
WAS_CUT = (
    "The device was found in a smaller crop, and is kept for your corrections. It may go on beyond "
    "that crop."
)


def holds_users_work(device: Device | None) -> bool:
    return device is not None and bool(device.corrections or device.reviewed)


def reframed_device(device: Device, before: Scan | ScanDescription, after: Scan) -> Device | None:
    """The device in the new crop and phase order, or None if it is to be looked for again.

    That is so if its phase is gone, if the new crop cuts it, or if the old crop may have.
    """
    old_room, new_room = (_room(device, after.whole, scan.crop) for scan in (before, after))
    is_cut = (new_room < 0) & (new_room < _room(device, after.whole, None))
    was_cut = (new_room > old_room) & (old_room < WIDEST_GAP)
    phase = before.phase_order[device.phase]
    if not holds_users_work(device):
        if (
            phase not in after.phase_order
            or (is_cut & (new_room < old_room)).any()
            or was_cut.any()
        ):
            return None
        return replace(device, phase=after.phase_order.index(phase))

    notes = [note for note in device.notes if note != IS_CUT]
    if was_cut.any() and not {IS_CUT, WAS_CUT} & set(device.notes):
        notes.append(WAS_CUT)
    device = replace(device, notes=(*notes, *([IS_CUT] if is_cut.any() else [])))
    if phase in after.phase_order:
        return replace(device, phase=after.phase_order.index(phase))
    # It is followed, phase by phase, to the nearest one that stays.
    order = before.phase_order
    kept = [index for index, each in enumerate(order) if each in after.phase_order]
    nearest = min(kept, key=lambda index: abs(index - device.phase), default=device.phase)
    way = list(order[device.phase :: 1 if nearest > device.phase else -1])
    way = way[: abs(nearest - device.phase) + 1] + ([] if kept else [after.phase_order[0]])
    measures = devices.measure_device(after.whole.reordered(way), replace(device, phase=0))
    return devices.carried_to_phase(device, after.phase_order.index(way[-1]), measures.points[-1])


def volumes_around(device: Device | None, scan: Scan) -> VolumeSequence:
    """The scan in which a device is measured and corrected: uncropped, if the crop cuts it."""
    is_cut = device is not None and IS_CUT in device.notes
    return replace(scan, crop=None).volumes if is_cut else scan.volumes


def _room(device: Device, whole: VolumeSequence, crop: tuple[Index, Index] | None) -> np.ndarray:
    """(2, 3): millimetres from the device to each face of a crop, negative where that cuts it."""
    points = np.concatenate([*device.wires, *(branch.centreline for branch in device.branches)])
    indices = whole.to_index(points) + 0.5
    ends = np.array([indices.min(0), indices.max(0)])
    return (np.array(crop or ((0, 0, 0), whole.grid_size)) - ends) * [[-1], [1]] * whole.spacing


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
