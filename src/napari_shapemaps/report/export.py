"""Write everything that a colleague needs into one folder."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import InputError
from napari_shapemaps.io import write_table, write_volumes
from napari_shapemaps.measures import Motion, compare_labels
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.report.destinations import AlreadyExists, check_writable
from napari_shapemaps.report.page import report_page
from napari_shapemaps.report.pictures import cycle_movie, encoded, views_picture, with_legend
from napari_shapemaps.report.tables import (
    curves_table,
    motion_table,
    reference_labels,
    segments_table,
    study_motion,
    without_file_names,
)
from napari_shapemaps.report.views import study_views
from napari_shapemaps.study import STUDY_FILE, Study, describe_corrections, required

__all__ = ["AlreadyExists", "export_paths", "export_study", "left_over"]

VolumeFormat = Literal["nifti", "nrrd"]

VOLUME_SUFFIXES = {"nifti": ".nii.gz", "nrrd": ".nrrd"}


def export_study(
    study: Study,
    folder: str | PathLike[str],
    *,
    overwrite: bool = False,
    movie: bool = True,
    volume_format: VolumeFormat | None = "nifti",
    relative_to: int | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write the report, the tables, the pictures, the volumes and the study itself.

    The files appear together at the end, so an export that fails or is cancelled changes nothing.
    A `volume_format` of None leaves the volumes out. `relative_to` is a static segment's number.
    """
    paths = export_paths(study, folder, movie=movie, volume_format=volume_format)
    check_writable(paths, overwrite=overwrite)
    required(study.segmentation, "segments")
    progress(0.0, "Measuring")
    motion = study_motion(study, relative_to)
    share = 0.5 if study.volumes and volume_format else 1.0
    with ExitStack() as stack:
        drafts = {
            p.name: stack.enter_context(atomic_path(p)) for p in paths if p.name != STUDY_FILE
        }
        for name, table in _tables(study, motion).items():
            write_table(table, drafts[name])
        _write_report(study, motion, drafts, part(progress, 0.05, share))
        if study.volumes and volume_format:
            _write_volumes(
                study, drafts, VOLUME_SUFFIXES[volume_format], part(progress, share, 0.95)
            )
        progress(1.0, "Saving the study")
        # In place, because it refers to the scan from there.
        without_file_names(study).save(Path(folder, STUDY_FILE))
    return paths


def export_paths(
    study: Study,
    folder: str | PathLike[str],
    *,
    movie: bool = True,
    volume_format: VolumeFormat | None = "nifti",
) -> list[Path]:
    """What `export_study` would write. The study need not be analysed yet."""
    wanted = _wanted(study, movie, volume_format)
    return [Path(folder, name) for name, is_wanted in wanted.items() if is_wanted]


def left_over(written: list[Path]) -> list[Path]:
    """Files beside an export that look like part of it, but come from an earlier one."""
    names = _wanted(Study(), True, None)
    return [
        path for path in written[0].parent.iterdir() if path.name in names and path not in written
    ]


def _wanted(study: Study, movie: bool, volume_format: VolumeFormat | None) -> dict[str, object]:
    """Every file that an export can hold, and whether this one does."""
    if volume_format is not None and volume_format not in VOLUME_SUFFIXES:
        raise InputError(f"Volumes are written as nifti or nrrd, not {volume_format!r}.")
    ordered = study.landmarks is None or study.landmarks.ordering != "specimens"
    return {
        "report.html": True,
        "segments.csv": True,
        "motion.csv": True,
        "motion-landmarks.csv": True,
        "motion-neighbours.csv": True,
        "motion-curves.csv": ordered,
        "confusion.csv": reference_labels(study) is not None,
        "corrections.csv": study.corrections,
        "segments.png": True,
        "motion.gif": movie and ordered,
        **{
            name + suffix: study.volumes and kind == volume_format
            for kind, suffix in VOLUME_SUFFIXES.items()
            for name in ("labels", "density")
        },
        STUDY_FILE: True,
    }


def _tables(study: Study, motion: Motion) -> dict[str, pd.DataFrame]:
    tables = {
        "segments.csv": segments_table(study),
        "motion.csv": motion_table(study, motion),
        "motion-landmarks.csv": motion.landmarks,
        "motion-neighbours.csv": motion.neighbours,
    }
    if motion.relative_to is not None:
        for name in ("motion.csv", "motion-landmarks.csv"):
            tables[name] = tables[name].assign(relative_to=motion.relative_to)
    if study.need_landmarks().ordering != "specimens":
        tables["motion-curves.csv"] = curves_table(study, motion)
    if (reference := reference_labels(study)) is not None:
        confusion = compare_labels(reference, study.labels).confusion
        tables["confusion.csv"] = confusion.add_prefix("segment_").reset_index()
    if study.corrections:
        tables["corrections.csv"] = pd.DataFrame({"correction": describe_corrections(study)})
    return tables


def _write_report(
    study: Study, motion: Motion, drafts: dict[str, Path], progress: Progress
) -> None:
    views = study_views(study, part(progress, 0, 0.2))
    picture, movie = views_picture(study, views), None
    with_legend(study, picture).save(drafts["segments.png"], compress_level=1)
    if "motion.gif" in drafts:
        movie = cycle_movie(study, views, part(progress, 0.3, 0.5))
        drafts["motion.gif"].write_bytes(movie)
    jpeg = encoded(picture, "jpeg", quality=90, subsampling=0)
    page = report_page(study, motion, jpeg, movie, part(progress, 0.5, 1))
    drafts["report.html"].write_text(page, encoding="utf-8")


def _write_volumes(study: Study, drafts: dict[str, Path], suffix: str, progress: Progress) -> None:
    from napari_shapemaps.ct import density_volumes, label_volumes  # slow to import

    volumes, landmarks = study.need_scan().volumes, study.need_landmarks()
    if volumes.n_phases == 1:
        landmarks = landmarks.select(examples=0)
    density = required(study.shape_map, "shape map").density
    painted = {
        "labels": label_volumes(volumes, landmarks, study.labels),
        "density": density_volumes(volumes, landmarks, density),
    }
    for done, (name, content) in enumerate(painted.items()):
        write_volumes(
            content, drafts[name + suffix], progress=part(progress, done / 2, done / 2 + 0.5)
        )
