"""What a user can change in a device's wire and rings. Each function returns a new device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_shapemaps.device.assembly import NamedTube
from napari_shapemaps.device.detect.branching import arrange
from napari_shapemaps.device.detect.tube_search import tubes_of_wire
from napari_shapemaps.device.lines import is_closed
from napari_shapemaps.device.model import ON_WIRE, Branch, Device
from napari_shapemaps.device.repair.pointing import as_point
from napari_shapemaps.device.repair.rebuilding import (
    noted,
    rebuilt,
    ring_numbered,
    set_aside,
    with_tube,
)
from napari_shapemaps.device.repair.ring_tracing import LONGEST_STRUT
from napari_shapemaps.device.tubes import SECTORS, sectors_filled
from napari_shapemaps.errors import InputError
from napari_shapemaps.wording import listed

POINTING = 2 * ON_WIRE
"""Millimetres by which a position may miss the wire that is meant."""


def strut_at(device: Device, point: ArrayLike) -> np.ndarray:
    """Which wire `remove_strut` would remove.

    Parameters
    ----------
    device
        The device.
    point
        x, y, z in mm, in the device's phase, on the wire.

    Returns
    -------
    numpy.ndarray
        For each of `device.points`, whether it lies between the same two crowns or junctions.
    """
    distance, nearest = KDTree(device.points).query(as_point(point))
    if distance >= POINTING:
        raise InputError("There is no wire of the device there. Point at the strut to remove.")
    graph = device.graph
    own = graph.point_struts == graph.point_struts[nearest]
    # Its nodes stay with the struts that remain, unless the wire ends there.
    shared = [
        graph.nodes[node]
        for node in graph.struts[graph.point_struts[nearest]]
        if graph.kinds[node] not in ("end", "seam")
    ]
    return own & ~(device.points[:, None] == np.reshape(shared, (-1, 3))).all(-1).any(1)


def remove_strut(device: Device, point: ArrayLike) -> Device:
    """Set aside one stray strut.

    Parameters
    ----------
    device
        The device to correct.
    point
        x, y, z in mm, in the device's phase, on that strut.

    Returns
    -------
    Device
        With the strut among `other_metal`. Its ring stays one while half of it is left.
    """
    leaving = strut_at(device, point)
    first = int(leaving.argmax())
    number = device.point_rings[first]
    owner = device.rings[number - 1].name if number else f"the {device.point_branches[first]}"
    return noted(set_aside(device, leaving, "A strut"), f"Removed a strut of {owner}")


def leave_out(device: Device, point: Any) -> Device:
    """Set aside the ring, or else the line of wire, at a position.

    Parameters
    ----------
    device
        The device to correct.
    point
        x, y, z in mm, in the device's phase, on the wire or at a ring's centre.

    Returns
    -------
    Device
        With that metal among `other_metal`, from where `take_in` brings it back.
    """
    point = as_point(point)
    to_wires = [np.linalg.norm(wire - point, axis=1).min() for wire in device.wires]
    to_centres = [np.linalg.norm(ring.centre - point) for ring in device.rings]
    if not min(to_wires + to_centres, default=np.inf) < POINTING:
        raise InputError("There is no wire of the device there. Point at the wire to leave out.")
    nearest, lines = int(np.argmin(to_wires + to_centres)), np.arange(len(device.wires))
    number = device.wire_rings[nearest] if nearest in lines else nearest - len(lines) + 1
    leaving = np.equal(device.wire_rings, number) if number else lines == nearest
    leaving = np.repeat(leaving, [len(wire) for wire in device.wires])
    if not number:
        return noted(set_aside(device, leaving), "Left out a piece of wire")
    ring = device.rings[number - 1]
    return noted(set_aside(device, leaving, "A ring", ring=ring), f"Left out {ring.name}")


def take_in(device: Device, piece: int) -> Device:
    """Make a piece of other metal part of the device.

    Parameters
    ----------
    device
        The device to correct.
    piece
        An index into `device.other_metal`.

    Returns
    -------
    Device
        With that wire. Its closed lines become rings if they go around a branch, and a stent of
        its own becomes a branch. A ring that was left out returns with its identity and name.
    """
    if not 0 <= piece < len(device.other_metal):
        raise InputError(f"There is no piece {piece} among the other metal.")
    metal, branches = device.other_metal[piece], list(device.branches)
    lines = [*device.wires, *metal.wires]
    new = np.concatenate(metal.wires)
    if not metal.ring and not any(np.mean(it.tube.holds(new)) > 0.9 for it in branches):
        found = tubes_of_wire(lines)
        if len(found) > len(branches):
            branches = _heading_like(device, arrange(found))
    first = len(device.rings) + 1
    groups = [
        first if metal.ring else (first + i) * _encircles(branches, wire)
        for i, wire in enumerate(metal.wires)
    ]
    changed = rebuilt(
        device,
        lines,
        [*device.wire_rings, *groups],
        branches,
        more_rings=[metal.ring] if metal.ring else [],
        new_support=(new, metal.support),
    )
    others = tuple(each for each in device.other_metal if each is not metal)
    return noted(changed, f"Took in: {metal.description}", other_metal=others)


def split_ring(device: Device, ring: int) -> Device:
    """Make two rings of one: of its lines if it has several, or else of its two halves in height.

    Parameters
    ----------
    device
        The device to correct.
    ring
        A ring's number, from 1.

    Returns
    -------
    Device
        With one ring more, and the rings numbered anew.
    """
    old, own = ring_numbered(device, ring), device.wires_of(ring)
    heights = [(line - old.centre) @ old.axis for line in own]
    if len(own) == 1:
        cuts = np.flatnonzero(np.diff(heights[0] > 0)) + 1
        own, heights = (
            [part for part in np.split(rows, cuts) if len(part) > 1]
            for rows in (own[0], heights[0])
        )
    levels = np.array([height.mean() for height in heights])
    if len(levels) < 2 or np.ptp(levels) < 0.3:
        raise InputError(f"{old.name} is one flat loop, so it cannot be split.")
    ranked = np.sort(levels)
    lower = levels > ranked[np.diff(ranked).argmax()]
    others = [i for i, number in enumerate(device.wire_rings) if number != ring]
    lines = [*(device.wires[i] for i in others), *own]
    groups = [
        *(device.wire_rings[i] for i in others),
        *np.where(lower, len(device.rings) + 1, ring),
    ]
    return noted(rebuilt(device, lines, groups), f"Split {old.name}")


def merge_rings(device: Device, rings: Sequence[int]) -> Device:
    """Measure several rings of a branch as one.

    Parameters
    ----------
    device
        The device to correct.
    rings
        Their numbers, from 1.

    Returns
    -------
    Device
        With the rings numbered anew. A name that the user gave the first one stays.
    """
    chosen = [ring_numbered(device, number) for number in dict.fromkeys(rings)]
    if len(chosen) < 2 or len({ring.branch for ring in chosen}) > 1:
        raise InputError("Choose two or more rings of one branch to merge.")
    groups = [rings[0] if number in rings else number for number in device.wire_rings]
    text = f"Merged {listed([ring.name for ring in chosen], 5)}"
    return noted(rebuilt(device, device.wires, groups), text)


def rename_ring(device: Device, ring: int, name: str) -> Device:
    """Give a ring a name that later corrections keep.

    Parameters
    ----------
    device
        The device to correct.
    ring
        A ring's number, from 1.
    name
        One that no other ring has.

    Returns
    -------
    Device
        The same but for that name.
    """
    old, name = ring_numbered(device, ring), name.strip()
    if not name:
        raise InputError("A ring's name cannot be empty.")
    if any(other.name == name for other in device.rings if other is not old):
        raise InputError(f"Another ring is named {name!r}. Give each its own name.")
    rings = tuple(replace(r, name=name, renamed=True) if r is old else r for r in device.rings)
    return noted(device, f"Named {old.name} “{name}”", rings=rings)


def flip_direction(device: Device) -> Device:
    """Take the other end as the one nearer the heart.

    Parameters
    ----------
    device
        The device to correct.

    Returns
    -------
    Device
        With every branch running the other way, and its rings numbered from the other end.
    """
    branches = [with_tube(it, it.tube.reversed()) for it in device.branches]
    changed = rebuilt(device, device.wires, device.wire_rings, branches, refit=False)
    return noted(changed, "Flipped the direction")


def mark_reviewed(device: Device, reviewed: bool = True) -> Device:
    """Record that a person has checked the device against its scan.

    Parameters
    ----------
    device
        The device as it was checked.
    reviewed
        False takes the mark away, as every later correction does.

    Returns
    -------
    Device
        The same but for `reviewed`.
    """
    return replace(device, reviewed=bool(reviewed))


def _heading_like(device: Device, tubes: list[NamedTube]) -> list[Branch]:
    """The tubes, turned if need be to run as the device does, which the user may have flipped."""
    first, last = tubes[0].tube.places(device.branches[0].centreline[[0, -1]]).along
    turned = [it.tube if first <= last else it.tube.reversed() for it in tubes]
    return [
        Branch(it.name, tube.centreline, tube.radii, it.parent, tube.oval, it.role)
        for it, tube in zip(tubes, turned, strict=True)
    ]


def _encircles(branches: Sequence[Branch], line: np.ndarray) -> bool:
    """Whether it is a ring of a branch, or the next one past a branch's end."""
    tubes = [it.tube.lengthened(LONGEST_STRUT) for it in branches]
    return is_closed(line) and any(
        sectors_filled(tube.places(line).angle) == SECTORS and tube.holds(line, 2).mean() > 0.8
        for tube in tubes
    )
