"""Tables and curves of how landmarks and segments move."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.measures.bodies import SegmentPoses, fit_body
from napari_shapemaps.measures.neighbours import (
    angle_of_axes,
    centreline_curvatures,
    neighbouring_pairs,
)
from napari_shapemaps.measures.trajectories import (
    amplitude,
    first_known,
    mean_of_known,
    path_length,
    percent_spread,
    rotation_amplitude,
    rotation_from_first,
    spread,
)
from napari_shapemaps.vectors import lengths
from napari_shapemaps.wording import with_unit

Pair = tuple[int, int]

LOW_CONFIDENCE = 0.5
"""A tracked position below this is as likely wrong as right."""


@dataclass(frozen=True, eq=False)
class Motion:
    """Column names end in their unit. A measure that applies to no row has no column."""

    landmarks: pd.DataFrame
    """A row for each landmark, in order."""
    segments: pd.DataFrame
    """A row for each segment; outliers have none."""
    neighbours: pd.DataFrame
    """A row for each pair of neighbouring segments."""
    curves: dict[str, pd.DataFrame]
    """By title: a row for each example, a column for each segment or pair. Specimens have none."""
    units: str
    relative_to: int | None

    def column(self, length: str) -> str:
        """The name of the column of a length, such as "amplitude_mm" for "amplitude"."""
        return f"{length}_{self.units}" if self.units else length


def measure_motion(
    landmarks: LandmarkSequence,
    labels: np.ndarray,
    *,
    relative_to: int | None = None,
    rings: bool = True,
) -> Motion:
    """Measure each landmark, each segment of `labels` and each pair of neighbouring segments.

    Parameters
    ----------
    landmarks
        Their positions in each example.
    labels
        Each landmark's segment, from 1; 0 is an outlier.
    relative_to
        A segment whose rigid motion is first taken out of every landmark.
    rings
        Whether a segment that is shaped like a ring gets a diameter. Turn it off where
        `measure_device` measures the true rings.

    Returns
    -------
    Motion
        Tables of landmarks, segments and neighbours, and their curves over the examples.
    """
    labels = np.asarray(labels)
    if labels.shape != (landmarks.n_landmarks,):
        raise InputError(f"There are {labels.size} labels for {landmarks.n_landmarks} landmarks.")
    coords = landmarks.coords
    if relative_to is not None:
        coords = _seen_from(coords, labels, relative_to)
    bodies = {
        int(n): fit_body(coords[:, labels == n], rings) for n in np.unique(labels[labels > 0])
    }
    pairs = neighbouring_pairs(bodies)
    curvatures = centreline_curvatures(bodies, pairs)
    distances = {(a, b): lengths(bodies[a].centres - bodies[b].centres) for a, b in pairs}
    angles = {(a, b): angle_of_axes(bodies[a], bodies[b]) for a, b in pairs}

    travel = _travel(coords, landmarks)
    leftover = np.full(coords.shape[:2], np.nan)
    for number, body in bodies.items():
        leftover[:, labels == number] = body.leftover
    per_landmark = {
        "landmark": landmarks.names,
        "segment": labels,
        "missing": landmarks.missing.sum(0),
        **travel,
        "deformation_{}": _root_mean_square(leftover),
        **_tracking_quality(landmarks),
    }
    doubtful = _badly_tracked(landmarks)
    per_segment = [
        _segment_row(n, body, travel[labels == n], doubtful[labels == n], curvatures.get(n))
        for n, body in bodies.items()
    ]
    if doubtful.any():
        for row in per_segment:
            row["badly_tracked_landmarks"] = doubtful[labels == row["segment"]].sum()
    per_pair = [_pair_row(pair, bodies, distances[pair], angles[pair]) for pair in pairs]
    ordered = landmarks.ordering != "specimens"
    return Motion(
        landmarks=_table(per_landmark, landmarks.units),
        segments=_table(per_segment or {"segment": [], "landmarks": []}, landmarks.units),
        neighbours=_table(per_pair or {"segment": [], "neighbour": []}, landmarks.units),
        curves=_curves(landmarks, bodies, curvatures, distances, angles) if ordered else {},
        units=landmarks.units,
        relative_to=relative_to,
    )


def distance_curve(landmarks: LandmarkSequence, i: int, j: int) -> pd.Series:
    """The distance between two landmarks in each example.

    Parameters
    ----------
    landmarks
        Their positions in each example.
    i, j
        The indices of the two.

    Returns
    -------
    pandas.Series
        By example, with NaN in a gap.
    """
    return pd.Series(
        lengths(landmarks.coords[:, i] - landmarks.coords[:, j]),
        index=list(landmarks.example_names),
        name=with_unit(
            f"Distance from {landmarks.names[i]} to {landmarks.names[j]}", landmarks.units
        ),
    )


def _seen_from(coords: np.ndarray, labels: np.ndarray, segment: int) -> np.ndarray:
    """The positions as they would be if a segment stayed where it is in the first example."""
    if segment < 1 or segment not in labels:
        raise InputError(f"There is no segment {segment} to measure against. Pick another.")
    body = fit_body(coords[:, labels == segment])
    positions = coords - body.centres[:, None]
    if np.isfinite(body.rotations).any():
        positions = positions @ body.rotations.mT @ first_known(body.rotations)
    return positions + first_known(body.centres)


def _travel(coords: np.ndarray, landmarks: LandmarkSequence) -> pd.DataFrame:
    columns = {"amplitude_{}": amplitude(coords)}
    for axis, extent in zip("xyz", spread(coords).T, strict=False):
        columns[f"amplitude_{axis}_{{}}"] = extent
    if landmarks.ordering != "specimens":
        columns["path_length_{}"] = path_length(coords, closed=landmarks.ordering == "cycle")
    return pd.DataFrame(columns)


def _badly_tracked(landmarks: LandmarkSequence) -> np.ndarray:
    """(landmark,): whether any position that it has is unsure."""
    confidence = 1.0 if landmarks.confidence is None else landmarks.confidence
    return (np.less(confidence, LOW_CONFIDENCE) & ~landmarks.missing).sum(0) > 0


def _tracking_quality(landmarks: LandmarkSequence) -> dict[str, Any]:
    """Of each landmark's worst position, since one wrong position sets its amplitude."""
    columns: dict[str, Any] = {}
    for name, values, worst in (
        ("tracking_confidence", landmarks.confidence, np.fmin),
        ("uncertainty_{}", landmarks.uncertainty, np.fmax),
    ):
        if values is not None:
            columns[name] = worst.reduce(np.where(landmarks.missing, np.nan, values))
    if columns or landmarks.filled is not None:
        filled = landmarks.filled is not None and landmarks.filled.any(0)
        faults = [_badly_tracked(landmarks), landmarks.missing.any(0), filled]
        doubts = ["badly tracked", "partly missing", "partly filled in"]
        columns["doubt"] = np.select(faults, doubts, "")
    return columns


def _segment_row(
    number: int,
    body: SegmentPoses,
    travel: pd.DataFrame,
    doubtful: np.ndarray,
    curvature: np.ndarray | None,
) -> dict[str, Any]:
    row = {
        "segment": number,
        "landmarks": len(travel),
        **{column: values.dropna().median() for column, values in travel.items()},
        "largest_amplitude_{}": travel["amplitude_{}"][~doubtful].max(),
        "translation_{}": amplitude(body.centres[:, None])[0],
        **{f"translation_{a}_{{}}": s for a, s in zip("xyz", spread(body.centres), strict=False)},
        "rotation_deg": rotation_amplitude(body.rotations),
        "deformation_{}": _root_mean_square(body.leftover.ravel()),
    }
    if body.diameters is not None:
        row["diameter_{}"] = mean_of_known(body.diameters)
        row["smallest_diameter_{}"] = np.fmin.reduce(body.diameters)
        row["largest_diameter_{}"] = np.fmax.reduce(body.diameters)
        row["pulsatility_{}"] = float(spread(body.diameters))
        row["pulsatility_percent"] = percent_spread(body.diameters)
    if curvature is not None:
        row["curvature_per_{}"] = abs(mean_of_known(curvature))
        row["curvature_change_per_{}"] = float(spread(curvature))
    return row


def _pair_row(
    pair: Pair, bodies: dict[int, SegmentPoses], distance: np.ndarray, angle: np.ndarray
) -> dict[str, Any]:
    first, second = (bodies[number].rotations for number in pair)
    return {
        "segment": pair[0],
        "neighbour": pair[1],
        "distance_{}": mean_of_known(distance),
        "distance_change_{}": float(spread(distance)),
        "distance_change_percent": percent_spread(distance),
        "angle_deg": abs(mean_of_known(angle)),
        "angle_change_deg": float(spread(angle)),
        "relative_rotation_deg": rotation_amplitude(second @ first.mT),
    }


def _curves(
    landmarks: LandmarkSequence,
    bodies: dict[int, SegmentPoses],
    curvatures: dict[int, np.ndarray],
    distances: dict[Pair, np.ndarray],
    angles: dict[Pair, np.ndarray],
) -> dict[str, pd.DataFrame]:
    units = landmarks.units
    shifts = _changes({n: body.centres for n, body in bodies.items()})
    diameters = {n: body.diameters for n, body in bodies.items() if body.diameters is not None}
    curves: dict[tuple[str, str], Mapping[Any, np.ndarray]] = {
        ("Displacement", units): {n: lengths(shift) for n, shift in shifts.items()},
        **{
            (f"Displacement along {axis}", units): {n: s[:, k] for n, s in shifts.items()}
            for k, axis in enumerate("xyz"[: landmarks.n_dims])
        },
        ("Rotation", "°"): {n: rotation_from_first(b.rotations) for n, b in bodies.items()},
        ("Deformation", units): {n: _root_mean_square(b.leftover.T) for n, b in bodies.items()},
        ("Ring diameter", units): diameters,
        ("Change of ring diameter", units): _changes(diameters),
        ("Change of distance to neighbour", units): _changes(distances),
        ("Change of angle to neighbour", "°"): _changes(angles),
        ("Change of centreline curvature", units and f"1/{units}"): _changes(curvatures),
    }
    index = list(landmarks.example_names)
    return {
        with_unit(*title): pd.DataFrame(lines, index) for title, lines in curves.items() if lines
    }


def _changes(curves: dict[Any, np.ndarray]) -> dict[Any, np.ndarray]:
    return {key: values - first_known(values) for key, values in curves.items()}


def _root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.sqrt(mean_of_known(values**2))


def _table(data: Any, units: str) -> pd.DataFrame:
    """A table whose column names have the unit in place of {}, or no ending if it is unknown."""
    table = pd.DataFrame(data)
    if units:
        return table.rename(columns=lambda name: name.format(units))
    return table.rename(columns=lambda name: name.removesuffix("_{}").removesuffix("_per"))
