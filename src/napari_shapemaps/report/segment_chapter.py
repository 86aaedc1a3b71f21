"""What the report says about the segments."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_shapemaps.measures import (
    Motion,
    amplitude_at_rest,
    compare_labels,
    mean_error,
    spatial_clusters,
)
from napari_shapemaps.report import charts
from napari_shapemaps.report.headings import (
    formatted,
    formatted_with_errors,
    rounded,
    title_and_unit,
)
from napari_shapemaps.report.page_parts import Chapter, Chart, Column, name_room
from napari_shapemaps.report.result_tables import example_noun, motion_table, segments_table
from napari_shapemaps.segments import Coupling
from napari_shapemaps.study import Study, required

SURE = 0.9
"""The confidence from which a landmark's segment counts as sure."""
NOISE_MARGIN = 1.3
"""An amplitude below this many times that of a landmark at rest says nothing about motion."""
MOST_INDEPENDENT = 25
"""Landmarks of a segment whose errors average out. Neighbours, as on one vertebra, share theirs."""

_SEGMENT_COLUMNS = ("amplitude", "path_length", "translation", "rotation", "deformation")
_RING_COLUMNS = ("diameter", "smallest_diameter", "largest_diameter", "pulsatility", "curvature")


def segment_chapter(study: Study, motion: Motion) -> Chapter:
    """The values and charts of `segments.html`."""
    landmarks = study.need_landmarks()
    confidence = segments_table(study).query("segment > 0")["confidence"].dropna()
    table, comparison = motion_table(study, motion), _comparison(study)
    values = {
        "motion": motion,
        "noun": example_noun(landmarks),
        "names": study.segment_names,
        "outliers": np.count_nonzero(study.labels == 0),
        "sure": SURE,
        "share_sure": (confidence >= SURE).mean() if len(confidence) else None,
        "table": table,
        "comparison": comparison,
        "borders": coupling_rows(study.segment_coupling, touching=True),
        **_noise(study, motion),
        **_tables(table, motion),
    }
    return Chapter(values, _charts(study, motion, comparison))


def coupling_rows(coupling: Coupling, *, touching: bool) -> dict[str, Any]:
    """Pairs of parts, all or those that touch, with their border's kind and relative motion."""
    pairs = coupling.table()
    pairs = pairs[pairs["border"] != ""] if touching else pairs
    motion = formatted_with_errors(pairs, "relative_motion")
    return {
        "pairs": pairs,
        "rows": {
            pair: row for row, pair in enumerate(zip(pairs["first"], pairs["second"], strict=True))
        },
        "columns": [Column("Relative motion", coupling.units, *motion)],
    }


def coupling_charts(study: Study, by: charts.By, count: int) -> dict[str, Chart]:
    """The shape map, and the coupling of `count` rings or segments."""
    draw = partial(charts.draw_shape_map, study=study, by=by)
    found = {f"shape-map-by-{by}": Chart(draw, (10.0, 4.6 if count > 8 else 3.2), (0.1,) * 4)}
    if count > 2:
        size = (5.2, 4.4 if count > 8 else 3.3)
        room = name_room(study.ring_names if by == "ring" else study.segment_names)
        draw = partial(charts.draw_coupling, study=study, by=by)
        found[f"{by}-coupling"] = Chart(draw, size, (room, room, 0.4, 0.1))
        draw = partial(charts.draw_coupling_tree, study=study, by=by)
        found[f"{by}-coupling-tree"] = Chart(draw, size, (room, 0.5, 0.3, 0.1))
    return found


def _tables(segments: pd.DataFrame, motion: Motion) -> dict[str, Any]:
    by_axis = {motion.column(f"translation_{axis}") for axis in "xyz"}
    main = [name for name in segments if name.startswith(_SEGMENT_COLUMNS) and name not in by_axis]
    rings = segments[segments.filter(like="diameter").notna().any(axis=1)]
    shapes = rings[[name for name in rings if name.startswith(_RING_COLUMNS)]]
    return {
        "segment_columns": _columns(segments[main], motion),
        "ring_segments": rings["segment"].tolist(),
        "ring_columns": _columns(shapes, motion),
        "neighbour_columns": _columns(motion.neighbours.iloc[:, 2:], motion),
    }


def _columns(table: pd.DataFrame, motion: Motion) -> list[Column]:
    columns = []
    for name, values in table.items():
        title, unit = title_and_unit(name, motion.units)
        cells = formatted(values, digits=4 if "diameter" in name else 3)
        columns.append(Column(title.removeprefix("Amplitude "), unit, cells))
    return columns


def _noise(study: Study, motion: Motion) -> dict[str, Any]:
    landmarks = study.need_landmarks()
    estimate = mean_error(required(study.shape_map, "shape map").noise, landmarks.n_dims)
    floor = landmarks.noise_floor or estimate
    per_error = amplitude_at_rest(1.0, landmarks.n_examples, landmarks.n_dims)
    own = [landmarks.select(study.labels == n).noise_floor or floor for n in study.segment_names]
    at_rest = per_error * np.array(own)
    lengths = motion.segments.reindex(columns=[*map(motion.column, ("amplitude", "translation"))])
    amplitudes, translations = (values for _, values in lengths.items())
    # Errors average out of a segment's centre, so it can show motion that no single landmark does.
    independent = motion.segments["landmarks"].clip(upper=MOST_INDEPENDENT)
    centre_still = translations < 3 * at_rest / np.sqrt(independent)
    return {
        "noise_floor": rounded(floor, 2),
        "at_rest": rounded(per_error * floor, 2),
        "within_noise": ((amplitudes < NOISE_MARGIN * at_rest) & centre_still).tolist(),
        "bars": (amplitudes / (amplitudes.max() or 1)).fillna(0).tolist(),
        "largest_amplitude": rounded(amplitudes.max(), 3) if amplitudes.notna().any() else "–",
    }


def _comparison(study: Study) -> dict[str, Any] | None:
    """Agreement with the reference labels: as computed, as corrected, and by position alone."""
    if (reference := study.reference_labels) is None:
        return None
    count = len(np.unique(reference[reference > 0]))
    labellings = {"Shape map": required(study.segmentation, "segments").labels}
    if study.corrected.by_user.any():
        labellings["After corrections"] = study.labels
    labellings["Spatial clustering"] = spatial_clusters(study.need_landmarks(), count)
    return {name: compare_labels(reference, labels) for name, labels in labellings.items()}


def _charts(study: Study, motion: Motion, comparison: dict[str, Any] | None) -> dict[str, Chart]:
    drawings = {
        "markov-matrix": partial(charts.draw_markov_matrix, study=study),
        "eigenvalues": partial(charts.draw_eigenvalues, study=study),
        "description-length": partial(charts.draw_description_lengths, study=study),
    }
    for name, agreement in (comparison or {}).items():
        drawings[f"Confusion: {name}"] = partial(charts.draw_confusion, agreement=agreement)
    left_out = ["Displacement along", "Ring diameter", "Deformation"]
    if motion.column("diameter") not in motion.segments:
        left_out.append("Change of centreline curvature")
    for title, curves in motion.curves.items():
        if not title.startswith(tuple(left_out)) and not study.ring_names:
            drawings[title] = partial(charts.draw_curves, study=study, curves=curves, title=title)
    small = {name: Chart(draw) for name, draw in drawings.items()}
    if study.ring_coupling is not None:
        return small
    return small | coupling_charts(study, "segment", len(study.segment_coupling.parts))
