"""Saving and opening a whole study."""

from dataclasses import fields, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation import observed
from napari_shapemaps.io import read_volumes
from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.study.container import DAMAGE, damaged, read_container, write_container
from napari_shapemaps.study.records import from_record, to_record
from napari_shapemaps.study.references import FileReference, find, refer_to
from napari_shapemaps.study.scan import LostScan
from napari_shapemaps.study.study import Study
from napari_shapemaps.volumes import VolumeSequence

_RECORDED = [field.name for field in fields(Study) if field.name not in ("scan", "lost_scan")]
_EMBEDDED = ("voxels", "phases", "phase_source", "modality", "units")


def save_study(study: Study, path: str | PathLike[str], *, embed_scan: bool = True) -> None:
    """Write a study atomically. A scan is referred to, or embedded if it is in no file."""
    path = Path(path).resolve()
    arrays: dict[str, Any] = {}
    values = {name: getattr(study, name) for name in _RECORDED}
    values["models"] = study.models.bound_to(None)
    if study.landmarks is not None:
        values["landmarks"] = replace(study.landmarks, images=())
    if study.shape_map is not None:
        values["shape_map"] = replace(study.shape_map, landmarks=None)  # type: ignore[arg-type]
    document = {
        "written_by": version("napari-shapemaps"),
        **{name: to_record(value, name, arrays) for name, value in values.items()},
        "scan": _scan_record(study, path.parent, arrays, embed_scan),
        "images": _images_record(study.landmarks, path.parent),
    }
    write_container(path, document, arrays)


def load_study(path: str | PathLike[str], progress: Progress = silent) -> Study:
    path = Path(path).resolve()
    document, arrays = read_container(path)
    try:
        study = Study(
            **{name: from_record(document[name], arrays) for name in _RECORDED if name in document}
        )
        if document["images"]:
            images = _found_images(document["images"], path.parent)
            study = replace(study, landmarks=replace(study.need_landmarks(), images=images))
        study = _with_results_checked(study)
        if document["scan"] is None:
            return study
        lost, embedded = _scan_from(document["scan"], path.parent, arrays)
    except DAMAGE as error:
        raise damaged(path, error) from error
    volumes = embedded or _found_scan(lost, progress)
    study = replace(study, lost_scan=lost)
    return study if volumes is None else study.with_volumes(volumes)


def _with_results_checked(study: Study) -> Study:
    study = replace(study, models=study.models.bound_to(study.landmarks))
    if study.shape_map is None:
        if study.segmentation is not None:
            raise ValueError("it has segments but no shape map")
        return study
    landmarks = study.need_landmarks()
    shape_map = replace(study.shape_map, landmarks=observed(landmarks))
    lengths = {len(shape_map.coords)}
    if study.segmentation is not None:
        lengths |= {len(study.labels), len(study.segmentation.confidence)}
    if lengths != {landmarks.n_landmarks}:
        raise ValueError("its results do not fit its landmarks")
    return replace(study, shape_map=shape_map)


def _scan_record(
    study: Study, folder: Path, arrays: dict[str, Any], embed: bool
) -> dict[str, Any] | None:
    described, embedded = study.lost_scan, {}
    if study.scan is not None:
        whole = study.scan.whole
        described = study.scan.described(refer_to(whole.paths, folder))
        if embed and not whole.paths:
            embedded = {name: getattr(whole, name) for name in _EMBEDDED}
    if described is None:
        return None
    values = {**vars(described), **embedded}
    references = values.pop("references")
    return {
        **{name: to_record(value, f"scan/{name}", arrays) for name, value in values.items()},
        "references": [_reference_record(reference, folder) for reference in references],
    }


def _scan_from(
    record: dict[str, Any], folder: Path, arrays: dict[str, Any]
) -> tuple[LostScan, VolumeSequence | None]:
    references = tuple(_reference_from(item, folder) for item in record.pop("references"))
    values = {name: from_record(item, arrays) for name, item in record.items()}
    embedded = {name: values.pop(name) for name in _EMBEDDED if name in values}
    lost = LostScan(references=references, **values)
    return lost, VolumeSequence(affine=lost.affine, **embedded) if embedded else None


def _found_scan(lost: LostScan, progress: Progress) -> VolumeSequence | None:
    paths = [path for path in find(lost.references) if path]
    if not paths or len(paths) < len(lost.references):
        return None
    try:
        volumes = read_volumes(paths, progress=progress, **lost.read_options)
    except InputError:
        return None
    return volumes if lost.matches(volumes) else None


def _images_record(landmarks: LandmarkSequence | None, folder: Path) -> list[dict[str, Any] | None]:
    images = landmarks.images if landmarks else ()
    references = iter(refer_to([image.path for image in images if image], folder))
    return [
        {"to_pixels": image.to_pixels.tolist(), **_reference_record(next(references), folder)}
        if image
        else None
        for image in images
    ]


def _found_images(records: list[Any], folder: Path) -> list[ExampleImage | None]:
    paths = iter(find([_reference_from(record, folder) for record in records if record]))
    return [
        ExampleImage(path, np.array(record["to_pixels"], dtype=float).reshape(3, 3))
        if record and (path := next(paths))
        else None
        for record in records
    ]


def _reference_record(reference: FileReference, folder: Path) -> dict[str, Any]:
    return {"salt": reference.salt, "steps": reference.steps_from(folder)}


def _reference_from(record: dict[str, Any], folder: Path) -> FileReference:
    return FileReference(folder, str(record["salt"]), tuple(map(str, record["steps"])))
