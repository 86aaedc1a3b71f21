"""A study's results as tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd

from napari_shapemaps.device import DeviceMeasures
from napari_shapemaps.landmarks import EXAMPLE_NOUNS, LandmarkSequence
from napari_shapemaps.measures import Motion
from napari_shapemaps.segments import Coupling
from napari_shapemaps.study import Study, required
from napari_shapemaps.vectors import angle_between

RingCurve = Literal["diameter", "displacement", "tilt"]
RING_CURVES: dict[RingCurve, str] = {
    "diameter": "diameter_mm",
    "displacement": "displacement_mm",
    "tilt": "tilt_deg",
}

_PHASE_OR_TIME = re.compile(r"-?\d{1,5}(\.\d{1,4})? ?(%|ms|s)?")


def example_noun(landmarks: LandmarkSequence) -> str:
    return EXAMPLE_NOUNS[landmarks.ordering]


def example_labels(landmarks: LandmarkSequence) -> list[str]:
    """What the examples are called in exports."""
    return phases_or_numbers(landmarks.without_file_names().example_names)


def with_examples_unnamed(study: Study) -> Study:
    """For handing over. Specimens keep the names that their file states, for joining tables."""
    if study.landmarks is None or study.landmarks.ordering == "specimens":
        return study
    names = example_labels(study.landmarks)
    return replace(study, landmarks=replace(study.landmarks, example_names=names))


def phase_labels(study: Study) -> list[str]:
    """What the phases of the device's measures are called in exports."""
    count = len(study.need_device_measures().points)
    return phases_or_numbers(study.volumes.phases if study.volumes else [""] * count)


def phases_or_numbers(names: Sequence[str]) -> list[str]:
    """Other names than phases or times can come from files, and so be a patient's."""
    if all(_PHASE_OR_TIME.fullmatch(name) for name in names):
        return list(names)
    return [str(number) for number in range(1, len(names) + 1)]


def segments_table(study: Study) -> pd.DataFrame:
    """A row for each landmark. Where the user decided the segment, there is no confidence."""
    shape_map, by_user = required(study.shape_map, "shape map"), study.corrected.by_user
    confidence = required(study.segmentation, "segments").confidence
    columns = {
        "landmark": study.need_landmarks().names,
        "segment": study.labels,
        "density": shape_map.density,
        "confidence": np.where(by_user, np.nan, confidence),
        **{f"map_{number}": values for number, values in enumerate(shape_map.coords.T, 1)},
    }
    if study.corrections:
        columns["corrected"] = by_user
    if study.ring_names:
        columns["ring"] = study.landmark_rings
    return pd.DataFrame(columns)


def motion_table(study: Study, motion: Motion) -> pd.DataFrame:
    """List the segments with their measures.

    Parameters
    ----------
    study
        With segments.
    motion
        From `study.motion()`.

    Returns
    -------
    pandas.DataFrame
        A row for each segment, with its name and the mean confidence of its landmarks.
    """
    table = motion.segments.copy()
    confidence = segments_table(study).groupby("segment")["confidence"].mean()
    table.insert(1, "name", table["segment"].map(study.segment_names))
    table.insert(3, "confidence", table["segment"].map(confidence))
    if study.ring_names:
        table["rings"] = table["segment"].map(rings_of_segments(study))
    return table


def rings_of_segments(study: Study) -> dict[int, str]:
    """The rings in each segment, in words. One that is only partly in it says so."""
    rings, labels = required(study.landmark_rings, "rings"), study.labels
    counted = (rings > 0) & (labels > 0)
    shares = pd.crosstab(labels[counted], rings[counted], normalize="columns")
    return {
        segment: ", ".join(_ring_runs(study, row[row > 0]))
        for segment, row in shares.reindex([*study.segment_names]).iterrows()
    }


def _ring_runs(study: Study, shares: pd.Series) -> Iterator[str]:
    """Such as "body 2 to body 4" for whole rings that follow one another on a branch."""
    rings, whole = study.need_device().rings, shares.index[shares == 1]
    for _, run in groupby(enumerate(whole), lambda at: (at[1] - at[0], rings[at[1] - 1].branch)):
        names = [study.ring_names[ring] for _, ring in run]
        yield ", ".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"
    yield from (f"part of {study.ring_names[ring]}" for ring in shares.index[shares < 1])


def coupling_table(coupling: Coupling, names: Mapping[int, str]) -> pd.DataFrame:
    """A row for each pair of rings or segments, with their names and the unit in the columns."""
    table = coupling.table()
    for place, column in enumerate(("first", "second"), 2):
        table.insert(place, f"{column}_name", table[column].map(names))
    return _with_unit(table, coupling.units)


def tree_table(coupling: Coupling, names: Mapping[int, str]) -> pd.DataFrame:
    """A row for each join, the tightest first. Cutting the tree leaves the rows up to a level."""
    clusters = [[names[part]] for part in coupling.parts.tolist()]
    rows: list[tuple] = []
    for first, second, level, _ in coupling.tree:
        sides = clusters[int(first)], clusters[int(second)]
        clusters.append(sides[0] + sides[1])
        rows.append((len(coupling.parts) - len(rows) - 1, level, *map(" + ".join, sides)))
    table = pd.DataFrame(rows, columns=["clusters_left", "relative_motion", "first", "second"])
    return _with_unit(table, coupling.units)


def _with_unit(table: pd.DataFrame, units: str) -> pd.DataFrame:
    lengths = table.filter(like="relative_motion") if units else ()
    return table.rename(columns={name: f"{name}_{units}" for name in lengths})


def curves_table(study: Study, motion: Motion) -> pd.DataFrame:
    """A row for each example, and a column for each curve of each segment or pair."""
    landmarks = study.need_landmarks()
    columns = {
        f"{title}: {' to '.join(map(str, np.atleast_1d(key)))}": values.to_numpy()
        for title, curves in motion.curves.items()
        for key, values in curves.items()
    }
    return pd.DataFrame({example_noun(landmarks): example_labels(landmarks), **columns})


def ring_curves_table(study: Study) -> pd.DataFrame:
    """A row for each ring in each phase."""
    measures, phases = study.need_device_measures(), phase_labels(study)
    names = study.ring_names
    return pd.DataFrame(
        {
            "ring": np.repeat([*names], len(phases)),
            "name": np.repeat([*names.values()], len(phases)),
            "phase": np.tile(phases, len(names)),
            **{f"{a}_mm": c.ravel() for a, c in zip("xyz", measures.ring_centres.T, strict=True)},
            **{name: ring_curves(measures, key).T.ravel() for key, name in RING_CURVES.items()},
        }
    )


def callipers_table(study: Study) -> pd.DataFrame:
    """A row for each distance that the user measured, with its two ends."""
    lengths = ["length", *(f"{end}_{axis}" for end in ("start", "stop") for axis in "xyz")]
    return pd.DataFrame(
        [(each.view, each.length, *each.start, *each.stop) for each in study.callipers],
        columns=["view", *(f"{name}_{study.length_units}" for name in lengths)],
    )


def ring_curves(measures: DeviceMeasures, measure: RingCurve) -> np.ndarray:
    """(phase, ring): the diameter, or how far a ring has moved or tilted since the first phase."""
    if measure == "diameter":
        return measures.ring_diameters
    if measure == "displacement":
        return np.linalg.norm(measures.ring_centres - measures.ring_centres[:1], axis=-1)
    return angle_between(measures.ring_axes, measures.ring_axes[:1])
