"""What the user should know about a device: what is missing from it, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import Region
from napari_shapemaps.device.detect.tube_search import without_layers
from napari_shapemaps.device.model import AT_THE_EDGE, Branch, Device
from napari_shapemaps.device.tubes import SECTORS, Tube, wall_distances
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import listed

LONGEST_BARE = 6.0
"""Millimetres of a branch without wire, beyond which struts are missing and not just a gap."""
SURROUNDING, MOSTLY_BARE = 0.6, 0.7
"""Shares: of the sectors, that resolved wire fills; of a branch, from which all of it is bare."""
STRAY_WIRE = 0.02
"""The share of the wire that may be on no ring before that is worth saying."""
EDGE = 1.5
"""Voxels from the scan's edge within which the blur is cut short."""
THICK_SLICE = 2.0
"""Millimetres, beyond which rings of thin wire may merge with their neighbours."""

APART = "A stent that does not join the device is left out"
DOUBTFUL = "A bright wall that may be calcium or a stent leads on from the device, and is left out"
UNRESOLVED = "The struts are not resolved"
ON_NO_RING = "of the wire is on no ring"
LAYERED = "Components overlap"


def with_notes(device: Device, volumes: VolumeSequence | None = None) -> Device:
    """With notes that fit it as it is now. Those on its scan are renewed only if that is given."""
    renewed = (APART, DOUBTFUL, UNRESOLVED, ON_NO_RING, LAYERED, *[AT_THE_EDGE] * bool(volumes))
    kept = [note for note in device.notes if not any(words in note for words in renewed)]
    on_scan = _on_scan(volumes, device) if volumes else ()
    notes = dict.fromkeys([*_on_left_out(device), *_on_wire(device), *on_scan, *kept])
    return replace(device, notes=tuple(notes))


def still_left_out(device: Device, tubes: Sequence[Tube]) -> list[Tube]:
    """Those that have not been made branches since."""
    return without_layers([*tubes], [branch.tube for branch in device.branches])


def _on_left_out(device: Device) -> Iterator[str]:
    for tubes, opening, advice in (
        (device.separate_stents, APART, "If it is a part of the device, point at it."),
        (device.doubtful_walls, DOUBTFUL, "If it is a stent, point at it."),
    ):
        if still_out := [_beside(device, tube) for tube in still_left_out(device, tubes)]:
            yield f"{opening}: {listed(still_out, 6)}. {advice}"


def _beside(device: Device, tube: Tube) -> str:
    gaps = wall_distances([branch.tube for branch in device.branches], tube.centreline).min(1)
    size = f"{tube.along[-1]:.0f} mm long and {2 * np.median(tube.radii):.0f} mm wide"
    return f"{size} near the {device.branches[gaps.argmin()].name}"


def _on_wire(device: Device) -> Iterator[str]:
    if bare := [text for branch in device.branches if (text := _unresolved(device, branch))]:
        yield (
            f"{UNRESOLVED} in {listed(bare, 6)}, so wire and any rings are missing there. "
            "The profile follows the bright wall."
        )
    loose = np.mean(device.point_rings == 0) if device.rings else 0
    if loose > STRAY_WIRE:
        yield (
            f"{loose:.0%} {ON_NO_RING}: it is a helix, a lattice or a bar, or its layers lie too "
            "close for this scan to tell apart. The profile covers it."
        )
    if layered := [branch.name for branch in device.branches if _has_layers(device, branch)]:
        yield f"{LAYERED} in the {listed(layered, 6)}. Rings that coincide there count as one."


def _on_scan(volumes: VolumeSequence, device: Device) -> Iterator[str]:
    whole = Region.whole(volumes)
    if (whole.room(whole.to_index(device.outline)) < EDGE).any():
        yield f"{AT_THE_EDGE}, so part of it may be missing."
    if volumes.units != "mm":
        yield "The scan states no voxel size, so lengths are in voxels, not millimetres."
    elif volumes.spacing.max() > THICK_SLICE + 0.01:
        yield (
            f"The slices are {volumes.spacing.max():.2g} mm apart, so rings of thin wire and "
            "narrow stents may be missing."
        )


def _unresolved(device: Device, branch: Branch) -> str:
    """The part of a branch that wire does not surround, in words."""
    tube = branch.tube
    places = tube.places(device.points[device.point_branches == branch.name])
    filled = np.zeros((len(tube.along), SECTORS), bool)
    filled[places.station, (places.angle / (2 * np.pi) * SECTORS).astype(int) % SECTORS] = True
    rows = round(max(LONGEST_BARE, 0.8 * np.median(tube.radii)) / tube.along[1])
    bare = ndimage.maximum_filter1d(filled, rows, axis=0).mean(1) < SURROUNDING
    bare = ndimage.binary_opening(bare, np.ones(rows // 2))
    name = "the " * (branch.role != "side branch") + branch.name
    if bare.mean() > MOSTLY_BARE:
        return name
    return f"{bare.sum() * tube.along[1]:.0f} mm of {name}" if bare.any() else ""


def _has_layers(device: Device, branch: Branch) -> bool:
    return len({ring.component for ring in device.rings if ring.branch == branch.name}) > 1
