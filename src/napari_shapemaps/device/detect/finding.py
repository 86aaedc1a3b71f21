"""Finding the device in a scan: first its tubes, then the wire on their walls."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from napari_shapemaps.ct import (
    Limits,
    Region,
    SmoothedScan,
    ThinPoints,
    check_phase,
    find_thin_points,
)
from napari_shapemaps.device.assembly import NamedTube, assemble
from napari_shapemaps.device.detect.belonging import Belonging, belonging, certain
from napari_shapemaps.device.detect.branching import arrange
from napari_shapemaps.device.detect.cylinders import LEAST_HEIGHT
from napari_shapemaps.device.detect.device_notes import with_notes
from napari_shapemaps.device.detect.other_metal import described, find_markers, find_other_metal
from napari_shapemaps.device.detect.stents import Stent
from napari_shapemaps.device.detect.tube_search import TubeSearch
from napari_shapemaps.device.detect.wall_wire import trace_wire
from napari_shapemaps.device.model import Device, NoDevice
from napari_shapemaps.device.tubes import Tube, nearest_tube, wall_distances
from napari_shapemaps.progress import Progress, map_in_threads, one_blas_thread, part, silent
from napari_shapemaps.volumes import VolumeSequence, check_scan

DIASTOLE = 0.7
"""The share of the beat at which the aorta is stillest, and the dose usually highest."""
MOST_POINTS = 3_000_000
"""Thin, bright ones. A real chest has up to 170,000."""
BRANCH_REACH = 22.0
"""Millimetres from a stent's wall within which a narrow branch of it begins."""
BRIGHT_MESH = 6.0
"""Times the faintest: the points among which a narrow stent is sought on its own."""
NOWHERE = np.empty((0, 3))
WALL_REACH, PAST_THE_WALL = 3.0, 1.5
"""Millimetres from a tube's wall: within which its wire lies, and beyond which another's may."""
QUIETER = 0.5
"""Of the usual phase's change to its neighbours: what another must stay under to be preferred."""


@one_blas_thread()
def find_device(
    volumes: VolumeSequence,
    *,
    phase: int | None = None,
    box: Any = None,
    mask: Any = None,
    progress: Progress = silent,
) -> Device:
    """Find the stent or stent-graft in a CT: its wire, markers, branches and rings.

    Parameters
    ----------
    volumes
        A CT in Hounsfield units, of one phase or many.
    phase
        Where to look. By default, in a phase with little noise and motion.
    box, mask
        Two opposite corners in mm, and a (z, y, x) array, that limit where the device may lie.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    Device
        The largest stent, and those attached to it. Other metal is listed beside it.

    Raises
    ------
    NoDevice
        If no tube has a stent's wall.
    """
    check_scan(volumes)
    if not could_show_device(volumes):
        raise NoDevice("A stent can be found only in a CT volume, with slices under 4 mm.")
    if phase is not None:
        check_phase(volumes, phase)
    limits = Limits(volumes, box, mask)
    first = int(DIASTOLE * volumes.n_phases) if phase is None else phase
    scan, search = _search(limits, first, part(progress, 0, 0.5))
    tubes = search.new_tubes()
    if phase is None and tubes:
        # Only the box around the device is read of the other phases, so it must be found first.
        phase = _quietest(limits.region.around(tubes[0].centreline, 40), first)
        if phase != first:
            scan, search = _search(limits, phase, silent)
            tubes = search.new_tubes()
    thin = search.thin
    own, others, doubtful = _stents(scan, search, tubes, part(progress, 0.5, 0.85))
    progress(0.85, "Centring the wire")
    device = device_of(scan, thin, own, first if phase is None else phase)
    pieces = [
        described(lines, device.outline, "Another stent")
        for stent in others
        if (lines := trace_wire(scan, thin[stent.tube.holds(thin.points)], [stent], NOWHERE).lines)
    ]
    pieces += find_other_metal(scan, thin, [stent.tube for stent in own + others], device.outline)
    progress(1.0, "Centring the wire")
    return with_notes(
        replace(
            device,
            other_metal=tuple(pieces),
            separate_stents=tuple(stent.tube for stent in others),
            doubtful_walls=tuple(stent.tube for stent in doubtful),
        ),
        volumes,
    )


def could_show_device(volumes: VolumeSequence) -> bool:
    whole = Region.whole(volumes)
    is_volume = bool(whole.extended.all()) and len(whole.layers()) == 1
    return volumes.modality in ("", "CT") and is_volume


def device_of(scan: SmoothedScan, thin: ThinPoints, stents: list[Stent], phase: int) -> Device:
    """The device that some stents make up."""
    tubes = [stent.tube for stent in stents]
    thin = thin[near_walls(thin, tubes, WALL_REACH)]
    wire = trace_wire(scan, thin, stents, NOWHERE)
    return Device(
        phase=phase,
        markers=find_markers(scan, thin, wire.image, tubes),
        support=np.concatenate([[], *wire.support]),
        **assemble(with_walls(arrange(tubes), stents, thin), wire.lines, wire.rings.tolist()),
    )


def with_walls(named: list[NamedTube], stents: list[Stent], thin: ThinPoints) -> list[NamedTube]:
    """Each with the bright points of its wall where the `stents` have no resolved wire."""
    walls = []
    for stent in stents:
        wall = thin[stent.tube.holds(thin.points)]
        if len(wall):
            is_bright = wall.heights > np.quantile(wall.heights, 0.75) / 2
            walls.append(wall.points[is_bright & stent.unresolved(wall.points)])
    points = np.concatenate([NOWHERE, *walls])
    owner = nearest_tube([each.tube for each in named], points)
    return [replace(each, wall=points[owner == index]) for index, each in enumerate(named)]


def near_walls(thin: ThinPoints, tubes: Sequence[Tube], reach: float) -> np.ndarray:
    """Indices of the points that are inside the tubes, or about `reach` outside them at most."""
    near = np.zeros(len(thin), bool)
    for tube in tubes:
        step = max(round((tube.radii.min() + reach) / 2 / tube.along[1]), 1)
        for station in {*range(0, len(tube.radii), step), len(tube.radii) - 1}:
            near[thin.near(tube.centreline[station], 1.25 * tube.radii[station] + reach)] = True
    return np.flatnonzero(near)


def _search(limits: Limits, phase: int, progress: Progress) -> tuple[SmoothedScan, TubeSearch]:
    progress(0.0, "Looking for a bright wall")
    region = limits.region
    scan = SmoothedScan.read(region, phase)
    thin = find_thin_points(scan, part(progress, 0, 0.6))
    if len(thin) > MOST_POINTS:
        raise NoDevice(
            "Too much of the scan looks like wire. Check that it is a CT in Hounsfield units, "
            "or crop it to the stent."
        )
    search = TubeSearch(
        scan, thin[limits.allow(region.to_index(thin.points).clip(0, region.shape - 1))]
    )
    search.everywhere(part(progress, 0.6, 1))
    return scan, search


def _stents(
    scan: SmoothedScan, search: TubeSearch, wide: list[Tube], progress: Progress
) -> Belonging:
    thin = search.thin

    def judge(tube: Tube) -> list[Stent]:
        try:
            return Stent.along(scan, tube)
        except np.linalg.LinAlgError:
            return []  # a tube that cannot be fitted is no stent, and must not cost the one that is

    def judged(tubes: list[Tube], progress: Progress) -> list[Stent]:
        return [*chain(*map_in_threads(judge, tubes, progress, "Telling rings apart"))]

    stents = judged(wide, part(progress, 0, 0.7))
    if known := [stent.tube for stent in certain(stents)]:
        near = near_walls(thin, known, BRANCH_REACH)
        near = near[wall_distances(known, thin.points[near]).min(0) > PAST_THE_WALL]
        # Bone would give a host of narrow tubes, and most of it is far fainter than a mesh.
        search.narrow_among(near[thin.heights[near] > LEAST_HEIGHT * thin.faintest])
    else:
        search.narrow_among(thin.heights > BRIGHT_MESH * thin.faintest)
    stents += judged(search.new_tubes(known), part(progress, 0.7, 1))
    found = belonging(stents)
    if not found.own:
        raise NoDevice(f"No stent was found. {_seen_instead(scan, thin, stents)}.")
    return found


def _seen_instead(scan: SmoothedScan, thin: ThinPoints, stents: list[Stent]) -> str:
    if any(stent.is_dense or stent.may_be_a_mesh for stent in stents):
        return (
            "A vessel has a bright wall without clear struts. If that is a stent and not calcium, "
            "point at it with the Vessel tool"
        )
    metal = find_other_metal(scan, thin, [], NOWHERE)
    return "There is metal, but it forms no tube" if metal else "The scan shows no metal wire"


def _quietest(region: Region, usual: int) -> int:
    """The phase that differs least from its neighbours, if that is clearly not the usual one."""
    count = region.volumes.n_phases
    if count < 4:
        return usual
    images = [region.stored(phase)[::8].astype(np.float32) for phase in range(count)]
    changes = np.array([np.square(images[i] - images[i - 1]).mean() for i in range(count)])
    unrest = changes + np.roll(changes, -1)
    return int(unrest.argmin()) if unrest.min() < QUIETER * unrest[usual] else usual
