"""Markers on the device, and metal that is no part of it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan, ThinPoints, connected_groups, trace_ridges, values_at
from napari_shapemaps.device.detect.centring import WireImage
from napari_shapemaps.device.detect.linking import link_lines
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.lines import LINE_STEP, LineLayout, resampled
from napari_shapemaps.device.model import OtherMetal
from napari_shapemaps.device.tubes import Tube, wall_distances
from napari_shapemaps.vectors import arc_lengths

METAL = 1300.0
"""Hounsfield units, after smoothing, that calcium does not reach."""
METAL_WIRE = (400.0, 900.0)
"""The contrast and the value of a line from which it is metal wherever it lies."""
SOLID, DENSEST = 1600, 2400
"""Hounsfield units that a screw of titanium has throughout, and somewhere. Bone has neither."""
LEAST_SOLID = 2.4
"""Millimetres across a solid piece. Wire and leads are thinner, blooming and all."""
NEST = 20.0
"""Millimetres across a tangle of coils. A sternal wire is larger."""
SHORTEST = 10.0
"""Millimetres of line in a piece of metal that is worth listing, and more than a marker has."""
TOUCHING = 3.0
"""Millimetres between the voxels of one marker, and half the gap that a piece of metal may have."""
MARKER_EXCESS, MARKER_RATIO = 0.6 * METAL, 1.4
"""How far a marker exceeds the image of the wire beneath it: in Hounsfield units, and in times."""
CURLED, LOOPED = 1.2, 1.8
"""Length of wire over a piece's size, from which a small one is coils and a large one a loop."""
SLENDER = 2.2
"""Length over thickness, from which a solid piece is a screw or a rod."""


def find_markers(
    scan: SmoothedScan, thin: ThinPoints, wire: WireImage, tubes: Sequence[Tube]
) -> np.ndarray:
    """The centres (marker, 3) of dense spots on the wall that the wire does not explain."""
    peaks = thin.points[thin.heights > METAL / 4]
    # Wire that leaves the scan looks twice as dense there, for the last voxels repeat.
    peaks = peaks[scan.region.room(scan.region.to_index(peaks)) > 2]
    peaks = peaks[wall_distances(tubes, peaks).min(0) < TOUCHING]
    values = scan.at(peaks)[0]
    peaks, values = peaks[values > METAL], values[values > METAL]
    if not len(peaks):
        return np.empty((0, 3))
    explained = wire.at(peaks)[0]
    excess = values - explained
    dense = (excess > MARKER_EXCESS) & (values > MARKER_RATIO * explained)
    peaks, excess = peaks[dense], excess[dense]
    group = connected_groups(peaks, TOUCHING)
    spots = [(peaks[group == number], excess[group == number]) for number in np.unique(group)]
    centres = [
        np.average(spot, 0, weights)
        for spot, weights in spots
        if np.linalg.norm(np.ptp(spot, axis=0)) < SHORTEST
    ]
    return np.reshape(centres, (-1, 3))


def find_other_metal(
    scan: SmoothedScan, thin: ThinPoints, stents: Sequence[Tube], device_points: np.ndarray
) -> list[OtherMetal]:
    """Screws, coils and wires that are not on the walls of `stents`, the longest first."""

    def is_apart(points: np.ndarray) -> np.ndarray:
        return wall_distances(stents, points).min(0) > TOUCHING if stents else points[:, 0] < np.inf

    bright = thin[thin.heights > METAL_WIRE[0]]
    values = values_at(scan.image, scan.region.to_index(bright.points))
    bright, values = bright[values > METAL_WIRE[1]], values[values > METAL_WIRE[1]]
    apart = is_apart(bright.points)
    solids = _solids(scan, bright.points[apart & (values > SOLID)])
    pieces = [_described_solid(voxels, device_points) for voxels in solids]
    wire = TracedWire.among(trace_ridges(scan, bright[apart]))
    if len(wire):
        in_solids = KDTree(np.concatenate([np.empty((0, 3)), *solids])).query(wire.points)[0]
        wire = wire[wire.line_means(is_apart(wire.points) & (in_solids > 2 * TOUCHING)) > 0.5]
        contrast, value = (wire.line_means(each) for each in (wire.contrast, wire.values))
        wire = wire[(contrast > METAL_WIRE[0]) & (value > METAL_WIRE[1])]
    lines = link_lines(scan, wire)
    if lines:
        group = connected_groups(np.concatenate(lines), 2 * TOUCHING)[LineLayout(lines).starts]
        touching = [[lines[i] for i in np.flatnonzero(group == n)] for n in np.unique(group)]
        pieces += [described(own, device_points) for own in touching if _length(own) >= SHORTEST]
    return sorted(pieces, key=lambda piece: -_length(piece.wires))


def described(lines: Sequence[np.ndarray], device_points: np.ndarray, kind: str = "") -> OtherMetal:
    points = np.concatenate(lines)
    size = np.linalg.norm(np.ptp(points, axis=0))
    curled, least = ("Coils", CURLED) if size < NEST else ("A loop", LOOPED)
    kind = kind or (curled if _length(lines) > least * size else "A wire")
    text = f"{kind}, {_length(lines):.0f} mm of wire{_whereabouts(points, device_points)}"
    return OtherMetal(tuple(lines), text)


def _solids(scan: SmoothedScan, near: np.ndarray) -> list[np.ndarray]:
    """The voxels (n, 3), in millimetres, of each thick piece of metal that is at any of `near`."""
    if not len(near):
        return []
    box = scan.region.around(near, 4)
    start = box.start - scan.region.start
    image = scan.image[tuple(map(slice, start, start + box.shape))]
    cells = np.argwhere(image > SOLID)
    voxels, spacing = box.to_world(cells), scan.region.volumes.spacing
    if not len(voxels):
        return []
    group = connected_groups(voxels, max(1.5 * spacing.max(), 0.8 * TOUCHING))
    tree, solids = KDTree(near), []
    for number in np.flatnonzero(np.bincount(group) * spacing.prod() > SHORTEST * LEAST_SOLID**2):
        own = voxels[group == number]
        # A ball in a wire holds a short piece of it, and one in a solid piece is mostly full.
        crowds = KDTree(own).query_ball_point(own[:: 1 + len(own) // 50], 3, return_length=True)
        is_thick = np.median(crowds) * spacing.prod() > 6 * LEAST_SOLID**2
        is_dense = np.quantile(image[tuple(cells[group == number].T)], 0.9) > DENSEST
        if is_thick and is_dense and np.quantile(tree.query(own)[0], 0.1) < TOUCHING:
            solids.append(own)
    return solids


def _described_solid(voxels: np.ndarray, device_points: np.ndarray) -> OtherMetal:
    """Its lines join the middles of its voxels by the shortest tree, which a viewer can draw."""
    cell = np.unique(voxels // TOUCHING, axis=0, return_inverse=True)[1]
    middles = (
        np.transpose([np.bincount(cell, axis) for axis in voxels.T]) / np.bincount(cell)[:, None]
    )
    tree = KDTree(middles)
    links = minimum_spanning_tree(tree.sparse_distance_matrix(tree, 4 * TOUCHING)).nonzero()
    lines = tuple(resampled(middles[[*link]], LINE_STEP) for link in zip(*links, strict=True))
    offsets = voxels - voxels.mean(0)
    sizes = np.ptp(offsets @ np.linalg.eigh(offsets.T @ offsets)[1], axis=0)
    kind = (
        "Screws or rods"
        if sizes[2] > SLENDER * sizes[0] and sizes[2] > 2 * SHORTEST
        else "Coils or other dense metal"
    )
    text = f"{kind}, {sizes[2]:.0f} mm long{_whereabouts(voxels, device_points)}"
    return OtherMetal(lines or (voxels[[0, -1]],), text)


def _whereabouts(points: np.ndarray, device_points: np.ndarray) -> str:
    if not len(device_points):
        return ""
    distances, nearest = KDTree(device_points).query(points[:: 1 + len(points) // 500])
    offset = (points[:: 1 + len(points) // 500] - device_points[nearest])[distances.argmin()]
    axis, gap = np.abs(offset).argmax(), distances.min()
    side = (("to the right of", "to the left of"), ("in front of", "behind"), ("below", "above"))
    where = f"{gap:.0f} mm {side[axis][int(offset[axis] > 0)]}" if gap > TOUCHING else "at"
    return f", {where} the device"


def _length(lines: Sequence[np.ndarray]) -> float:
    return sum(arc_lengths(line)[-1] for line in lines)
