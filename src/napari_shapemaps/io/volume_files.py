"""Open and write scans, whatever their format."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.volume_formats.choice import choose
from napari_shapemaps.io.volume_formats.phase_files import file_candidates, open_phase_files
from napari_shapemaps.io.volume_formats.slabs import as_dask
from napari_shapemaps.io.volume_formats.table import FORMATS, format_of
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence

SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), ".dcm", ".dicom", ".ima")
"""Of the files that can be read. DICOM files may have any other suffix, or none."""
WRITTEN_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.written)
MAX_FILES = 200_000

AnyPath = str | os.PathLike[str]


def read_volumes(
    source: AnyPath | Iterable[AnyPath], *, progress: Progress = silent, **options: str
) -> VolumeSequence:
    paths = [source] if isinstance(source, str | os.PathLike) else source
    paths = sorted({Path(path).absolute() for path in paths}, key=lambda p: natural_key(str(p)))
    if paths[0].is_dir():
        files = sorted(
            (f for f in paths[0].rglob("*") if format_of(f)), key=lambda p: natural_key(str(p))
        )
        volumes = choose(paths[0], file_candidates(files, options, progress), options.get("scan"))
    else:
        volumes = open_phase_files(paths, options, progress)
    return replace(volumes, voxels=as_dask(volumes.voxels))


def write_volumes(volumes: VolumeSequence, path: AnyPath, *, progress: Progress = silent) -> None:
    """Write NIfTI (.nii, .nii.gz) or NRRD (.nrrd, .seq.nrrd): 3D for one phase, or else 4D.

    NRRD keeps any grid. For NIfTI a scan with gantry tilt is put on a rectangular one.
    """
    path = Path(path)
    kind = format_of(path)
    if kind is None or not path.name.lower().endswith(kind.written):
        raise FileError(path, f"cannot hold a volume. Use {', '.join(WRITTEN_SUFFIXES)}.")
    with atomic_path(path) as scratch:
        kind.module.write(volumes, scratch, progress)


def is_volume_file(path: AnyPath) -> bool:
    path = Path(path)
    return any(map(format_of, path.rglob("*") if path.is_dir() else [path]))
