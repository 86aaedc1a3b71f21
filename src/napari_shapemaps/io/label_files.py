"""Open and write label volumes and 3D Slicer's segmentations."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import AnyPath
from napari_shapemaps.io.volume_files import existing_paths, read_volumes, write_file
from napari_shapemaps.io.volume_formats.colour_tables import (
    read_colour_table,
    tables_beside,
    unnamed_label,
)
from napari_shapemaps.io.volume_formats.dicom.magic import is_dicom
from napari_shapemaps.io.volume_formats.file_formats import format_of, stated_legend
from napari_shapemaps.io.volume_formats.folders import walk
from napari_shapemaps.io.volume_formats.label_values import (
    MAX_LABEL,
    could_be_labels,
    holds_labels,
    smaller_on_top,
)
from napari_shapemaps.io.volume_formats.mask_files import are_phases, names_a_phase, structure_names
from napari_shapemaps.io.volume_formats.phase_files import check_belongs
from napari_shapemaps.label_volume import Label, LabelLegend, LabelVolume
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.volumes import ASSUMED_ORIENTATION, VolumeSequence


def read_labels(
    source: AnyPath | Iterable[AnyPath],
    *,
    colour_table: AnyPath | None = None,
    progress: Progress = silent,
    **options: str,
) -> LabelVolume:
    """Open a label volume or a 3D Slicer segmentation, on its own grid.

    Parameters
    ----------
    source
        A NRRD, NIfTI, MetaImage, NumPy or DICOM SEG file, or one for each phase or each structure.
        Structures are laid on each other, and named by what differs among their files' names.
    colour_table
        Slicer's .ctbl or .csv, or ITK-SNAP's label descriptions. By default, names and colours come
        from the file itself, or else from a table beside it that is named as it is.
    progress
        Told the share done. It may cancel.
    **options
        As for `read_volumes`. Without `layer`, the layers of a segmentation are laid on each other,
        with smaller structures on top. `masks` says whether files are "phases" or "structures".

    Returns
    -------
    LabelVolume
        Every value that occurs has a name and a colour. A single phase is held in memory.
    """
    paths = existing_paths(source)
    if len(paths) == 1 and "scan" not in options and _is_folder_of_labels(paths[0]):
        files = list(filter(format_of, walk(paths[0])))
        if not any(names_a_phase(file.relative_to(paths[0])) for file in files):
            paths = files
    options, answer = {k: v for k, v in options.items() if k != "masks"}, options
    if len(paths) > 1 and all(map(format_of, paths)) and not are_phases(paths, answer):
        volumes, legend = _laid_on_each_other(paths, options, part(progress, 0, 0.7))
    elif len(paths) == 1 and _is_dicom_seg(paths[0]):
        from napari_shapemaps.io.volume_formats.dicom.seg import read_seg

        volumes, legend = read_seg(paths[0], part(progress, 0, 0.7))
    elif len(paths) == 1 and _is_segmentation(paths[0]):
        from napari_shapemaps.io.volume_formats.segmentations import read_segmentation

        volumes, legend = read_segmentation(paths[0], options.get("layer"), part(progress, 0, 0.7))
    else:
        volumes = read_volumes(paths, progress=part(progress, 0, 0.1), **options)
        legend = stated_legend(volumes.paths[0]) or _table_beside(volumes.paths[0]) or {}
    if colour_table is not None:
        legend = read_colour_table(Path(colour_table))
    volumes, values = _as_whole_numbers(volumes, part(progress, 0.7, 1))
    # Labels name no sides. It is the scan's orientation that the user must know about.
    volumes = replace(
        volumes, notes=[each for each in volumes.notes if each != ASSUMED_ORIENTATION]
    )
    return LabelVolume(volumes, {each: legend.get(each) or unnamed_label(each) for each in values})


def write_labels(labels: LabelVolume, path: AnyPath, *, progress: Progress = silent) -> None:
    """Write labels with their names and colours, which `read_labels` finds again.

    Parameters
    ----------
    labels
        The legend should list every value that occurs: Slicer shows no others in a segmentation.
    path
        3D Slicer opens .seg.nrrd, which holds one phase, as a segmentation with its names and
        colours. It opens .seq.nrrd as a sequence of label maps, whose names and colours it takes
        from the file of `write_colour_table`. It opens NIfTI only if that holds one phase.
    progress
        Told the share done. It may cancel.
    """
    path = Path(path)
    if labels.volumes.n_phases > 1 and path.name.lower().endswith(".seg.nrrd"):
        raise FileError(path, "can hold one phase only. Pick one, or write .seq.nrrd.")
    write_file(replace(labels.volumes, modality=""), path, progress, labels.legend)


def is_label_file(path: AnyPath) -> bool:
    """Whether a file holds labels rather than a scan. `is_volume_file` is true of both.

    Parameters
    ----------
    path
        Its header is believed. If that does not tell, its first phase is looked at. A folder
        counts if it holds labels and no scan.

    Returns
    -------
    bool
    """
    path = Path(path)
    if path.is_dir():
        return _is_folder_of_labels(path)
    return path.is_file() and (holds_labels(path) if format_of(path) else _is_dicom_seg(path))


def label_groups(paths: Iterable[AnyPath], **options: str) -> list[list[Path]]:
    """Sort label files into those that make one label volume each.

    Parameters
    ----------
    paths
        One for each phase, or one for each structure.
    **options
        As for `read_labels`.

    Returns
    -------
    list of list of pathlib.Path
        All together if they are phases, or else each by itself.
    """
    files = existing_paths(paths)
    together = len(files) > 1 and all(map(format_of, files)) and are_phases(files, options)
    return [files] if together else [[file] for file in files]


def _is_folder_of_labels(folder: Path) -> bool:
    """A scan among masks is the largest file, or DICOM."""
    if not folder.is_dir():
        return False
    files = []
    for file in walk(folder):
        if format_of(file):
            files.append(file)
        elif is_dicom(file):
            return False
    return bool(files) and holds_labels(max(files, key=lambda file: file.stat().st_size))


def _laid_on_each_other(
    paths: list[Path], options: dict[str, str], progress: Progress
) -> tuple[VolumeSequence, LabelLegend]:
    """The structures of all files on the first one's grid, with the smaller ones on top."""
    legend: dict[int, Label] = {}
    regions, grid = {}, read_labels(paths[0], colour_table=None, progress=silent, **options).volumes
    for done, (path, name) in enumerate(zip(paths, structure_names(paths), strict=True)):
        progress(done / len(paths), "Reading labels")
        labels = read_labels(path, colour_table=None, progress=silent, **options)
        check_belongs(replace(labels.volumes, paths=[path]), grid, "Open the files one by one.")
        voxels = labels.volumes.volume(0).ravel()
        places = np.flatnonzero(voxels)
        for value, label in labels.legend.items():
            unnamed = unnamed_label(number := len(legend) + 1)
            if label == unnamed_label(value):
                title = name if len(labels.legend) == 1 else f"{name} {value}"
                label = Label(title or unnamed.name, unnamed.colour)
            legend[number], regions[number] = label, places[voxels[places] == value]
    merged, overlaps = smaller_on_top(regions, grid.voxels.shape)
    notes = [f"The {len(paths)} files were read as a structure each, not as phases.", *overlaps]
    return replace(grid, voxels=merged, paths=tuple(paths), notes=notes), legend


def _is_dicom_seg(path: Path) -> bool:
    if not is_dicom(path):
        return False
    from napari_shapemaps.io.volume_formats.dicom.seg import is_seg

    return is_seg(path)


def _is_segmentation(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() not in (".nrrd", ".nhdr"):
        return False
    from napari_shapemaps.io.volume_formats.nrrd import read_header

    return bool(stated_legend(path)) and "Segment0_ID" in read_header(path)[0]


def _table_beside(path: Path) -> LabelLegend | None:
    for table in tables_beside(path):
        if table.suffix.lower() == ".ctbl":
            return read_colour_table(table)
        with suppress(FileError):  # a .csv or .txt file of that name may be anything
            return read_colour_table(table)
    return None


def _as_whole_numbers(
    volumes: VolumeSequence, progress: Progress
) -> tuple[VolumeSequence, list[int]]:
    """The voxels in the smallest type that holds them, and the values that occur."""
    values: set[int] = set()
    for phase in range(volumes.n_phases):
        progress(phase / volumes.n_phases, "Reading labels")
        volume = volumes.volume(phase)
        for plane in volume:
            if not could_be_labels(plane):
                problem = f"holds grey values. Labels are whole numbers from 0 to {MAX_LABEL:,}."
                raise FileError(volumes.paths[0], problem)
            run_starts = plane[:, 1:][plane[:, 1:] != plane[:, :-1]]
            values.update(np.union1d(run_starts, plane[:, 0]).astype(int).tolist())
    voxels = volume[None] if volumes.n_phases == 1 else volumes.voxels
    voxels = voxels.astype(np.min_scalar_type(max(values)))
    return replace(volumes, voxels=voxels), sorted(values - {0})
