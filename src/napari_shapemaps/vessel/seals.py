"""Where the fabric begins, and for how long it lies against the wall at each end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_shapemaps.device import Branch, Device, Tube
from napari_shapemaps.intervals import TO_95, estimate_columns
from napari_shapemaps.vectors import position_columns, unit
from napari_shapemaps.vessel.courses import AORTA, LEAST_STEP, body_of
from napari_shapemaps.vessel.graft_surroundings import Surroundings
from napari_shapemaps.vessel.outlines import RAY_ANGLES, Outline

SEAL_GAP = 3.5
"""Millimetres from the wire to the outer wall at which the seal ends. Wall and thrombus look
alike, so this is a wall of up to 2 mm and a gap that a scan can show."""
PLAQUE_LENGTH = 6.0
"""Millimetres. A shorter bulge of the wall is a plaque or the root of an artery, and only widens
the interval."""
WIRE_DEVIATION, END_DEVIATION = 0.2, 1.5
"""Millimetres by which the wire departs from its tube, and by which a distal seal's ends are off:
an artery meets the sac at a slant."""
JUNCTION = 18.0
"""Millimetres over which an iliac artery may run beside the sac, with no border between them."""
MARKED_EDGE = 40.0
"""Millimetres from the graft's top within which markers show the fabric's edge."""
TALLER = 1.4
"""How many times taller than the next ring a top ring is, if it is a bare one for fixation."""
CLEAR_EDGE, LIKELY_EDGE, ROUGH_EDGE = 0.5, 1.0, 3.0
"""Standard deviations of the fabric's edge in millimetres: where markers or the user show it, where
the wire alone does, and where the top rings were not told apart."""
ONE_ROW = 10.0
"""Millimetres along the graft within which markers mark the same edge."""


class FabricEdge(NamedTuple):
    along: float
    """Millimetres along the body."""
    deviation: float
    source: str


def fabric_edge(device: Device, placed: np.ndarray | None) -> FabricEdge:
    """The top of the first covered ring, which bears markers. A bare ring may lie above it."""
    body = body_of(device)
    if placed is not None:
        return FabricEdge(float(body.tube.places(placed[None]).along[0]), CLEAR_EDGE, "user")
    rings = [ring for ring in device.rings if ring.branch == body.name][:2]
    places = body.tube.places(device.markers.reshape(-1, 3))
    marked = places.along[(np.abs(places.miss) < 3) & (places.along < MARKED_EDGE)]
    marked = marked[marked < marked.min(initial=np.inf) + ONE_ROW]
    if len(rings) < 2:
        return FabricEdge(0.0, LIKELY_EDGE, "top of the wire")
    middles = body.tube.places(np.array([ring.centre for ring in rings])).along
    tops = middles - [ring.height / 2 for ring in rings]
    if tops[0] > rings[0].height / 2:  # the rings above these were not told apart
        at = float(marked.min()) - 2 if len(marked) else 0.0
        return FabricEdge(max(at, 0.0), ROUGH_EDGE, "markers" if len(marked) else "top of the wire")
    is_taller = rings[0].height > TALLER * rings[1].height
    if len(marked) and marked.mean() < middles[1] + rings[1].height / 2 + 1:
        if marked.min() < tops[1] - 1.5:
            return FabricEdge(tops[0], CLEAR_EDGE, "markers")
        # Rings of one height may be nested, or the top one's markers may have been missed.
        on_both = marked.min() < tops[0] + rings[0].height - 1
        deviation = CLEAR_EDGE if is_taller else np.ptp(tops) / TO_95
        return FabricEdge(tops[int(is_taller or not on_both)], deviation, "markers")
    return FabricEdge(tops[int(is_taller)], LIKELY_EDGE, "ring heights")


def seals_table(
    scan: Surroundings, device: Device, walls: Sequence[Outline], edge: FabricEdge
) -> pd.DataFrame:
    """The proximal seal, and that of each free distal end."""
    body = body_of(device)
    rows = [
        _seal(scan, "proximal", body, walls[0], edge.along, body.tube.along[-1], edge.deviation)
    ]
    own = {wall.name: wall for wall in walls[1:]} or {body.name: walls[0]}
    for branch in device.branches:
        if branch.name in own:
            end = "distal" if branch is body else f"distal, {branch.name}"
            top = edge.along if branch is body else 0.0
            rows.append(
                _seal(
                    scan, end, branch, own[branch.name], branch.tube.along[-1], top, END_DEVIATION
                )
            )
    return pd.concat(rows, ignore_index=True)


def _seal(
    scan: Surroundings,
    end: str,
    branch: Branch,
    wall: Outline,
    start: float,
    stop: float,
    deviation: float,
) -> pd.DataFrame:
    tube = branch.tube.between(start, stop)
    short, length, long = _sealed_length(scan, tube, wall)
    error = np.hypot(max(length - short, long - length) / TO_95, deviation)
    ends = tube.centreline[[0, tube.station_at(length)]]
    return pd.DataFrame(
        {
            "end": end,
            "branch": branch.name,
            **estimate_columns(length_mm=(np.array([length]), error)),
            "least_mm": max(min(short, length - TO_95 * deviation), 0),
            "most_mm": max(long, length + TO_95 * deviation),
            "whole_branch": length >= tube.along[-1],
            **position_columns(ends[0]),
            "from_mm": start,
            "to_mm": start + np.sign(stop - start) * length,
        }
    )


def _sealed_length(scan: Surroundings, tube: Tube, wall: Outline) -> tuple[float, float, float]:
    """From the tube's start: the least that it may be, the estimate, and the most."""
    wire = tube.wall(tube.along, RAY_ANGLES[::2])
    beyond = wire + SEAL_GAP * unit(wire - tube.centreline[:, None])
    inside = -wall.outside_by(beyond)
    margin = TO_95 * np.hypot(wall.lookup(wall.deviations, beyond)[0], WIRE_DEVIATION)
    # The smooth wall rounds off an abrupt shoulder. Where the scan shows fat, that is no gap.
    values = ndimage.uniform_filter(scan.values(beyond), 3, mode=("nearest", "wrap"))
    is_tissue = values > scan.thrombus - 2 * LEAST_STEP
    in_aorta = wall.along_of(tube.centreline) < -1  # a limb, above its own artery
    unseen = (is_tissue & (wall.lookup(wall.bridged, beyond)[0] > 0.5)).any(1)

    def is_open(by: np.ndarray | float) -> np.ndarray:
        return ((inside > by) & is_tissue).any(1) | in_aorta

    def first(stations: np.ndarray) -> int:
        return int(stations.argmax()) if stations.any() else len(stations) - 1

    def first_lasting(stations: np.ndarray) -> int:
        run = np.ones(round(PLAQUE_LENGTH / tube.along[1]))
        return first(ndimage.binary_erosion(stations, run, border_value=1, origin=-(len(run) // 2)))

    likely, most = first_lasting(is_open(0)), first_lasting(is_open(margin))
    # A stretch with no border, just before the gap, may be part of it.
    hidden = likely - first(~unseen[:likely][::-1]) if likely and is_open(0)[likely] else likely
    least = min(first(is_open(-margin)), hidden)
    if wall.name != AORTA and tube.along[likely] - tube.along[hidden] < JUNCTION:
        likely = hidden
    return tube.along[least], tube.along[likely], tube.along[most]
