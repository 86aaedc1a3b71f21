"""Where the fabric begins, and for how long it lies against the wall at each end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_shapemaps.device import Branch, Device, Tube
from napari_shapemaps.intervals import TO_95, estimate_columns
from napari_shapemaps.vessel.courses import body_of
from napari_shapemaps.vessel.outlines import RAY_ANGLES, Outline, position_columns

SEAL_GAP = 3.5
"""Millimetres from the wire to the outer wall at which the seal ends. Wall and thrombus look
alike, so this is a wall of up to 2 mm and a gap that a scan can show."""
MARKED_EDGE = 40.0
"""Millimetres from the graft's top within which markers show the fabric's edge."""
TALLER = 1.4
"""How many times taller than the next ring a top ring is, if it is a bare one for fixation."""


class FabricEdge(NamedTuple):
    along: float
    """Millimetres along the body."""
    deviation: float
    source: str


def fabric_edge(device: Device, placed: np.ndarray | None) -> FabricEdge:
    """The top of the first covered ring, which bears markers. A bare ring may lie above it."""
    body = body_of(device)
    if placed is not None:
        return FabricEdge(float(body.tube.places(placed[None]).along[0]), 0.5, "user")
    rings = [ring for ring in device.rings if ring.branch == body.name][:2]
    places = body.tube.places(device.markers.reshape(-1, 3))
    marked = places.along[(np.abs(places.miss) < 3) & (places.along < MARKED_EDGE)]
    marked = marked[marked < marked.min(initial=np.inf) + 10]
    if len(rings) < 2:
        return FabricEdge(0.0, 1.0, "top of the wire")
    middles = body.tube.places(np.array([ring.centre for ring in rings])).along
    tops = middles - [ring.height / 2 for ring in rings]
    if tops[0] > rings[0].height / 2:  # the rings above these were not told apart
        at = float(marked.min()) - 2 if len(marked) else 0.0
        return FabricEdge(max(at, 0.0), 3.0, "markers" if len(marked) else "top of the wire")
    if len(marked) and marked.mean() < middles[1] + rings[1].height / 2 + 1:
        return FabricEdge(tops[int(marked.mean() > tops[1] - 1.5)], 0.5, "markers")
    return FabricEdge(tops[int(rings[0].height > TALLER * rings[1].height)], 1.0, "ring heights")


def seals_table(device: Device, walls: Sequence[Outline], edge: FabricEdge) -> pd.DataFrame:
    """The proximal seal, and that of each free distal end."""
    body = body_of(device)
    rows = [_seal("proximal", body, walls[0], edge.along, body.tube.along[-1], edge.deviation)]
    own = {wall.name: wall for wall in walls[1:]} or {body.name: walls[0]}
    for branch in device.branches:
        if branch.name in own:
            end = "distal" if branch is body else f"distal, {branch.name}"
            top = edge.along if branch is body else 0.0
            rows.append(_seal(end, branch, own[branch.name], branch.tube.along[-1], top, 0.5))
    return pd.concat(rows, ignore_index=True)


def _seal(
    end: str, branch: Branch, wall: Outline, start: float, stop: float, deviation: float
) -> pd.DataFrame:
    tube = branch.tube.between(start, stop)
    gaps, spread = _gaps(tube, wall)
    short, length, long = (_first_gap(tube, gaps + by * spread) for by in (TO_95, 0, -TO_95))
    error = np.hypot(max(length - short, long - length) / TO_95, deviation)
    ends = tube.centreline[[0, tube.station_at(length)]]
    return pd.DataFrame(
        {
            "end": end,
            "branch": branch.name,
            **estimate_columns(length_mm=(np.array([length]), error)),
            "whole_branch": length >= tube.along[-1],
            **position_columns(ends[0]),
            "from_mm": start,
            "to_mm": start + np.sign(stop - start) * length,
        }
    )


def _gaps(tube: Tube, wall: Outline) -> tuple[np.ndarray, np.ndarray]:
    """(station, angle): from the wire to the outer wall, and its standard deviation."""
    wire = tube.wall(tube.along, RAY_ANGLES[::2])
    outward = wire - tube.centreline[:, None]
    beyond = wire + SEAL_GAP * outward / np.linalg.norm(outward, axis=2, keepdims=True)
    gaps = SEAL_GAP - wall.outside_by(beyond)
    # Above its own artery, a limb lies in the aorta.
    gaps[wall.along_of(tube.centreline) < -1] = 10 * SEAL_GAP
    return gaps, wall.lookup(wall.deviations, beyond)[0]


def _first_gap(tube: Tube, gaps: np.ndarray) -> float:
    is_open = gaps.max(1) > SEAL_GAP
    return float(tube.along[is_open.argmax() if is_open.any() else -1])
