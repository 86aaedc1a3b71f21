"""Finding the device in a scan, from its wire alone."""

from typing import Any

import numpy as np

from napari_shapemaps.ct import Limits, Region, SmoothedScan, check_phase, trace_ridges
from napari_shapemaps.device.assembly import assemble, home_tubes
from napari_shapemaps.device.branching import arrange, find_tubes
from napari_shapemaps.device.centring import centre_lines
from napari_shapemaps.device.lattices import lattice_rows
from napari_shapemaps.device.lines import arc_lengths
from napari_shapemaps.device.linking import link_lines
from napari_shapemaps.device.model import Device, NoDevice
from napari_shapemaps.device.other_metal import (
    METAL_CONTRAST,
    SHORTEST,
    described,
    find_markers,
    pieces_of,
)
from napari_shapemaps.device.ring_search import find_rings
from napari_shapemaps.device.sections import longest_gap
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.device.wire import TracedWire
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.volumes import VolumeSequence

DIASTOLE = 0.7
"""The share of the beat at which the aorta is stillest, and the dose usually highest."""
MOST_WIRE = 60_000.0
"""Millimetres of line. A long lattice has a tenth of that."""
TUBE_STEP = 1.2
"""Millimetres between the points from which tubes are found."""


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
        The tube with the most wire, and those attached to it. Other metal is listed beside it.

    Raises
    ------
    NoDevice
        If no wire forms a tube.
    """
    if not could_show_device(volumes):
        raise NoDevice("A stent can be found only in a CT volume, with slices under 4 mm.")
    if phase is not None:
        check_phase(volumes, phase)
    limits = Limits(volumes, box, mask)
    first = int(DIASTOLE * volumes.n_phases) if phase is None else phase
    scan, peaks, wire = _traced(limits, limits.region, first, part(progress, 0, 0.5))
    progress(0.5, "Finding the centreline")
    tubes = _tubes_of(wire)
    if phase is None:
        around = limits.region.around(np.concatenate([t.centreline for t in tubes]), 40)
        phase = _quietest(around, first)
        if phase != first:
            scan, peaks, wire = _traced(limits, limits.region, phase, silent)
            tubes = _tubes_of(wire)

    named = arrange(tubes)
    # Sections stop short of a last hoop, or of the half turn in which a helix ends.
    own = [each.tube.lengthened(longest_gap(each.tube.radii.min()) / 2) for each in named]
    lines, groups = _lines_on(scan, own, wire, part(progress, 0.6, 0.9))
    progress(0.9, "Centring the wire")
    homes = [own[i] for i in home_tubes([each.tube for each in named], lines, groups)]
    lines, image = centre_lines(scan, lines, homes)
    for row in np.flatnonzero(lattice_rows(lines, max(groups), homes, scan.width)):
        groups[row] = 0
    parts = assemble(named, lines, groups)

    rest = wire[wire.line_means(np.any([t.holds(wire.points, 1.5) for t in own], 0)) < 0.5]
    others = []
    for tube in tubes:
        if (
            len(rest)
            and (on_wall := tube.holds(rest.points, 0.5)).sum() * rest.lengths[0]
            > 10 * tube.radii.mean()
        ):
            if stent := _lines_on(scan, [tube], rest, silent)[0]:
                others.append(described(stent, image.points, "Another stent"))
            rest = rest[~on_wall]
    rest = rest[rest.line_means(rest.contrast) > METAL_CONTRAST] if len(rest) else rest
    others += pieces_of(link_lines(scan, rest), image.points)
    progress(1.0, "Centring the wire")
    return Device(
        phase=phase,
        markers=find_markers(scan, peaks, image, own),
        other_metal=tuple(others),
        notes=_notes(scan, image.points),
        **parts,
    )


def could_show_device(volumes: VolumeSequence) -> bool:
    whole = Region.whole(volumes)
    is_volume = bool(whole.extended.all()) and len(whole.layers()) == 1
    return volumes.modality in ("", "CT") and is_volume


def _traced(
    limits: Limits, region: Region, phase: int, progress: Progress
) -> tuple[SmoothedScan, np.ndarray, TracedWire]:
    progress(0.0, "Looking for wire")
    scan = SmoothedScan.read(region, phase)
    ridges = trace_ridges(scan, progress)
    wire = TracedWire.among(ridges)
    wire = wire[limits.allow(region.to_index(wire.points).clip(0, region.shape - 1))]
    if wire.lengths.sum() > MOST_WIRE:
        raise NoDevice(
            "Too much of the scan looks like wire. Check that it is a CT in Hounsfield units, "
            "or crop it to the stent."
        )
    return scan, ridges.peaks, wire


def _tubes_of(wire: TracedWire) -> list[Tube]:
    tubes = []
    if len(wire):
        every = max(round(TUBE_STEP / wire.lengths[0]), 1)
        some = slice(None, None, every)
        tubes = find_tubes(wire.points[some], wire.tangents[some], every * wire.lengths[some])
    if not tubes:
        metal = wire.lengths[wire.contrast > METAL_CONTRAST].sum() > SHORTEST
        found = "There is metal, but it forms no tube" if metal else "The scan shows no metal wire"
        raise NoDevice(f"No stent was found. {found}.")
    return tubes


def _quietest(region: Region, usual: int) -> int:
    """The phase that differs least from its neighbours, if that is clearly not the usual one."""
    count = region.volumes.n_phases
    if count < 4:
        return usual
    images = [region.stored(phase)[::8].astype(np.float32) for phase in range(count)]
    changes = np.array([np.square(images[i] - images[i - 1]).mean() for i in range(count)])
    unrest = changes + np.roll(changes, -1)
    return int(unrest.argmin()) if unrest.min() < 0.5 * unrest[usual] else usual


def _lines_on(
    scan: SmoothedScan, tubes: list[Tube], wire: TracedWire, progress: Progress
) -> tuple[list[np.ndarray], list[int]]:
    """The rings of the tubes, then the other wire on their walls, with each line's ring number."""
    free, rings = np.ones(len(wire), bool), []
    for done, tube in enumerate(tubes):
        progress(done / len(tubes), "Telling rings apart")
        rings += find_rings(scan, tube, wire, free)
    on_wall = np.any([tube.holds(wire.points) for tube in tubes], axis=0)
    wall = wire[on_wall]
    rest = wall[free[on_wall]]
    if len(rest):
        # Calcium and streaks are fainter than the wire beside them.
        usual = wall.usual_nearby(wall.contrast, rest.points)
        rest = rest[rest.line_means(rest.contrast / usual) > 0.55]
    others = [line for line in link_lines(scan, rest) if arc_lengths(line)[-1] > 8 * scan.width]
    return rings + others, [*range(1, len(rings) + 1), *[0] * len(others)]


def _notes(scan: SmoothedScan, points: np.ndarray) -> tuple[str, ...]:
    volumes, notes = scan.region.volumes, []
    whole = Region.whole(volumes)
    if (whole.room(whole.to_index(points)) < 1.5).any():
        notes.append("The device reaches the edge of the scan, so part of it may be missing.")
    if volumes.units != "mm":
        notes.append("The scan states no voxel size, so lengths are in voxels, not millimetres.")
    return tuple(notes)
