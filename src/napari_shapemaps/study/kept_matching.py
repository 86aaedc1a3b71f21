"""The user's matching of rings, carried over a correction that numbers the rings anew."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_shapemaps.device import Device
from napari_shapemaps.visits import Change

SAME_RING = 1.0
"""Millimetres within which a ring that was found afresh has its old centre and diameter."""

Correcting = tuple[Device | None, Device | None]
"""A device before and after."""


def kept_matching(
    options: Mapping[str, Any], change: Change | None, first: Correcting, later: Correcting
) -> dict[str, Any]:
    """`options` for the corrected devices. A pair goes only if one of its rings has gone."""
    kept = {name: value for name, value in options.items() if name not in ("pairs", "ring_shifts")}
    pairs, shifts = dict(options.get("pairs", ())), dict(options.get("ring_shifts", ()))
    if change is not None:
        # A shift counts from the automatic matching, which may now be another.
        shifted = change.rings[change.rings["branch"].isin(shifts)]
        pairs = dict(shifted[["ring", "later_ring"]].to_numpy().tolist()) | pairs
    numbers, partners = _new_numbers(*first), _new_numbers(*later) | {0: 0}
    pairs = {numbers[a]: partners[b] for a, b in pairs.items() if a in numbers and b in partners}
    shifts = {name: by for name, by in shifts.items() if _stays_without_rings(name, *first)}
    matching = {"pairs": tuple(pairs.items()), "ring_shifts": tuple(shifts.items())}
    return kept | {name: value for name, value in matching.items() if value}


def _new_numbers(old: Device | None, new: Device | None) -> dict[int, int]:
    """A device that was found afresh counts its identities anew, so the place must agree too."""
    if old is None or new is None:
        return {}
    numbers: dict[int, int] = {}
    for number, ring in enumerate(old.rings, 1):
        for new_number, other in enumerate(new.rings, 1):
            reach = SAME_RING + ring.height / 2 * (ring.identity == other.identity)
            apart = np.hypot(
                np.linalg.norm(ring.centre - other.centre), ring.diameter - other.diameter
            )
            if apart < reach and ring.branch == other.branch and new_number not in numbers.values():
                numbers.setdefault(number, new_number)
    return numbers


def _stays_without_rings(name: str, old: Device | None, new: Device | None) -> bool:
    """Whether a shift in millimetres still means the same."""
    if old is None or new is None or any(ring.branch == name for ring in (*old.rings, *new.rings)):
        return False
    ways = [
        branch.centreline[-1] - branch.centreline[0]
        for branch in (*old.branches, *new.branches)
        if branch.name == name
    ]
    return len(ways) == 2 and bool(ways[0] @ ways[1] > 0)
