"""A corrected device in another phase, where it cannot just be found again."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.lines import LineLayout, is_closed
from napari_shapemaps.device.model import Device
from napari_shapemaps.device.repair.rebuilding import rebuilt, with_tube
from napari_shapemaps.device.repair.tube_edits import RAYS, displaced


def carried_to_phase(device: Device, phase: int, points: np.ndarray) -> Device:
    """The same device as it lies in another phase.

    Parameters
    ----------
    device
        Its rings keep their identities and names, and it keeps its corrections.
    phase
        The index of that phase.
    points
        Where `device.points` are then, from `DeviceMeasures.points`.

    Returns
    -------
    Device
        With branches and markers that have moved as the wire beside them has.
    """
    if not device.wires:
        return replace(device, phase=phase)
    tree, steps = KDTree(device.points), np.nan_to_num(points - device.points)
    lines = LineLayout(device.wires).split(device.points + steps)
    for line, old in zip(lines, device.wires, strict=True):
        line[-1] = line[0] if is_closed(old) else line[-1]
    branches = [
        with_tube(it, displaced(it.tube, steps[tree.query(it.tube.wall(it.tube.along, RAYS))[1]]))
        for it in device.branches
    ]
    markers = device.markers + steps[tree.query(device.markers)[1]]
    moved = rebuilt(device, lines, device.wire_rings, branches, refit=False)
    return replace(moved, phase=phase, markers=markers, support=device.support)
