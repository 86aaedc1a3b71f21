"""The motion of one segment as a whole: where it is, how it is turned, and what is left over."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.measures.ring_fit import RingShape
from napari_shapemaps.measures.ring_shapes import find_ring, ring_motion
from napari_shapemaps.measures.trajectories import mean_of_known
from napari_shapemaps.shapes import align, best_rotations, fit_similarity
from napari_shapemaps.vectors import lengths


@dataclass(frozen=True, eq=False)
class SegmentPoses:
    """A segment in each example, with NaN where too few of its landmarks show."""

    centres: np.ndarray
    """(example, d): the middle of a ring, or else the centroid of all the landmarks."""
    rotations: np.ndarray
    """(example, d, d): from the mean shape to each example, acting on row vectors."""
    axis: np.ndarray
    """(d,) in the mean shape: the axis of a ring in 3D, or else the longest direction."""
    leftover: np.ndarray
    """(example, landmark): the distance from where rigid motion alone would put the landmark."""
    diameters: np.ndarray | None = None
    """(example,), for a ring: the average over all directions."""

    @property
    def axes(self) -> np.ndarray:
        return self.axis @ self.rotations


def fit_body(coords: np.ndarray, may_be_ring: bool = True) -> SegmentPoses:
    """The rigid motion of landmarks (example, landmark, d), and their diameter if in a ring."""
    count, _, dims = coords.shape
    if not (lengths(coords - mean_of_known(coords, 1)[:, None]) > 1e-9 * lengths(coords)).any():
        unknown = np.full((count, dims, dims), np.nan)
        return SegmentPoses(
            mean_of_known(coords, 1), unknown, unknown[0, 0], coords[..., 0] * np.nan
        )
    shape = align(LandmarkSequence(coords), scale=False).mean
    shape = shape - mean_of_known(shape)
    body = _rigid_body(coords, shape)
    ring = find_ring(shape) if may_be_ring else None
    return body if ring is None else _ring_body(coords, shape, body, ring)


def _rigid_body(coords: np.ndarray, shape: np.ndarray) -> SegmentPoses:
    known = shape[~np.isnan(shape[:, 0])]
    _, sizes, directions = np.linalg.svd(known, full_matrices=False)
    axis, dims = directions[0], len(directions[0])
    fit = fit_similarity(shape, coords, scale=False)
    centres, rotations = fit.translation, fit.rotation
    scatter = np.sqrt(np.nanmean((coords - fit.apply(shape)) ** 2) * len(known))
    is_line = sizes[1] < max(min(4 * scatter, 0.1 * sizes[0]), 1e-6 * sizes[0])
    if is_line and dims == 3:
        # Noise alone would decide how a line rolls about itself, so take the smallest turn.
        rotations = best_rotations(axis[:, None] * (axis @ rotations)[:, None] + 1e-6 * np.eye(3))
    shown = (~np.isnan(coords[..., 0])).sum(1)
    hidden = shown < (2 if is_line else dims)
    centres[hidden], rotations[hidden] = np.nan, np.nan
    return SegmentPoses(
        centres, rotations, axis, lengths(coords - shape @ rotations - centres[:, None])
    )


def _ring_body(
    coords: np.ndarray, shape: np.ndarray, rigid: SegmentPoses, ring: RingShape
) -> SegmentPoses:
    dims = coords.shape[2]
    offsets = (coords - rigid.centres[:, None]) @ rigid.rotations.mT - shape
    shifts, turns, diameters = ring_motion(ring, shape, offsets)
    middles = (ring.centre + np.nan_to_num(shifts))[:, None, :dims]
    centres = (middles @ rigid.rotations)[:, 0] + rigid.centres
    corrections = Rotation.from_rotvec(np.nan_to_num(turns)).as_matrix().mT[:, :dims, :dims]
    rotations = corrections @ rigid.rotations
    placed = (shape - ring.centre[:dims]) @ rotations + centres[:, None]
    body = SegmentPoses(centres, rotations, rigid.axis, lengths(coords - placed), diameters)
    return replace(body, axis=ring.frame[2]) if dims == 3 else body
