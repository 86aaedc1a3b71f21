"""What a user can change in a device's branches. Each function returns a new device."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.device.detect.finding import could_show_device
from napari_shapemaps.device.detect.pointed_at import branch_at
from napari_shapemaps.device.model import Branch, Device
from napari_shapemaps.device.repair.pointing import as_point, check_in_scan, scan_around
from napari_shapemaps.device.repair.rebuilding import (
    attached,
    branch_named,
    noted,
    set_aside,
    with_identities,
    with_tube,
)
from napari_shapemaps.device.repair.tube_edits import blended, on_bright_wall, sections_of, tube_of
from napari_shapemaps.device.tubes import Tube, nearest_tube
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence

FARTHEST_DRAG = 3.0
"""Radii. A vessel that lies farther off is another branch."""


def add_branch(
    volumes: VolumeSequence, device: Device | None, point: ArrayLike, progress: Progress = silent
) -> Device:
    """Find the stent around a point, and make it a branch or more of one.

    Parameters
    ----------
    volumes
        The scan.
    device
        Its device, or None if none was found. That stent is then the device.
    point
        x, y, z in mm, in the device's phase, inside the stent.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    Device
        With that stent's wall, wire and rings, and the rings numbered anew.
    """
    point = as_point(point)
    check_in_scan(volumes, point)
    if not could_show_device(volumes):
        raise InputError("A stent can be found only in a CT volume, with slices under 4 mm.")
    found = branch_at(volumes, device, point, progress)
    if device is None:
        return noted(found, "Found the device where the user pointed")
    name = _nearest_branch(found, point).name
    verb = "Added" if len(found.branches) > len(device.branches) else "Extended"
    fields = with_identities(found.rings, device.rings, device.last_identity)
    return noted(found, f"{verb} the {name}", branches=attached(found.branches), **fields)


def move_centreline(
    volumes: VolumeSequence,
    device: Device,
    point: ArrayLike,
    branch: str | None = None,
    position: float | None = None,
) -> Device:
    """Bend a branch's centreline through a point, and measure its wall there again.

    Parameters
    ----------
    volumes, device
        The scan, and its device.
    point
        x, y, z in mm, in the device's phase. If the middle of a bright wall lies less than half as
        far from it as the centreline does, the centreline goes there.
    branch
        The branch's name. By default, that of the nearest centreline.
    position
        The place that is moved, in mm along the branch. By default, the nearest.

    Returns
    -------
    Device
        With the same wire and rings. The change fades within a few radii.
    """
    point = as_point(point)
    old = _nearest_branch(device, point) if branch is None else branch_named(device, branch)
    tube = old.tube
    station = tube.places(point[None]).station[0] if position is None else tube.station_at(position)
    normals, radius, along = tube.frames[station, :2], tube.radii[station], tube.along[station]
    shift = normals.T @ normals @ (point - tube.centreline[station])
    if (distance := float(np.linalg.norm(shift))) > FARTHEST_DRAG * radius:
        raise InputError(f"That is too far from the {old.name}. Add a branch there instead.")
    # So wide a bend is no tighter than the tube's radius allows.
    reach = max(radius, 2 * np.sqrt(distance * radius))
    sections = sections_of(tube)
    sections[:, :3] += np.exp(-(((tube.along - along) / reach) ** 2) / 2)[:, None] * shift
    target, moved = sections[station : station + 1, :3], tube_of(sections)

    here = moved.places(target).along[0]
    stretch = moved.between(max(here - 3 * reach, 0), min(here + 3 * reach, moved.along[-1]))
    if (
        wall := on_bright_wall(scan_around(volumes, device.phase, stretch, target), stretch)
    ) is not None:
        snaps = np.linalg.norm(wall.centreline - target, axis=1).min() < distance / 2
        shares = np.exp(-(((moved.along - here) / (2 * reach)) ** 6))
        moved = blended(moved, wall, np.outer(shares, [snaps] * 3 + [1] * 10))
    branches = attached([with_tube(it, moved) if it is old else it for it in device.branches])
    return noted(
        device, f"Moved the centreline of the {old.name} at {along:.0f} mm", branches=branches
    )


def remove_branch(device: Device, branch: str) -> Device:
    """Remove a branch that is no part of the device.

    Parameters
    ----------
    device
        The device to correct.
    branch
        The branch's name. Those that leave it then leave its parent.

    Returns
    -------
    Device
        With that branch's wire among `other_metal`, and without its markers.
    """
    old = branch_named(device, branch)
    if len(device.branches) == 1:
        raise InputError(f"The {branch} is the device's only branch, so it cannot be removed.")
    others = [
        replace(it, parent=old.parent) if it.parent == branch else it
        for it in device.branches
        if it is not old
    ]
    if not any(it.role == "body" for it in others):
        others[0] = replace(others[0], role="body")
    changed = set_aside(device, device.point_branches == branch, "A branch", others)
    return noted(
        changed, f"Removed the {branch}", markers=device.markers[~_markers_on(device, old)]
    )


def cut_branch(device: Device, branch: str, position: float) -> Device:
    """Make a branch end sooner, where it runs on into bone or a calcified vessel.

    Parameters
    ----------
    device
        The device to correct.
    branch
        The branch's name.
    position
        Millimetres along it. The shorter of the two parts goes.

    Returns
    -------
    Device
        With that part's wire among `other_metal`. A ring goes whole if its centre does.
    """
    old = branch_named(device, branch)
    tube, length = old.tube, old.tube.along[-1]
    if not 0 < position < length:
        raise InputError(f"The {branch} runs from 0 to {length:.0f} mm. Cut it in between.")
    start, stop = (position, length) if position < length / 2 else (0, position)
    branches = [
        with_tube(it, tube.between(start, stop)) if it is old else it for it in device.branches
    ]
    markers = device.markers[
        ~(_markers_on(device, old) & _is_beyond(tube, position, device.markers))
    ]
    changed = set_aside(
        device, wire_beyond(device, branch, position), "The end of a branch", branches
    )
    return noted(changed, f"Cut {length - stop + start:.0f} mm off the {branch}", markers=markers)


def wire_beyond(device: Device, branch: str, position: float) -> np.ndarray:
    """Which wire `cut_branch` would set aside.

    Parameters
    ----------
    device, branch, position
        As for `cut_branch`.

    Returns
    -------
    numpy.ndarray
        True or False for each of `device.points`.
    """
    centres = np.reshape([(0, 0, 0), *(ring.centre for ring in device.rings)], (-1, 3))
    deciding = np.where(device.point_rings[:, None], centres[device.point_rings], device.points)
    own = device.point_branches == branch
    own[own] = _is_beyond(branch_named(device, branch).tube, position, deciding[own])
    return own


def _is_beyond(tube: Tube, position: float, points: np.ndarray) -> np.ndarray:
    along = tube.places(points).along
    return along < position if position < tube.along[-1] / 2 else along > position


def _nearest_branch(device: Device, point: np.ndarray) -> Branch:
    return min(device.branches, key=lambda it: np.linalg.norm(it.centreline - point, axis=1).min())


def _markers_on(device: Device, branch: Branch) -> np.ndarray:
    nearest = nearest_tube([it.tube for it in device.branches], device.markers)
    return nearest == device.branches.index(branch)
