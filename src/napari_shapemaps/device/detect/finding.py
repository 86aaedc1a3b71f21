"""Finding the device in a scan, from its wire alone."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import Limits, Region, SmoothedScan, check_phase, trace_ridges
from napari_shapemaps.device.assembly import assemble
from napari_shapemaps.device.detect.branching import LEAST_TURNS, arrange, find_tubes
from napari_shapemaps.device.detect.cylinders import longest_gap
from napari_shapemaps.device.detect.linking import link_lines
from napari_shapemaps.device.detect.other_metal import (
    METAL_CONTRAST,
    SHORTEST,
    TOUCHING,
    described,
    find_markers,
    pieces_of,
)
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.detect.wall_wire import trace_wall
from napari_shapemaps.device.lines import LINE_STEP, resampled
from napari_shapemaps.device.model import Device, NoDevice, OtherMetal
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.volumes import VolumeSequence, check_scan

DIASTOLE = 0.7
"""The share of the beat at which the aorta is stillest, and the dose usually highest."""
MOST_WIRE = 60_000.0
"""Millimetres of line. A long lattice has a tenth of that."""
FAINTEST_WALL = 170.0
"""Hounsfield units: the usual contrast of a tube's wire."""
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
    check_scan(volumes)
    if not could_show_device(volumes):
        raise NoDevice("A stent can be found only in a CT volume, with slices under 4 mm.")
    if phase is not None:
        check_phase(volumes, phase)
    limits = Limits(volumes, box, mask)
    first = int(DIASTOLE * volumes.n_phases) if phase is None else phase
    scan, peaks, wire = _traced(limits, first, part(progress, 0, 0.5))
    progress(0.5, "Finding the centreline")
    tubes = _tubes_of(wire)
    if phase is None:
        # Only the box around the device is read of the other phases, so it must be found first.
        around = limits.region.around(np.concatenate([t.centreline for t in tubes]), 40)
        phase = _quietest(around, first)
        if phase != first:
            scan, peaks, wire = _traced(limits, phase, silent)
            tubes = _tubes_of(wire)

    named = arrange(tubes)
    # Cylinders stop short of a last hoop, or of the half turn in which a helix ends.
    own = [each.tube.lengthened(longest_gap(each.tube.radii.min()) / 2) for each in named]
    centred, groups = trace_wall(scan, own, wire, part(progress, 0.6, 0.95))
    lines = [resampled(line, LINE_STEP) for line in centred.lines]
    others = _other_metal(scan, wire, tubes, centred.image.points)
    progress(1.0, "Centring the wire")
    return Device(
        phase=phase,
        markers=find_markers(scan, peaks, centred.image, own),
        other_metal=tuple(others),
        notes=_notes(scan, centred.lines, groups),
        **assemble(named, lines, groups),
    )


def could_show_device(volumes: VolumeSequence) -> bool:
    whole = Region.whole(volumes)
    is_volume = bool(whole.extended.all()) and len(whole.layers()) == 1
    return volumes.modality in ("", "CT") and is_volume


def _traced(
    limits: Limits, phase: int, progress: Progress
) -> tuple[SmoothedScan, np.ndarray, TracedWire]:
    progress(0.0, "Looking for wire")
    region = limits.region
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
    # The rims of vertebrae are stacked hoops too, but faint ones.
    tubes = [t for t in tubes if np.median(wire.contrast[t.holds(wire.points)]) > FAINTEST_WALL]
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


def _other_metal(
    scan: SmoothedScan, wire: TracedWire, tubes: list[Tube], points: np.ndarray
) -> list[OtherMetal]:
    """Other stents, and then any other metal, beside the device that has these `points`."""
    distances = KDTree(points).query(wire.points, distance_upper_bound=TOUCHING)[0]
    rest = wire[wire.line_means(np.isfinite(distances)) < 0.5]
    pieces = []
    for tube in tubes:
        on_wall = tube.holds(rest.points, 0.5)
        if rest.lengths[on_wall].sum() > LEAST_TURNS * 2 * np.pi * tube.radii.mean():
            stent = trace_wall(scan, [tube], rest, silent)[0].lines
            pieces.append(described(stent, points, "Another stent"))
            rest = rest[~on_wall]
    metal = rest[rest.line_means(rest.contrast) > METAL_CONTRAST]
    return pieces + pieces_of(link_lines(scan, metal), points)


def _notes(scan: SmoothedScan, lines: list[np.ndarray], groups: list[int]) -> tuple[str, ...]:
    volumes, points, notes = scan.region.volumes, np.concatenate(lines), []
    loose = np.average(np.equal(groups, 0), weights=[len(line) for line in lines])
    if any(groups) and loose > 0.1:
        notes.append(
            f"{loose:.0%} of the wire is on no ring: it is a helix or a lattice, or its layers "
            "lie too close for this scan to tell apart. The profile covers it."
        )
    whole = Region.whole(volumes)
    if (whole.room(whole.to_index(points)) < 1.5).any():
        notes.append("The device reaches the edge of the scan, so part of it may be missing.")
    if volumes.units != "mm":
        notes.append("The scan states no voxel size, so lengths are in voxels, not millimetres.")
    return tuple(notes)
