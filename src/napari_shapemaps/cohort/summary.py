"""The few figures by which cases are compared."""

import numpy as np
import pandas as pd

from napari_shapemaps.cohort.jobs import Outcome, Row
from napari_shapemaps.measures import Motion, mean_of_known
from napari_shapemaps.report import comparable_landmarks, motion_table, study_motion
from napari_shapemaps.study import Study, describe_corrections, required


def summarise(study: Study) -> Outcome:
    motion = study_motion(study)
    segments = motion_table(study, motion)
    coords = comparable_landmarks(study).coords
    centres = [
        mean_of_known(mean_of_known(coords[:, study.labels == number]))
        for number in segments["segment"]
    ]
    for axis, values in zip("xyz", np.transpose(centres), strict=False):
        segments[motion.column(f"centre_{axis}")] = values
    notes = [required(study.segmentation, "segments").caution]
    notes += ["The data are synthetic."] if study.synthetic else []
    notes += study.volumes.notes if study.volumes else []
    notes += [f"Corrected by the user: {line}" for line in describe_corrections(study)]
    return Outcome(
        "analysed",
        _measures(study, motion, segments),
        segments.to_dict("records"),
        motion.units,
        list(filter(None, notes)),
    )


def _measures(study: Study, motion: Motion, segments: pd.DataFrame) -> Row:
    """Segment numbers differ between visits, so only medians and extremes are comparable."""
    landmarks, length = study.need_landmarks(), motion.column
    counts = {
        "n_examples": landmarks.n_examples,
        "n_landmarks": landmarks.n_landmarks,
        "n_segments": len(segments),
        "n_outliers": int(np.sum(study.labels == 0)),
    }
    measures = {
        "confidence": segments["confidence"].mean(),
        length("noise_floor"): landmarks.noise_floor,
    }
    for prefix, table, column in [
        ("", motion.landmarks, length("amplitude")),
        ("largest_", segments, length("amplitude")),
        ("", motion.landmarks, length("path_length")),
        ("largest_", segments, "rotation_deg"),
        ("", segments, length("deformation")),
        ("", segments, length("diameter")),
        ("", segments, length("pulsatility")),
        ("", segments, "pulsatility_percent"),
        ("largest_", motion.neighbours, length("distance_change")),
        ("largest_", motion.neighbours, "angle_change_deg"),
    ]:
        if column in table:
            measures[prefix + column] = table[column].dropna().agg("max" if prefix else "median")
    return counts | {name: float(value) for name, value in measures.items() if pd.notna(value)}
