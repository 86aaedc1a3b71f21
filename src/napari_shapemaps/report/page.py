"""The report: one HTML page that holds its own pictures."""

from dataclasses import asdict
from datetime import date
from functools import partial
from importlib.metadata import version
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
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report import charts as figures
from napari_shapemaps.report.headings import formatted
from napari_shapemaps.report.page_parts import Column, Draw, chart, data_url, environment
from napari_shapemaps.report.pictures import draw_shape_map
from napari_shapemaps.report.tables import (
    example_noun,
    motion_table,
    reference_labels,
    segments_table,
    without_file_names,
)
from napari_shapemaps.study import STAGES, Study, describe_corrections, required

SURE = 0.9
"""The confidence from which a landmark's segment counts as sure."""
NOISE_MARGIN = 1.3
"""An amplitude below this many times that of a landmark at rest says nothing about motion."""

_SEGMENT_COLUMNS = ("amplitude", "path_length", "translation", "rotation", "deformation")
_RING_COLUMNS = ("diameter", "smallest_diameter", "largest_diameter", "pulsatility", "curvature")


def report_page(
    study: Study,
    motion: Motion,
    picture: bytes,
    movie: bytes | None = None,
    progress: Progress = silent,
) -> str:
    """The report around a JPEG picture and a GIF movie.

    Paths and the readers' notes can name a patient, so they stay out of it.
    """
    landmarks = study.need_landmarks()
    confidence = segments_table(study).query("segment > 0")["confidence"].dropna()
    segments = motion_table(study, motion)
    comparison = _comparison(study)
    drawings = _drawings(study, motion, comparison)
    charts = {}
    for done, (name, draw) in enumerate(drawings.items()):
        progress(done / len(drawings), "Drawing the report")
        charts[name] = chart(draw, rasterise=name == "map")
    return (
        environment()
        .get_template("report.html")
        .render(
            study=study,
            landmarks=landmarks,
            motion=motion,
            noun=example_noun(landmarks),
            names=study.segment_names,
            sizes=np.bincount(study.labels),
            sure=SURE,
            share_sure=(confidence >= SURE).mean() if len(confidence) else None,
            picture=data_url(picture, "jpeg"),
            movie=movie and data_url(movie, "gif"),
            charts=charts,
            segments=segments,
            comparison=comparison,
            cautions=_cautions(study),
            corrections=describe_corrections(study),
            settings=_settings(study),
            version=version("napari-shapemaps"),
            today=date.today().isoformat(),
            **_noise(study, motion),
            **_tables(segments, motion),
        )
    )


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
        title, _, unit = motion.heading(name).partition(" (")
        cells = formatted(values, digits=4 if "diameter" in name else 3)
        columns.append(Column(title.removeprefix("Amplitude "), unit.removesuffix(")"), cells))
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
    centre_still = translations < 3 * at_rest / np.sqrt(motion.segments["landmarks"])
    return {
        "noise_floor": _rounded(floor, 2),
        "at_rest": _rounded(per_error * floor, 2),
        "within_noise": ((amplitudes < NOISE_MARGIN * at_rest) & centre_still).tolist(),
        "bars": (amplitudes / (amplitudes.max() or 1)).fillna(0).tolist(),
        "largest_amplitude": _rounded(amplitudes.max(), 3) if amplitudes.notna().any() else "–",
    }


def _cautions(study: Study) -> list[str]:
    """What limits the result. Of the notes, only tracking's: a reader's may name files."""
    notes = without_file_names(study).need_landmarks().notes if _was_tracked(study) else ()
    cautions = [required(study.segmentation, "segments").caution, *notes]
    return [caution for caution in cautions if caution]


def _was_tracked(study: Study) -> bool:
    return study.scan is not None and study.need_landmarks().uncertainty is not None


def _comparison(study: Study) -> dict[str, Any] | None:
    """Agreement with the reference labels: as computed, as corrected, and by position alone."""
    if (reference := reference_labels(study)) is None:
        return None
    count = len(np.unique(reference[reference > 0]))
    labellings = {"Shape map": required(study.segmentation, "segments").labels}
    if study.corrected.by_user.any():
        labellings["After corrections"] = study.labels
    labellings["Spatial clustering"] = spatial_clusters(study.need_landmarks(), count)
    return {name: compare_labels(reference, labels) for name, labels in labellings.items()}


def _drawings(study: Study, motion: Motion, comparison: dict[str, Any] | None) -> dict[str, Draw]:
    drawings: dict[str, Draw] = {
        "map": partial(draw_shape_map, study=study),
        "markov": partial(figures.draw_markov_matrix, study=study),
        "eigenvalues": partial(figures.draw_eigenvalues, study=study),
        "lengths": partial(figures.draw_description_lengths, study=study),
    }
    for name, agreement in (comparison or {}).items():
        drawings[name] = partial(figures.draw_confusion, agreement=agreement)
    left_out = ["Displacement along", "Ring diameter", "Deformation"]
    if motion.column("diameter") not in motion.segments:
        left_out.append("Change of centreline curvature")
    for title, curves in motion.curves.items():
        if not title.startswith(tuple(left_out)):
            drawings[title] = partial(figures.draw_curves, study=study, curves=curves, title=title)
    return drawings


def _settings(study: Study) -> dict[str, str]:
    shape_map = required(study.shape_map, "shape map")
    found = {
        "noise": _rounded(shape_map.noise, 3),
        "dimensions": len(shape_map.eigenvalues),
        "n_segments": required(study.segmentation, "segments").n_segments,
    }
    titles = {
        "count": "Landmarks wanted",
        "bone": "Landmarks on bone",
        "scale": "Align with scaling",
        "reference": "Align to",
        "reflect": "Align with mirroring",
        "n_segments": "Segments",
    }
    unused = () if _was_tracked(study) else STAGES["detection"]
    if study.need_landmarks().ordering != "specimens":
        unused += STAGES["alignment"]
    settings = {}
    for name, value in asdict(study.settings).items():
        if name in unused:
            continue
        if value is None:
            value = f"automatic: {found[name]}" if name in found else "automatic"
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        settings[titles.get(name, name.replace("_", " ").capitalize())] = str(value)
    return settings


def _rounded(value: float, digits: int) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")
