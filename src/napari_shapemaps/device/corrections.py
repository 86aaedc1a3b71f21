"""What a user can change in a device. Each function returns a new one that lists the change."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from napari_shapemaps.device.assembly import NamedTube, assemble
from napari_shapemaps.device.detect.branching import arrange, find_tubes
from napari_shapemaps.device.detect.other_metal import TOUCHING, described
from napari_shapemaps.device.lines import is_closed, shares_of, tangents_of
from napari_shapemaps.device.model import Device, Ring
from napari_shapemaps.device.rows import cut_into_rows
from napari_shapemaps.device.tubes import SECTORS, sectors_filled
from napari_shapemaps.errors import InputError
from napari_shapemaps.wording import listed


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
    point = np.asarray(point, dtype=float)
    to_wires = [np.linalg.norm(wire - point, axis=1).min() for wire in device.wires]
    to_centres = [np.linalg.norm(ring.centre - point) for ring in device.rings]
    nearest, lines = int(np.argmin(to_wires + to_centres)), np.arange(len(device.wires))
    if not min(to_wires + to_centres) < TOUCHING:
        raise InputError("There is no wire of the device there. Point at the wire to leave out.")
    number = device.wire_rings[nearest] if nearest in lines else nearest - len(lines) + 1
    leaving = np.equal(device.wire_rings, number) if number else lines == nearest
    if leaving.all():
        raise InputError("That is the device's last wire, so it cannot be left out.")
    kept, gone = ([device.wires[i] for i in lines[chosen]] for chosen in (~leaving, leaving))
    piece = described(gone, np.concatenate(kept), "A ring" if number else "")
    what = device.rings[number - 1].name if number else "a piece of wire"
    changed = _rebuilt(device, f"Left out {what}", kept, np.array(device.wire_rings)[~leaving])
    return replace(changed, other_metal=(*device.other_metal, piece))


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
        its own becomes a branch.
    """
    if not 0 <= piece < len(device.other_metal):
        raise InputError(f"There is no piece {piece} among the other metal.")
    metal, tubes = device.other_metal[piece], _tubes(device)
    lines = [*device.wires, *metal.wires]
    if not any(np.mean(named.tube.holds(np.concatenate(metal.wires))) > 0.9 for named in tubes):
        points, tangents, lengths = (
            np.concatenate([*map(each, lines)])[::2]
            for each in (np.asarray, tangents_of, shares_of)
        )
        if found := find_tubes(points, tangents, 2 * lengths):
            tubes = _heading_like(device, arrange(found, keep_all=True))
    first = len(device.rings) + 1
    groups = [(first + i) * _encircles(tubes, wire) for i, wire in enumerate(metal.wires)]
    text = f"Took in: {metal.description}"
    changed = _rebuilt(device, text, lines, [*device.wire_rings, *groups], tubes)
    return replace(changed, other_metal=tuple(m for m in device.other_metal if m is not metal))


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
    old, own = _ring(device, ring), device.wires_of(ring)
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
    return _rebuilt(device, f"Split {old.name}", lines, groups)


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
    chosen = [_ring(device, number) for number in dict.fromkeys(rings)]
    if len(chosen) < 2 or len({ring.branch for ring in chosen}) > 1:
        raise InputError("Choose two or more rings of one branch to merge.")
    groups = [rings[0] if number in rings else number for number in device.wire_rings]
    text = f"Merged {listed([ring.name for ring in chosen], 5)}"
    return _rebuilt(device, text, device.wires, groups)


def rows_to_rings(device: Device) -> Device:
    """Take the rows of a lattice as rings, for zigzags that meet at every crown look like one.

    Parameters
    ----------
    device
        The device to correct.

    Returns
    -------
    Device
        With a ring for each row of the wire that was on none, and the rings numbered anew.
    """
    on_rings = np.flatnonzero(device.wire_rings)
    lines, groups = [device.wires[i] for i in on_rings], [device.wire_rings[i] for i in on_rings]
    for named in _tubes(device):
        loose = (np.array(device.wire_branches) == named.name) & np.equal(device.wire_rings, 0)
        if loose.any():
            pieces, rows = cut_into_rows(named.tube, list(compress(device.wires, loose)))
            before = max(groups, default=0)
            lines += pieces
            groups += [row and before + row for row in rows]
    if max(groups) <= len(device.rings):
        raise InputError("No wire outside the rings forms a row around the device.")
    return _rebuilt(device, "Took rows of wire as rings", lines, groups)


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
    old, name = _ring(device, ring), name.strip()
    if not name:
        raise InputError("A ring's name cannot be empty.")
    if any(other.name == name for other in device.rings if other is not old):
        raise InputError(f"Another ring is named {name!r}. Give each its own name.")
    rings = tuple(replace(r, name=name, renamed=True) if r is old else r for r in device.rings)
    text = f"Named {old.name} “{name}”"
    return replace(device, rings=rings, corrections=(*device.corrections, text))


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
    tubes = [replace(named, tube=named.tube.reversed()) for named in _tubes(device)]
    return _rebuilt(device, "Flipped the direction", device.wires, device.wire_rings, tubes)


def _ring(device: Device, number: int) -> Ring:
    if not 1 <= number <= len(device.rings):
        raise InputError(f"There is no ring {number}. The device has {len(device.rings)}.")
    return device.rings[number - 1]


def _tubes(device: Device) -> list[NamedTube]:
    return [NamedTube(b.tube, b.name, b.parent, b.role) for b in device.branches]


def _heading_like(device: Device, tubes: list[NamedTube]) -> list[NamedTube]:
    """The tubes, turned if need be to run as the device does, which the user may have flipped."""
    old, body = _tubes(device)[0].tube, tubes[0].tube
    along = body.places(old.centreline[[0, -1]]).along
    if along[0] <= along[1]:
        return tubes
    return [replace(named, tube=named.tube.reversed()) for named in tubes]


def _encircles(tubes: Sequence[NamedTube], line: np.ndarray) -> bool:
    for named in tubes:
        sectors = sectors_filled(named.tube.places(line).angle)
        if is_closed(line) and sectors == SECTORS and named.tube.holds(line, 2).mean() > 0.8:
            return True
    return False


def _rebuilt(
    device: Device,
    change: str,
    lines: Sequence[np.ndarray],
    groups: Any,
    tubes: Sequence[NamedTube] | None = None,
) -> Device:
    parts = assemble(tubes or _tubes(device), lines, groups, device.rings)
    return replace(device, corrections=(*device.corrections, change), **parts)
