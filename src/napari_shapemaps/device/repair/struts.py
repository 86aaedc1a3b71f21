"""The one strut that a point of wire belongs to."""

import numpy as np
from scipy.signal import find_peaks
from scipy.spatial import KDTree

from napari_shapemaps.device.lines import LINE_STEP, LineLayout, is_closed, tangents_of
from napari_shapemaps.device.model import ON_WIRE, Device
from napari_shapemaps.vectors import dot

CORNER = 60.0
"""Degrees by which a line turns, within `ON_WIRE` each way, where another strut begins."""


def strut_through(device: Device, index: int) -> np.ndarray:
    """Which of the device's points lie on the strut through the one with this index.

    A strut ends where its line turns back along the tube or around a corner and, in wire that is on
    no ring, where it meets another line.
    """
    layout = LineLayout(device.wires)
    number = int(np.searchsorted(layout.starts, index, side="right")) - 1
    line, start = device.wires[number], layout.starts[number]
    laps, size = (3, len(line) - 1) if is_closed(line) else (1, len(line))
    order = np.tile(np.arange(size), laps)
    at = (index - start) % size + size * (laps // 2)

    tube = next(it.tube for it in device.branches if it.name == device.wire_branches[number])
    along, tangents = tube.places(line).along[order], tangents_of(line)[order]
    reach = round(ON_WIRE / LINE_STEP)
    bends = np.pad(-dot(tangents[: -2 * reach], tangents[2 * reach :]), reach, constant_values=-1)
    ends = [find_peaks(way * along, prominence=ON_WIRE)[0] for way in (1, -1)]
    others = [find_peaks(bends, -np.cos(np.radians(CORNER)))[0]]
    if not device.wire_rings[number] and len(device.wires) > 1:
        rest = np.delete(device.points, np.s_[start : start + len(line)], axis=0)
        gaps = KDTree(rest).query(line)[0][order]
        others.append(find_peaks(-gaps, -ON_WIRE, prominence=LINE_STEP)[0])
    breaks = np.concatenate(ends)
    for more in others:  # a crown is also a corner, and may be a junction
        is_new = np.abs(more[:, None] - breaks).min(1, initial=len(order)) > reach
        breaks = np.concatenate([breaks, more[is_new]])
    low, high = breaks[breaks <= at].max(initial=-1), breaks[breaks > at].min(initial=len(order))
    chosen = np.zeros(len(device.points), bool)
    chosen[start + order[low + 1 : high]] = True
    chosen[start + len(line) - 1] |= is_closed(line) and chosen[start]
    return chosen
