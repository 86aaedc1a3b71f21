"""Landmarks on the device's wire move as its motion field says. Others are tracked by patches."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import Region, tracking
from napari_shapemaps.device.measure.device_measures import DeviceMeasures
from napari_shapemaps.device.model import ON_WIRE
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence


def track_with_device(
    volumes: VolumeSequence,
    points: np.ndarray,
    measures: DeviceMeasures | None,
    reference: int = 0,
    *,
    progress: Progress = silent,
) -> LandmarkSequence:
    """Follow points through the phases, so that those on the wire agree with the device's tables.

    Parameters
    ----------
    volumes, points, reference, progress
        As for `track_landmarks`, which follows the points that are not on the wire.
    measures
        Those of the scan's device, or None.

    Returns
    -------
    LandmarkSequence
        Positions on the wire are missing where the measures leave a phase out.
    """
    points = np.asarray(points, float)
    nearest = _nearest_wire(measures, points, reference)
    if measures is None or (nearest < 0).all():
        return tracking.track_landmarks(volumes, points, reference, progress=progress)
    others = np.where(nearest[:, None] < 0, points, np.nan)
    tracked = tracking.track_landmarks(volumes, others, reference, progress=progress)
    own = np.flatnonzero(nearest >= 0)
    found = _with_paths(tracked, own, points[own], nearest[own], reference, measures, volumes)
    return replace(found, notes=[*found.notes, *measures.notes])


def track_again_with_device(
    volumes: VolumeSequence,
    landmarks: LandmarkSequence,
    measures: DeviceMeasures | None,
    only: Any = None,
    *,
    progress: Progress = silent,
) -> LandmarkSequence:
    """Track landmarks anew. One on the wire takes the device's path, unless its own was corrected.

    Parameters
    ----------
    volumes, landmarks, only, progress
        As for `track_again`, which follows the others.
    measures
        Those of the scan's device, or None.

    Returns
    -------
    LandmarkSequence
    """
    if measures is None or landmarks.n_examples != volumes.n_phases:
        return tracking.track_again(volumes, landmarks, only, progress=progress)
    given = np.zeros(landmarks.missing.shape, bool)
    if landmarks.uncertainty is not None:
        given |= landmarks.uncertainty == 0
    if landmarks.pinned is not None:
        given |= landmarks.pinned
    chosen = np.arange(landmarks.n_landmarks) if only is None else np.asarray(only, int)
    placed_once = np.intersect1d(chosen, np.flatnonzero(given.sum(0) == 1))
    starts = landmarks.coords
    for phase in np.flatnonzero(given[:, placed_once].any(1)).tolist():
        own = placed_once[given[phase, placed_once]]
        nearest = _nearest_wire(measures, starts[phase, own], phase)
        own, nearest = own[nearest >= 0], nearest[nearest >= 0]
        if len(own):
            landmarks = _with_paths(
                landmarks, own, starts[phase, own], nearest, phase, measures, volumes
            )
            chosen = np.setdiff1d(chosen, own)
    return tracking.track_again(volumes, landmarks, chosen, progress=progress)


def _nearest_wire(measures: DeviceMeasures | None, points: np.ndarray, phase: int) -> np.ndarray:
    """For each point, the index of the device's point that it lies on, or -1."""
    nearest = np.full(points.shape[:1], -1)
    if measures is None or measures.point_errors is None:
        return nearest
    if points.shape[1:] == (3,) and 0 <= phase < len(measures.points):
        known = np.isfinite(points).all(1)
        distances, indices = KDTree(measures.points[phase]).query(points[known])
        nearest[known] = np.where(distances < ON_WIRE, indices, -1)
    return nearest


def _with_paths(
    landmarks: LandmarkSequence,
    own: np.ndarray,
    starts: np.ndarray,
    nearest: np.ndarray,
    phase: int,
    measures: DeviceMeasures,
    volumes: VolumeSequence,
) -> LandmarkSequence:
    """With the landmarks `own` on paths from `starts` in `phase`, beside the `nearest` wire's."""
    whole, wire = Region.whole(volumes), measures.points[:, nearest]
    errors = np.asarray(measures.point_errors)[:, nearest]
    errors = np.hypot(
        errors, np.where(np.isnan(errors[phase]), np.fmax.reduce(errors), errors[phase])
    )
    paths = starts + (wire - wire[phase])
    errors[~whole.holds(whole.to_index(paths))] = np.nan
    errors[phase] = 0
    fields = {
        "coords": (paths + 0 * errors[..., None], np.nan),
        "confidence": (np.nan_to_num(tracking.confidence_of(errors / whole.voxel_width)), 1.0),
        "uncertainty": (errors, np.nan),
    }
    changes: dict[str, Any] = {}
    for name, (values, default) in fields.items():
        old = getattr(landmarks, name)
        changes[name] = np.full(landmarks.missing.shape, default) if old is None else old.copy()
        changes[name][:, own] = values
    if landmarks.filled is not None:
        changes["filled"] = landmarks.filled & ~np.isin(range(landmarks.n_landmarks), own)
    return replace(landmarks, **changes)
