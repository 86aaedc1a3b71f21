"""A study's results as tables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from napari_shapemaps.device import DeviceMeasures
from napari_shapemaps.landmarks import EXAMPLE_NOUNS, LandmarkSequence
from napari_shapemaps.measures import Motion, measure_motion
from napari_shapemaps.study import Study, required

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
    return _phases_or_numbers(landmarks.without_file_names().example_names)


def phase_labels(study: Study) -> list[str]:
    """What the phases of the device's measures are called in exports."""
    count = len(study.need_device_measures().points)
    return _phases_or_numbers(study.volumes.phases if study.volumes else [""] * count)


def _phases_or_numbers(names: Sequence[str]) -> list[str]:
    """Other names than phases or times can come from files, and so be a patient's."""
    if all(_PHASE_OR_TIME.fullmatch(name) for name in names):
        return list(names)
    return [str(number) for number in range(1, len(names) + 1)]


def reference_labels(study: Study) -> np.ndarray | None:
    """The reference labels, if any landmark has one."""
    labels = None if study.landmarks is None else study.landmarks.labels
    return labels if labels is not None and labels.any() else None


def without_file_names(study: Study) -> Study:
    """For handing over. Specimens keep their names, by which tables are joined to them."""
    landmarks = study.need_landmarks()
    is_named = landmarks.ordering == "specimens"
    return replace(
        study,
        landmarks=replace(
            landmarks,
            example_names=landmarks.example_names if is_named else example_labels(landmarks),
            notes=[note for note in landmarks.notes if not re.search(r"\S\.[A-Za-z]", note)],
        ),
    )


def comparable_landmarks(study: Study) -> LandmarkSequence:
    """The landmarks, aligned if they are specimens: where each of those lay means nothing."""
    landmarks = study.need_landmarks()
    if landmarks.ordering != "specimens":
        return landmarks
    return replace(landmarks, coords=required(study.aligned().alignment, "alignment").coords)


def study_motion(study: Study, relative_to: int | None = None) -> Motion:
    """The motion measures of a study's corrected segments."""
    return measure_motion(comparable_landmarks(study), study.labels, relative_to=relative_to)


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
    return pd.DataFrame(columns | ({"corrected": by_user} if study.corrections else {}))


def motion_table(study: Study, motion: Motion) -> pd.DataFrame:
    """A row for each segment: its name, the mean confidence of its landmarks, and its measures."""
    table = motion.segments.copy()
    confidence = segments_table(study).groupby("segment")["confidence"].mean()
    table.insert(1, "name", table["segment"].map(study.segment_names))
    table.insert(3, "confidence", table["segment"].map(confidence))
    return table


def curves_table(study: Study, motion: Motion) -> pd.DataFrame:
    """A row for each example, and a column for each curve of each segment or pair."""
    landmarks = study.need_landmarks()
    columns = {
        f"{title}: {' to '.join(map(str, np.atleast_1d(key)))}": values.to_numpy()
        for title, curves in motion.curves.items()
        for key, values in curves.items()
    }
    return pd.DataFrame({example_noun(landmarks): example_labels(landmarks), **columns})


def ring_curves(measures: DeviceMeasures, measure: RingCurve) -> np.ndarray:
    """(phase, ring): the diameter, or how far a ring has moved or tilted since the first phase."""
    if measure == "diameter":
        return measures.ring_diameters
    if measure == "displacement":
        return np.linalg.norm(measures.ring_centres - measures.ring_centres[:1], axis=-1)
    cosines = (measures.ring_axes * measures.ring_axes[:1]).sum(-1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))
