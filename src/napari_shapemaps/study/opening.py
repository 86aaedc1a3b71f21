"""Studies from whatever files the user opens."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_shapemaps.errors import InputError
from napari_shapemaps.io import is_volume_file, read_landmarks, read_volumes
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.study.archive import load_study
from napari_shapemaps.study.file_names import is_study
from napari_shapemaps.study.study import Study
from napari_shapemaps.volumes import VolumeSequence


def read_study(paths: Sequence[Path], progress: Progress = silent, **options: str) -> Study:
    """A saved study, a scan or landmarks. Several paths are the phases or examples of one."""
    if any(map(is_study, paths)):
        if len(paths) > 1:
            raise InputError("A study opens on its own. Name one .shapemap file and no other.")
        return load_study(paths[0], progress)
    if is_volume_file(paths[0]):
        return Study.of(volumes=read_volumes(paths, progress=progress, **options))
    return Study.of(read_landmarks(paths, **options))


def on_scan(study: Study, volumes: VolumeSequence, order: Sequence[int] | None = None) -> Study:
    """The study on a scan that the user names, whose phases `order` puts in the landmarks' order.

    Without an order, the study's own scan keeps the order and the crop that it had.
    """
    if order is None:
        known = study.scan.described() if study.scan else study.lost_scan
        study = replace(study, lost_scan=known).with_volumes(volumes)
    else:
        study = study.with_scan(Study.of(volumes=volumes).reordered(order).need_scan())
    if study.landmarks is not None and not volumes.holds_most(study.landmarks.coords):
        raise InputError(
            "Most landmarks lie outside the scan. Check that they belong to it, and that they are "
            "in its LPS millimetres, not in RAS or in voxels."
        )
    return study


def combined(present: Study, opened: Study) -> Study:
    """What to work on after opening something: both together if they are of one case."""
    only_scan = opened.scan is not None and opened.landmarks is None
    only_landmarks = opened.landmarks and not (opened.scan or opened.lost_scan)
    try:
        if only_scan and present.landmarks and present.scan is None:
            return _if_inside(present.with_volumes(opened.need_scan().whole)) or opened
        if only_landmarks and present.scan is not None:
            return _if_inside(opened.with_scan(present.scan)) or opened
    except InputError:
        pass  # they do not fit each other, so this is another case
    return opened


def _if_inside(study: Study) -> Study | None:
    return study if study.need_scan().whole.holds_most(study.need_landmarks().coords) else None
