"""The formats that keep a volume, or all phases, in one file. DICOM is told by content instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io.volume_formats.folders import walk
from napari_shapemaps.label_volume import LabelLegend
from napari_shapemaps.numerals import typed_numbers
from napari_shapemaps.volumes import ASSUMED_ORIENTATION, VolumeSequence

_NO_VOXEL_SIZE = (
    "The file states no voxel size, so lengths are in voxels. For millimetres, set voxel_size to "
    "the steps along x, y and z, such as 0.8,0.8,1."
)


@dataclass(frozen=True)
class ScanFormat:
    name: str
    module_name: str
    """Has `read(path, **options)` and, if written, `write(volumes, path, progress, legend)`.
    Has `legend(path)` if its header can name labels."""
    suffixes: tuple[str, ...]
    written: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    shared: bool = False
    """Whether other things have these suffixes too, so that `holds_volume(path)` must tell."""

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module_name}")


FORMATS = (
    ScanFormat("NIfTI", "nifti", (".nii", ".nii.gz"), (".nii", ".nii.gz"), ("geometry",)),
    ScanFormat("NRRD", "nrrd", (".nrrd", ".nhdr"), (".nrrd",), options=("layer", "components")),
    ScanFormat("MetaImage", "metaimage", (".mha", ".mhd")),
    ScanFormat("NumPy", "numpy", (".npy", ".npz"), options=("volume",), shared=True),
)


def format_of(path: Path) -> ScanFormat | None:
    kind = next((each for each in FORMATS if path.name.lower().endswith(each.suffixes)), None)
    return None if kind and kind.shared and not kind.module.holds_volume(path) else kind


def voxel_files(path: Path) -> list[Path]:
    """The files in which a detached header may keep its voxels."""
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return []
    with path.open(errors="replace") as file:
        field = re.search(r"^(?:ElementDataFile *=|data ?file:)(.*)", file.read(2**20), re.M)
    named = path.parent / (field[1].strip() if field else "")
    return [named] if named.is_file() else list(walk(path.parent, nested=False))


def open_file(path: Path, options: dict[str, str]) -> VolumeSequence:
    """Read the header of a file in one of these formats. The voxels are `Slabs`."""
    (kind,) = filter(None, [format_of(path)])
    if not path.stat().st_size:
        raise FileError(path, "is empty. Export it again.")
    own = {name: value for name, value in options.items() if name in kind.options}
    with _naming_faults(path, kind):
        volumes = kind.module.read(path, **own)
    if volumes.n_phases > 1 and not volumes.phase_source:
        volumes = replace(volumes, phase_source="the order within the file")
    if volumes.voxel_size_unknown:
        volumes = _sized(path, volumes, options.get("voxel_size"))
    if volumes.orientation_assumed and not volumes.voxel_size_unknown:
        volumes = replace(volumes, notes=[*volumes.notes, ASSUMED_ORIENTATION])
    return replace(volumes, paths=(path,))


def _sized(path: Path, volumes: VolumeSequence, voxel_size: str | None) -> VolumeSequence:
    """A scan that states no voxel size, with the user's or else in voxels."""
    if not voxel_size:
        return replace(volumes, units="px", notes=[*volumes.notes, _NO_VOXEL_SIZE])
    steps = typed_numbers(voxel_size)
    if len(steps) not in (1, 3) or min(steps) <= 0:
        problem = f"cannot have the voxel_size {voxel_size!r}. Give x, y and z in mm, as 0.8,0.8,1."
        raise FileError(path, problem)
    return replace(
        volumes,
        affine=np.diag([*(steps * 3)[:3], 1]) @ volumes.affine,
        voxel_size_unknown=False,
        read_options={**volumes.read_options, "voxel_size": voxel_size},
    )


def stated_legend(path: Path) -> LabelLegend | None:
    """The labels that a header names, or None if it does not say that the file holds labels."""
    kind = format_of(path)
    if kind is None or not hasattr(kind.module, "legend"):
        return None
    with _naming_faults(path, kind):
        return kind.module.legend(path)


@contextmanager
def _naming_faults(path: Path, kind: ScanFormat) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(path, "states an impossible voxel size or orientation.") from error
    except FileNotFoundError as error:
        problem = f"keeps its voxels in {Path(error.filename).name}. Put that file beside it."
        raise FileError(path, problem) from error
    except Exception as error:  # each library has its own ways to fail on a damaged header
        cause = " ".join(str(error).split("\n")[-1].split()) or type(error).__name__
        problem = f"is not a readable {kind.name} file ({cause}). Export it again."
        raise FileError(path, problem) from error
