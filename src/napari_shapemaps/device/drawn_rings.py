"""Rings that the finding missed or got wrong, from the user's clicks or from rows of loose wire."""

from contextlib import suppress
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_shapemaps.device.model import ON_WIRE, Branch, Device
from napari_shapemaps.device.repair.pointing import as_points
from napari_shapemaps.device.repair.rebuilding import (
    branch_named,
    noted,
    rebuilt,
    ring_numbered,
    wire_where,
)
from napari_shapemaps.device.repair.ring_tracing import traced_ring
from napari_shapemaps.device.repair.rows import cut_into_rows, is_whole_ring, row_crowns
from napari_shapemaps.device.tubes import wall_distances
from napari_shapemaps.errors import InputError
from napari_shapemaps.vectors import arc_lengths
from napari_shapemaps.volumes import VolumeSequence

SAME_LEVEL = 1 / 3
"""Of a ring's height. Nested neighbours are half a height apart, so a nearer ring is the same."""
SHORTEST_REST = 6.0
"""Millimetres. A shorter rest of a line that ran along a ring is where it strayed."""
MOST_CLICKS = 200
"""On one ring. The finest have a quarter as many crowns."""


def draw_ring(
    volumes: VolumeSequence,
    device: Device,
    points: ArrayLike,
    branch: str | None = None,
    ring: int | None = None,
) -> Device:
    """Add a ring, or redraw one, along the wire through a few points.

    Parameters
    ----------
    volumes, device
        The scan, and its device.
    points
        (n, 3) in mm, in the device's phase, within a millimetre or two of the ring's crowns: a peak
        and a valley, and more wherever the result leaves the wire. On a hoop, any two.
    branch
        The name of the branch that it goes around. By default, the one with the nearest wall.
    ring
        The number of the ring that it replaces, or 0 for none. By default, any in its place.

    Returns
    -------
    Device
        With the rings numbered anew. A redrawn one keeps its identity, and a name that the user
        gave it. Wire that was on no ring and lies along the new one becomes part of it.
    """
    points = as_points(points)
    if not 2 <= len(points) <= MOST_CLICKS:
        raise InputError(f"A ring takes 2 to {MOST_CLICKS} points, such as a peak and a valley.")
    if ring:
        ring_numbered(device, ring)
    if branch is None:
        distances = wall_distances([it.tube for it in device.branches], points).sum(1)
        branch = device.branches[int(distances.argmin())].name
    own = branch_named(device, branch)
    line, support = traced_ring(volumes, device.phase, own.tube, points)
    number = _ring_at_level_of(device, own, line) if ring is None else ring

    changed = _with_ring(device, line, support, number)
    name = changed.rings[changed.wire_rings[-1] - 1].name
    old = device.rings[number - 1].name if number else ""
    return noted(
        changed, f"Redrew {old}" + f" as {name}" * (name != old) if old else f"Drew {name}"
    )


def rows_to_rings(device: Device, volumes: VolumeSequence | None = None) -> Device:
    """Take the rows of a lattice as rings, for zigzags that meet at every crown look like one.

    Parameters
    ----------
    device
        The device to correct.
    volumes
        Its scan, in which a row that was found only in part is traced. Without it, such a row stays
        on no ring, since its fit would be far too oval.

    Returns
    -------
    Device
        With a ring for each row of the wire that was on none, and the rings numbered anew.
    """
    on_rings = np.flatnonzero(device.wire_rings)
    lines, groups = [device.wires[i] for i in on_rings], [device.wire_rings[i] for i in on_rings]
    partial = []
    for branch in device.branches:
        loose = (np.array(device.wire_branches) == branch.name) & np.equal(device.wire_rings, 0)
        if not loose.any():
            continue
        pieces, rows = cut_into_rows(branch.tube, list(compress(device.wires, loose)))
        for row in range(1, rows.max(initial=0) + 1):
            own = list(compress(pieces, rows == row))
            if own and not is_whole_ring(branch.tube, own):
                partial.append((branch, row_crowns(branch.tube, own)))
                rows[rows == row] = 0
        lines += pieces
        groups += np.where(rows, max([len(device.rings), *groups]) + rows, 0).tolist()
    changed = rebuilt(device, lines, groups)
    for branch, crowns in partial:
        if volumes is None:
            break
        with suppress(InputError):  # scraps of calcium also lie in rows
            line, support = traced_ring(volumes, device.phase, branch.tube, crowns)
            if not _ring_at_level_of(changed, branch, line):
                changed = _with_ring(changed, line, support, 0)
    if len(changed.rings) == len(device.rings):
        raise InputError(
            "No wire outside the rings forms a row around the device. Draw the ring instead."
        )
    return noted(changed, "Took rows of wire as rings")


def _with_ring(device: Device, line: np.ndarray, support: np.ndarray, number: int) -> Device:
    """With the line as the ring of this number, or as a new one for 0."""
    is_loose = device.point_rings == 0
    covered = is_loose & (KDTree(line).query(device.points)[0] < ON_WIRE)
    lines, groups = wire_where(device, ~covered & (is_loose | (device.point_rings != number)))
    whole = {wire.tobytes() for wire in device.wires}
    kept = [it.tobytes() in whole or arc_lengths(it)[-1] > SHORTEST_REST for it in lines]
    groups = [*compress(groups, kept), number or len(device.rings) + 1]
    return rebuilt(device, [*compress(lines, kept), line], groups, new_support=(line, support))


def _ring_at_level_of(device: Device, branch: Branch, line: np.ndarray) -> int:
    """The number of the branch's ring at a line's level, or 0.

    Another branch's ring counts if it lies mostly on the line, as half of a fork's ring does.
    """
    is_on = KDTree(line).query(device.points)[0] < ON_WIRE
    for number, ring in enumerate(device.rings, 1):
        if ring.branch != branch.name and is_on[device.point_rings == number].mean() > 0.5:
            return number
    along = branch.tube.places(line).along
    gaps = {
        number: abs(branch.tube.places(ring.centre[None]).along[0] - along.mean())
        for number, ring in enumerate(device.rings, 1)
        if ring.branch == branch.name
    }
    gaps[0] = max(SAME_LEVEL * np.ptp(along), ON_WIRE)
    return min(gaps, key=gaps.__getitem__)
