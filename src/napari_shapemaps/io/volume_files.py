"""Open and write scans, whatever their format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io.guards import AnyPath
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.volume_formats.candidates import Candidate, choose
from napari_shapemaps.io.volume_formats.dicom.magic import is_dicom
from napari_shapemaps.io.volume_formats.file_formats import FORMATS, format_of, voxel_files
from napari_shapemaps.io.volume_formats.folders import walk
from napari_shapemaps.io.volume_formats.phase_files import file_candidates, open_phase_files
from napari_shapemaps.io.volume_formats.slabs import as_dask
from napari_shapemaps.label_volume import LabelLegend
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence, check_scan

WRITTEN_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.written)
OPTIONS = (
    "scan",
    "missing",
    "voxel_size",
    *(option for each in FORMATS for option in each.options),
)


def read_volumes(
    source: AnyPath | Iterable[AnyPath], *, progress: Progress = silent, **options: str
) -> VolumeSequence:
    """Open a scan from a folder, a file, or one file for each phase. Voxels are read on demand.

    Parameters
    ----------
    source
        DICOM, NIfTI, NRRD, MetaImage or NumPy. One DICOM file stands for the scan it is part of.
    progress
        Told the share done. It may cancel.
    **options
        `scan` picks one of several scans, `missing` says what to do about missing slices, `layer`
        picks from a segmentation with overlaps, `volume` picks an array of a .npz file, and
        `components` takes a NRRD file's vectors for phases. `geometry` picks a NIfTI file's sform
        or qform, and `voxel_size` gives millimetres along x, y and z to a file that states none.

    Returns
    -------
    VolumeSequence
        In LPS millimetres. Its `notes` say what was assumed or set aside.

    Raises
    ------
    ChoiceNeeded
        If the files leave something open. It names the option that answers it.
    """
    if unknown := options.keys() - OPTIONS:
        raise InputError(f"Scans have no option {min(unknown)}. They have {', '.join(OPTIONS)}.")
    options = {name: str(value) for name, value in options.items()}
    paths = existing_paths(source)
    if all(path.is_file() and format_of(path) for path in paths):
        volumes = open_phase_files(paths, options, progress)
    else:
        place, files = _gather(paths)
        volumes = choose(place, _candidates(place, files, options, progress), options.get("scan"))
        if volumes.paths:  # they name the chosen files, whatever else the folder comes to hold
            own = {name: value for name, value in volumes.read_options.items() if name != "scan"}
            volumes = replace(volumes, read_options=own)
    progress(1.0, "Reading headers")
    return replace(
        volumes,
        voxels=as_dask(volumes.voxels),
        paths=volumes.paths or tuple(paths),
        checksum_tests=[stream.verify for stream in volumes.voxels.streams],
    )


def write_volumes(volumes: VolumeSequence, path: AnyPath, *, progress: Progress = silent) -> None:
    """Write NIfTI (.nii, .nii.gz) or NRRD (.nrrd, .seq.nrrd): 3D for one phase, or else 4D.

    Parameters
    ----------
    volumes
        Read and written one phase at a time.
    path
        NRRD keeps any grid. For NIfTI a scan with gantry tilt is put on a rectangular one.
    progress
        Told the share done. It may cancel, which leaves any earlier file as it was.
    """
    write_file(volumes, Path(path), progress)


def write_file(
    volumes: VolumeSequence, path: Path, progress: Progress, legend: LabelLegend | None = None
) -> None:
    """Write in the format that the suffix names. With a `legend`, the voxels are labels."""
    kind = next((each for each in FORMATS if path.name.lower().endswith(each.written)), None)
    if kind is None:
        raise FileError(path, f"cannot hold a volume. Use {', '.join(WRITTEN_SUFFIXES)}.")
    check_scan(volumes)
    with atomic_path(path) as scratch:
        kind.module.write(volumes, scratch, progress, legend)


def is_volume_file(path: AnyPath) -> bool:
    """Whether this is a scan, or a folder with one among its first few hundred files.

    Parameters
    ----------
    path
        Told by its suffix; DICOM and NumPy files by their first bytes.

    Returns
    -------
    bool
    """
    path = Path(path)
    try:
        files = islice(walk(path), 500) if path.is_dir() else filter(Path.is_file, [path])
        return any(format_of(file) or is_dicom(file) for file in files)
    except (FileError, OSError):
        return False


def scan_files(source: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """Every file that `read_volumes` may look at.

    Parameters
    ----------
    source
        As for `read_volumes`.

    Returns
    -------
    list of pathlib.Path
    """
    _, files = _gather(existing_paths(source))
    return list(dict.fromkeys(each for file in files for each in (file, *voxel_files(file))))


def existing_paths(source: AnyPath | Iterable[AnyPath]) -> list[Path]:
    given = [source] if isinstance(source, str | os.PathLike) else source
    paths = sorted({Path(path).absolute() for path in given}, key=lambda p: natural_key(str(p)))
    if not paths:
        raise InputError("No file was given. Name a folder, a file, or one file for each phase.")
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise FileError(path, "does not exist. Check the path.")
    return paths


def _gather(paths: Sequence[Path]) -> tuple[Path, list[Path]]:
    """What to call the source in messages, and its files."""
    first = paths[0]
    if len(paths) == 1 and first.is_file():
        if first.name.upper() == "DICOMDIR":
            return first.parent, list(walk(first.parent))
        if is_dicom(first):
            return first, list(dict.fromkeys([first, *walk(first.parent, nested=False)]))
        return first, [first]
    files = (file for path in paths for file in (walk(path) if path.is_dir() else [path]))
    return first if len(paths) == 1 else first.parent, list(dict.fromkeys(files))


def _candidates(
    place: Path, files: Sequence[Path], options: dict[str, str], progress: Progress
) -> dict[str, Candidate]:
    """DICOM comes first, since volume files beside it are mostly results."""
    others = () if place.is_file() else files
    if any(map(is_dicom, files)):
        from napari_shapemaps.io.volume_formats.dicom.scans import dicom_candidates

        try:
            return dicom_candidates(place, files, options.get("missing"), progress)
        except FileError:  # no slices among them
            if not any(map(format_of, others)):
                raise
    if not (others := list(filter(format_of, others))):
        advice = "Open DICOM, NIfTI, NRRD or MetaImage files, unpacked from any archive."
        raise FileError(place, f"holds no scan. {advice}")
    return file_candidates(others, options, progress)
