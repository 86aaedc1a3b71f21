"""Saving and opening a whole study."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from napari_shapemaps import io
from napari_shapemaps.errors import ChoiceNeeded, FileError, InputError
from napari_shapemaps.imputation import observed
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.study.container import (
    DAMAGE,
    damaged,
    holds_other_data,
    read_container,
    write_container,
)
from napari_shapemaps.study.contents import Contents, StudyContents, Visit
from napari_shapemaps.study.example_files import file_records, with_files_found
from napari_shapemaps.study.file_names import SUFFIX, is_study
from napari_shapemaps.study.records import Arrays, from_record, to_record
from napari_shapemaps.study.references import FileReference, find, refer_to
from napari_shapemaps.study.scan import Scan, ScanDescription
from napari_shapemaps.study.seen_files import SeenFiles
from napari_shapemaps.volumes import VolumeSequence

_STORED_APART = ("scan", "lost_scan", "lost_files", "visits", "seen_files")
_RECORDED = [field.name for field in fields(StudyContents) if field.name not in _STORED_APART]
_OF_A_VISIT = [field.name for field in fields(Visit) if field.name != "study"]
_DESCRIBED = ("affine", "units", "orientation_assumed")
_EMBEDDED = [
    field.name
    for field in fields(VolumeSequence)
    if field.name not in (*_DESCRIBED, "paths", "read_options", "notes", "checksum_tests")
]


def save_study(
    study: StudyContents,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    embed_scan: bool = True,
) -> None:
    """See `Study.save`."""
    path = Path(path).resolve()
    if not (overwrite or is_study(path)) and path.is_file() and holds_other_data(path):
        raise FileError(path, f"is no study, and would be lost. Name the study {SUFFIX}.")
    writer = _Writer(path.parent, Arrays(), embed_scan)
    document = {"written_by": version("napari-shapemaps"), **writer.document(study, "")}
    write_container(path, document, writer.arrays, study.seen_files, overwrite=overwrite)


def load_study(
    kind: type[Contents], path: str | PathLike[str], progress: Progress = silent
) -> Contents:
    """See `Study.load`."""
    path, seen = Path(path).resolve(), SeenFiles()
    document, arrays = read_container(path, seen)
    try:
        study = _study_from(kind, document, path.parent, arrays)
    except DAMAGE as error:
        raise damaged(path, error) from error
    share = 1 / (len(study.visits) + 1)
    study = _with_scan_found(study, part(progress, 0, share))
    visits = [
        replace(v, study=_with_scan_found(v.study, part(progress, n * share, (n + 1) * share)))
        for n, v in enumerate(study.visits, 1)
    ]
    return replace(study, seen_files=seen).with_visits(visits)


@dataclass(frozen=True)
class _Writer:
    folder: Path
    arrays: Arrays
    embed_scan: bool

    def document(self, study: StudyContents, place: str) -> dict[str, Any]:
        """The study as JSON, with the names of its arrays starting with `place`."""
        values = {name: getattr(study, name) for name in _RECORDED}
        values["models"] = study.models.bound_to(None)
        if study.landmarks is not None:
            values["landmarks"] = replace(study.landmarks.without_file_names(), images=())
        if study.shape_map is not None:
            values["shape_map"] = replace(study.shape_map, landmarks=None)  # type: ignore[arg-type]
        return {
            **self._records(values, place),
            **file_records(study.landmarks, study.lost_files, self.folder),
            "scan": self._scan(study, f"{place}scan/"),
            "visits": [self._visit(v, f"visits/{n}/") for n, v in enumerate(study.visits)],
        }

    def _visit(self, visit: Visit, place: str) -> dict[str, Any]:
        values = {name: getattr(visit, name) for name in _OF_A_VISIT}
        return {**self._records(values, place), "study": self.document(visit.study, place)}

    def _scan(self, study: StudyContents, place: str) -> dict[str, Any] | None:
        described, embedded = study.lost_scan, {}
        if study.scan is not None:
            whole = study.scan.whole
            described = study.scan.described(refer_to(whole.paths, self.folder))
            if self.embed_scan and not whole.paths:
                embedded = {name: getattr(whole, name) for name in _EMBEDDED}
        if described is None:
            return None
        values = {**vars(described), **embedded}
        del values["problem"]
        references = [reference.record(self.folder) for reference in values.pop("references")]
        return {**self._records(values, place), "references": references}

    def _records(self, values: dict[str, Any], place: str) -> dict[str, Any]:
        return {name: to_record(value, place + name, self.arrays) for name, value in values.items()}


def _study_from(
    kind: type[Contents], document: dict[str, Any], folder: Path, arrays: dict[str, Any]
) -> Contents:
    """With its scan if that is embedded. Format 1 only lacks fields, which have defaults."""
    values = {name: from_record(document[name], arrays) for name in _RECORDED if name in document}
    if values["landmarks"] is not None:
        found = with_files_found(values["landmarks"], document, folder)
        values["landmarks"], values["lost_files"] = found
    if document["scan"] is not None:
        values |= _scan_from(document["scan"], folder, arrays)
    values["visits"] = tuple(
        Visit(
            _study_from(kind, {**visit["study"], "visits": []}, folder, arrays),
            **{name: from_record(visit[name], arrays) for name in _OF_A_VISIT if name in visit},
        )
        for visit in document.get("visits", ())
    )
    return _with_results_checked(kind(**values))


def _with_results_checked(study: Contents) -> Contents:
    study = replace(study, models=study.models.bound_to(study.landmarks))
    measures = study.device_measures
    if measures is not None and len(measures.rings) != len(study.need_device().rings):
        raise ValueError("its measures do not fit its device")
    if study.shape_map is None:
        if study.segmentation is not None:
            raise ValueError("it has segments but no shape map")
        return study
    landmarks = study.need_landmarks()
    shape_map = replace(study.shape_map, landmarks=study.unmirrored(observed(landmarks)))
    lengths = {len(shape_map.coords)}
    if study.segmentation is not None:
        lengths |= {len(study.labels), len(study.segmentation.confidence)}
    if lengths != {landmarks.n_landmarks}:
        raise ValueError("its results do not fit its landmarks")
    return replace(study, shape_map=shape_map)


def _scan_from(record: dict[str, Any], folder: Path, arrays: dict[str, Any]) -> dict[str, Any]:
    references = tuple(FileReference.from_record(item, folder) for item in record.pop("references"))
    values = {name: from_record(item, arrays) for name, item in record.items()}
    embedded = {name: values.pop(name) for name in _EMBEDDED if name in values}
    lost = ScanDescription(references=references, **values)
    if not embedded:
        return {"lost_scan": lost}
    whole = VolumeSequence(**{name: getattr(lost, name) for name in _DESCRIBED}, **embedded)
    return {"scan": Scan(whole, lost.order, lost.crop)}


def _with_scan_found(study: Contents, progress: Progress) -> Contents:
    lost = study.lost_scan
    paths = [path for path in find(lost.references) if path] if lost else []
    if lost is None or not paths or len(paths) < len(lost.references):
        return study
    try:
        volumes = _read_as_before(paths, lost, progress, lost.read_options)
        if (found := lost.found_in(volumes)) is not None:
            return replace(study, scan=Scan(found, lost.order, lost.crop), lost_scan=None)
        problem = f"has other {'voxels' if lost.has_grid_of(volumes) else 'dimensions'} now"
    except InputError as error:
        problem = f"cannot be read ({error})"
    problem = f"The study's scan {problem}, so it is left out."
    return replace(study, lost_scan=replace(lost, problem=problem))


def _read_as_before(
    paths: list[Path], lost: ScanDescription, progress: Progress, options: Mapping[str, str]
) -> VolumeSequence:
    """A reader may now ask, or decide otherwise, where it did not when the study was saved."""
    try:
        volumes = io.read_volumes(paths, progress=progress, **options)
    except ChoiceNeeded as need:
        if options.get(need.option) and options is not lost.read_options:
            raise
        for choice in need.choices:
            with suppress(InputError):
                volumes = _read_as_before(paths, lost, progress, {**options, need.option: choice})
                if lost.found_in(volumes):
                    return volumes
        raise
    if volumes.voxel_size_unknown and lost.checksums and lost.units == "mm":
        return io.read_volumes(
            paths, progress=progress, **options, voxel_size="1"
        )  # as assumed then
    if options is lost.read_options and "scan" in options and not lost.found_in(volumes):
        with suppress(InputError):  # its series may be grouped otherwise now, so ask for all
            return _read_as_before(paths, lost, progress, {**options, "scan": ""})
    if lost.checksums or lost.has_grid_of(volumes) or "geometry" in options:
        return volumes
    with suppress(InputError):  # format 1 was saved when a NIfTI file's sform always won
        return io.read_volumes(paths, progress=progress, **options, geometry="sform")
    return volumes
