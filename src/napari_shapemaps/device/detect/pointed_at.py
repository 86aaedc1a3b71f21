"""Finding the branch that a user points at, however little evidence there is for it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_shapemaps.ct import Region, SmoothedScan, ThinPoints, find_thin_points
from napari_shapemaps.device.assembly import NamedTube, assemble
from napari_shapemaps.device.detect.branching import arrange
from napari_shapemaps.device.detect.cylinders import longest_gap
from napari_shapemaps.device.detect.device_notes import still_left_out, with_notes
from napari_shapemaps.device.detect.finding import (
    DIASTOLE,
    WALL_REACH,
    device_of,
    near_walls,
    with_walls,
)
from napari_shapemaps.device.detect.stents import Stent
from napari_shapemaps.device.detect.tube_search import CLEARER, TubeSearch
from napari_shapemaps.device.detect.wall_wire import trace_wire
from napari_shapemaps.device.model import Device
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.vectors import lengths
from napari_shapemaps.volumes import VolumeSequence

SAME_WIDTH, TELESCOPED = (0.75, 1.33), (0.7, 1.4)
"""Ratios of radii between which two tubes are one, and between which one continues the other."""
IN_LINE = 0.4, 0.3
"""How far aside a tube that continues another may start: in radii, plus as a share of the gap."""
LEAST_GAIN = 3.0
"""Millimetres. A branch that would grow by less has only been fitted again."""


def branch_at(
    volumes: VolumeSequence, device: Device | None, point: np.ndarray, progress: Progress = silent
) -> Device:
    """The device with the stent that holds a point, as more of a branch or as a new one."""
    phase = device.phase if device else int(DIASTOLE * volumes.n_phases)
    scan = SmoothedScan.read(Region.whole(volumes), phase)
    thin = find_thin_points(scan, part(progress, 0, 0.5))
    for tube in _tubes_at(scan, thin, device, point):
        progress(0.6, "Telling rings apart")
        found = Stent.along(scan, tube) if tube else []
        if stents := [stent for stent in found if stent.tube.encloses(point)]:
            break
    if not stents:
        raise InputError(
            "No bright wall surrounds that point. Point at the middle of the stented vessel, "
            "where the stent is clearest."
        )
    progress(0.8, "Centring the wire")
    if device is None:
        return with_notes(device_of(scan, thin, stents[:1], phase), volumes)
    stent = stents[0]
    thin = thin[near_walls(thin, [stent.tube], WALL_REACH)]
    wire = trace_wire(scan, thin, [stent], device.points)
    named = with_walls(_joined(device, stent.tube, point), [stent], thin)
    numbers = (len(device.rings) + wire.rings) * (wire.rings > 0)
    parts = assemble(
        named, [*device.wires, *wire.lines], [*device.wire_rings, *numbers], device.rings
    )
    # Branches that are as they were keep their wall, which the user may have moved.
    old, fitted = {it.tube: it for it in device.branches}, {it.name: it for it in parts["branches"]}
    parts["branches"] = tuple(
        replace(old[each.tube], name=each.name, parent=each.parent, role=each.role)
        if each.tube in old
        else fitted[each.name]
        for each in named
        if each.tube in old or each.name in fitted
    )
    support = None if device.support is None else np.concatenate([device.support, *wire.support])
    others = [
        it
        for it in device.other_metal
        if stent.tube.holds(np.concatenate(it.wires), 1).mean() < 0.5
    ]
    return with_notes(replace(device, **parts, support=support, other_metal=tuple(others)), volumes)


def _tubes_at(
    scan: SmoothedScan, thin: ThinPoints, device: Device | None, point: np.ndarray
) -> Iterator[Tube | None]:
    """What the user may mean, the likeliest first: a tube that a note asked them to point at."""
    if device is not None:
        left_out = still_left_out(device, device.separate_stents + device.doubtful_walls)
        yield from (tube for tube in left_out if tube.encloses(point))
    # The edge of thrombus or a streak within the stent is a faint wall of its own.
    for points in (thin[thin.heights > CLEARER * thin.faintest], thin):
        yield TubeSearch(scan, points).through(point)


def _joined(device: Device, new: Tube, point: np.ndarray) -> list[NamedTube]:
    named = [NamedTube(it.tube, it.name, it.parent, it.role) for it in device.branches]
    for index, each in enumerate(named):
        longer = _continued(each.tube, new)
        before = _continued((longer or each.tube).reversed(), new)
        if longer := before.reversed() if before else longer:
            return [*named[:index], replace(each, tube=longer), *named[index + 1 :]]
    radius = new.radii[new.places(point[None]).station[0]]
    for each in named:
        own = each.tube.radii[each.tube.places(point[None]).station[0]]
        if each.tube.encloses(point) and SAME_WIDTH[0] < radius / own < SAME_WIDTH[1]:
            raise InputError(f"That is in the {each.name}, and the scan shows no more of it.")
    tubes = [each.tube for each in named]
    return arrange([*tubes, _own_part(new, tubes, point)], tubes[0].centreline[[0, -1]])


def _own_part(new: Tube, known: list[Tube], point: np.ndarray) -> Tube:
    """The stretch around the point that is no known tube. A limb leads on up through the body."""
    is_known = np.zeros(len(new.radii), bool)
    for tube in known:
        places = tube.places(new.centreline)
        is_within = (places.along > 0) & (places.along < tube.along[-1])
        radii = tube.radii[places.station]
        is_known |= is_within & (places.miss < -radii / 2) & (new.radii > SAME_WIDTH[0] * radii)
    ends, here = new.along[is_known], new.places(point[None]).along[0]
    return new.between(
        ends[ends < here].max(initial=0), ends[ends > here].min(initial=new.along[-1])
    )


def _continued(tube: Tube, new: Tube) -> Tube | None:
    """`tube` with the part of `new` that carries on from its end, if there is one."""
    end, heading, radius = tube.centreline[-1], tube.frames[-1, 2], tube.radii[-1]
    new = new if new.axis_near(end) @ heading > 0 else new.reversed()
    at = int(lengths(new.centreline - end).argmin())
    step = new.centreline[at] - end
    ahead = step @ heading
    is_in_line = lengths(step - ahead * heading) < IN_LINE[0] * radius + IN_LINE[1] * ahead
    is_alike = TELESCOPED[0] < new.radii[at] / radius < TELESCOPED[1]
    is_near = ahead < 1.5 * longest_gap(radius)
    if not (is_in_line and is_alike and is_near and new.along[-1] - new.along[at] > LEAST_GAIN):
        return None
    more = slice(at + 2, None)
    return Tube.through(
        np.r_[tube.centreline, new.centreline[more]], np.r_[tube.radii, new.radii[more]]
    )
