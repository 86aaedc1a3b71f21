"""The records of earlier formats, as those of today."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_shapemaps.device import Branch, Device
from napari_shapemaps.vectors import harmonics

OVAL_REACH = 6.0
"""Millimetres along a branch over which its wire says which way a section is flattened."""


def device_of_format_2(record: dict[str, Any]) -> Device:
    """Format 2 has no roles and identities, and how oval a section is but not in which direction.

    `record` holds the device's fields, with each branch as a mapping of its own.
    """
    rings = tuple(replace(ring, identity=n) for n, ring in enumerate(record["rings"], 1))
    device = Device(**{**record, "rings": rings, "branches": ()})
    branches: dict[str, Branch] = {}
    for old in record["branches"]:
        branch = Branch(old["name"], old["centreline"], old["radii"], old["parent"])
        if branch.parent:
            parent = branches.get(branch.parent, branch).tube
            branch = replace(
                branch,
                role="limb" if branch.name.endswith("limb") else "side branch",
                attachment=float(parent.places(branch.centreline[:1]).along[0]),
            )
        if old.get("ovality") is not None:
            wire = device.points[device.point_branches == branch.name]
            branch = replace(branch, oval=old["ovality"][:, None] * _flattening(branch, wire))
        branches[branch.name] = branch
    return replace(device, branches=tuple(branches.values()))


def _flattening(branch: Branch, wire: np.ndarray) -> np.ndarray:
    """(station, 2): unit vectors, of the cosine and sine of twice the long axis's angle."""
    places = branch.tube.places(wire)
    nearness = np.exp(-0.5 * ((branch.tube.along[:, None] - places.along) / OVAL_REACH) ** 2)
    cosine, sine = (nearness @ (places.miss[:, None] * harmonics(places.angle, 2)[:, 3:])).T
    return harmonics(np.arctan2(sine, cosine), 1)[:, 1:]
