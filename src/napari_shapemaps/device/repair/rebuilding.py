"""A device after a correction, with all that the correction did not touch as it was."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_shapemaps.device.assembly import NamedTube, assemble
from napari_shapemaps.device.detect.device_notes import with_notes
from napari_shapemaps.device.detect.other_metal import described
from napari_shapemaps.device.lines import LineLayout, is_closed
from napari_shapemaps.device.model import Branch, Device, Ring
from napari_shapemaps.device.repair.tube_edits import blended
from napari_shapemaps.device.tubes import SECTORS, Tube, sectors_filled
from napari_shapemaps.errors import InputError

SAME_RING = 0.05
"""Millimetres. A ring's fit starts from its tube, so it repeats only to within this."""
AT_THE_END = 3.0
"""Millimetres from a branch's end within which a ring is what sets that end."""


def noted(device: Device, change: str, **fields: Any) -> Device:
    """With these fields and the change in words. What was reviewed is no longer what is there."""
    corrections = (*device.corrections, change)
    return with_notes(replace(device, corrections=corrections, reviewed=False, **fields))


def rebuilt(
    device: Device,
    lines: Sequence[np.ndarray],
    groups: ArrayLike,
    branches: Sequence[Branch] | None = None,
    *,
    more_rings: Sequence[Ring] = (),
    new_support: tuple[np.ndarray, np.ndarray | None] | None = None,
    refit: bool = True,
) -> Device:
    """The device with other wire, whose rings are fitted, ordered and named again.

    `groups` has each line's ring: a number among the device's and then `more_rings`, a higher one
    for a new ring, or 0. `new_support` has points that are new, with their support if it is known.
    With `refit`, the `branches` follow the wire wherever a ring has changed.
    """
    branches, known = branches or device.branches, (*device.rings, *more_rings)
    named = [NamedTube(each.tube, each.name, each.parent, each.role) for each in branches]
    parts = assemble(named, lines, np.asarray(groups, int).tolist(), known)
    parts |= with_identities(parts["rings"], known, device.last_identity)
    rings = parts["rings"]
    if refit:
        fitted, changed = (
            {it.name: it.tube for it in parts["branches"]},
            _changed(device.rings, rings),
        )
        branches = [
            with_tube(it, _following(it.tube, fitted[it.name], own))
            if it.name in fitted and (own := [ring for ring in changed if ring.branch == it.name])
            else it
            for it in branches
        ]
    parts["branches"] = attached(branches)
    return replace(device, support=_support(device, lines, new_support), **parts)


def with_identities(rings: Sequence[Ring], known: Sequence[Ring], last: int) -> dict[str, Any]:
    """The fields of a device with these rings. New ones get identities that no ring ever had."""
    identities = {ring.identity for ring in known}
    unused = count(max([last, *identities]) + 1)
    own = [it if it.identity in identities else replace(it, identity=next(unused)) for it in rings]
    return {"rings": tuple(own), "last_identity": next(unused) - 1}


def set_aside(
    device: Device,
    leaving: np.ndarray,
    kind: str = "",
    branches: Sequence[Branch] | None = None,
    ring: Ring | None = None,
) -> Device:
    """The device with the points that are `leaving` among its other metal, as a piece of a kind."""
    lines, groups = wire_where(device, ~leaving)
    gone = wire_where(device, leaving)[0]
    for number, each in enumerate(device.rings, 1):
        own = device.point_rings == number
        tube = branch_named(device, each.branch).tube
        if (
            leaving[own].any()
            and sectors_filled(tube.places(device.points[own & ~leaving]).angle) < SECTORS / 2
        ):
            groups = [0 if group == number else group for group in groups]
    changed = rebuilt(device, lines, groups, branches, refit=branches is None)
    if not gone:
        return changed
    piece = described(gone, changed.outline, kind)
    piece = replace(piece, ring=ring, support=_support(device, gone, None))
    return replace(changed, other_metal=(*device.other_metal, piece))


def wire_where(device: Device, chosen: np.ndarray) -> tuple[list[np.ndarray], list[int]]:
    """The stretches of line through the chosen points, and the ring number of each."""
    lines, groups = [], []
    masks = LineLayout(device.wires).split(chosen) if device.wires else []
    for line, number, mask in zip(device.wires, device.wire_rings, masks, strict=True):
        if is_closed(line) and not mask[:-1].all():  # it opens where it is cut
            line, mask = (np.roll(each[:-1], -mask.argmin(), 0) for each in (line, mask))
        cuts = np.flatnonzero(np.diff(mask)) + 1
        for part, own in zip(np.split(line, cuts), np.split(mask, cuts), strict=True):
            if own[0] and len(part) > 1:
                lines.append(part)
                groups.append(number)
    return lines, groups


def branch_named(device: Device, name: str) -> Branch:
    for branch in device.branches:
        if branch.name == name:
            return branch
    names = ", ".join(branch.name for branch in device.branches)
    raise InputError(f"There is no branch {name!r}. Choose from {names}.")


def with_tube(branch: Branch, tube: Tube) -> Branch:
    return replace(branch, centreline=tube.centreline, radii=tube.radii, oval=tube.oval)


def attached(branches: Sequence[Branch]) -> tuple[Branch, ...]:
    """With the place at which each leaves its parent, whose centreline may have changed."""
    tubes = {branch.name: branch.tube for branch in branches}

    def leaves_at(branch: Branch) -> float:
        parent = tubes.get(branch.parent)
        return 0.0 if parent is None else float(parent.places(branch.centreline[:1]).along[0])

    return tuple(replace(branch, attachment=leaves_at(branch)) for branch in branches)


def _changed(before: Sequence[Ring], after: Sequence[Ring]) -> list[Ring]:
    """The rings of either that the other does not have just so."""

    def is_among(ring: Ring, others: Sequence[Ring]) -> bool:
        return any(
            (ring.identity, ring.branch) == (other.identity, other.branch)
            and np.allclose(
                [*ring.centre, ring.diameter], [*other.centre, other.diameter], 0, SAME_RING
            )
            for other in others
        )

    return [r for r in before if not is_among(r, after)] + [
        r for r in after if not is_among(r, before)
    ]


def _following(tube: Tube, fitted: Tube, rings: Sequence[Ring]) -> Tube:
    """`fitted` at these rings, and fading over a radius into `tube`, which may be the user's."""
    radius, length = float(np.median(tube.radii)), tube.along[-1]
    middles = tube.places(np.array([ring.centre for ring in rings])).along
    halves = np.array([ring.height / 2 for ring in rings])
    lows, highs = middles - halves, middles + halves
    first, last = tube.places(fitted.centreline[[0, -1]]).along
    # A stretch that never had wire stays, so an end retreats by little more than its ring.
    start = first if lows.min() < AT_THE_END and first < highs[lows.argmin()] + 2 * radius else 0.0
    ends_here = highs.max() > length - AT_THE_END and last > lows[highs.argmax()] - 2 * radius
    tube = tube.between(start, last if ends_here else length)
    along = tube.along + start
    away = (np.abs(along[:, None] - middles) - halves).min(1)
    away = np.maximum.reduce([away, first - along, along - last])
    return blended(tube, fitted, (1 + np.cos(np.pi * (away / radius).clip(0, 1))) / 2)


def _support(
    device: Device, lines: Sequence[np.ndarray], new: tuple[np.ndarray, np.ndarray | None] | None
) -> np.ndarray | None:
    """That of each point of these lines. Other metal was traced where it is bright, so it has 1."""
    if device.support is None or not lines:
        return None if device.support is None else np.empty(0)
    points, support = device.points, device.support
    if new is not None:
        points = np.concatenate([points, new[0]])
        support = np.concatenate([support, np.ones(len(new[0])) if new[1] is None else new[1]])
    return support[KDTree(points).query(np.concatenate(lines))[1]]


def ring_numbered(device: Device, number: int) -> Ring:
    if not 1 <= number <= len(device.rings):
        raise InputError(f"There is no ring {number}. The device has {len(device.rings)}.")
    return device.rings[number - 1]
