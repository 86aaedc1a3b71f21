"""NIfTI-1 and NIfTI-2. Axes are x, y, z, t, and the world is RAS."""

import re
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.colour_tables import colour_shares, hex_colour
from napari_shapemaps.io.volume_formats.shear import without_shear
from napari_shapemaps.io.volume_formats.slabs import Slabs
from napari_shapemaps.label_volume import Label, Legend
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_NO_CYCLE = b"The phases do not close a cycle"
_PRIMARIES = ("Red", "Green", "Blue")


def read(path: Path) -> VolumeSequence:
    with path.open("rb") as file:
        deflated = file.read(2) == b"\x1f\x8b"  # browsers unpack downloads and keep the name
        file.seek(0)
        start = (stored.gzip_reader(file) if deflated else file).read(540)
    second = nibabel.Nifti2Header.may_contain_header(start)
    if not second and not nibabel.Nifti1Header.may_contain_header(start):
        raise FileError(path, "has no NIfTI header. Export it again.")
    header = nibabel.Nifti2Header(start) if second else nibabel.Nifti1Header(start[:348])
    sizes: list[int] = [*header.get_data_shape(), 1, 1, 1]
    x, y, z, t, *components = sizes
    if max(components, default=1) > 1 or header.get_data_dtype().kind not in "iuf":
        raise FileError(path, "holds colours or vectors. Export one grey value for each voxel.")
    skip = max(header.get_data_offset(), header.single_vox_offset)
    slabs = stored.stored_slabs(
        path, (t, z, y, x), header.get_data_dtype(), start=0, deflated=deflated, skip=skip
    )
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        rescaled = partial(_read_rescaled, slabs, slope, intercept)
        slabs = replace(slabs, dtype=np.result_type(slabs.dtype, np.float32), read=rescaled)
    if header["sform_code"] or header["qform_code"]:
        affine, notes = _RAS_TO_LPS @ header.get_best_affine(), []
    else:
        affine = np.diag([*np.where(header["pixdim"][1:4], header["pixdim"][1:4], 1), 1.0])
        notes = ["The file states no orientation, so its axes are taken as left, back and up."]
    affine[:3] *= _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    closed = header["descrip"] != _NO_CYCLE
    return VolumeSequence(slabs, affine, notes=notes, ordering="cycle" if closed else "sequence")


def legend(path: Path) -> Legend | None:
    """TotalSegmentator and Connectome Workbench keep a table of labels in an extension."""
    header: Any = nibabel.load(path).header
    for extension in header.extensions:
        if table := re.search(rb"<LabelTable>.*</LabelTable>", extension.content, re.DOTALL):
            return {
                int(label.attrib["Key"]): Label(
                    label.text or "", hex_colour(label.attrib[part] for part in _PRIMARIES)
                )
                for label in ElementTree.fromstring(table[0])
            }
    return {} if header.get_intent()[0] == "label" else None


def write(volumes: VolumeSequence, path: Path, progress: Progress, legend: Legend | None) -> None:
    # The sform can hold shear, but ITK, and with it Slicer, would then misplace the slices.
    volumes = without_shear(volumes)
    shape = volumes.voxels.shape[::-1]
    header = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape if volumes.n_phases > 1 else shape[:3])
    header.set_data_dtype(stored.storable_type(volumes.voxels.dtype))
    header.set_sform(_RAS_TO_LPS @ volumes.affine, "scanner")
    header.set_qform(_RAS_TO_LPS @ volumes.affine, "scanner")
    header.set_xyzt_units("mm" if volumes.units == "mm" else None)
    if volumes.ordering == "sequence":
        header["descrip"] = _NO_CYCLE
    if legend is not None:
        header.set_intent("label")
        header.extensions.append(nibabel.nifti1.Nifti1Extension("caret", _label_table(legend)))
    pack = stored.gzip_writer if path.suffix.lower() == ".gz" else nullcontext
    with path.open("wb") as file, pack(file) as stream:
        header.write_to(stream)
        stored.write_phases(stream, volumes.voxels, progress)


def _label_table(legend: Legend) -> bytes:
    root = ElementTree.Element("CaretExtension")
    table = ElementTree.SubElement(
        ElementTree.SubElement(root, "VolumeInformation", Index="0"), "LabelTable"
    )
    for value, label in legend.items():
        shares = dict(zip(_PRIMARIES, colour_shares(label.colour), strict=True))
        ElementTree.SubElement(table, "Label", shares, Key=str(value), Alpha="1").text = label.name
    return ElementTree.tostring(root)


def _read_rescaled(
    slabs: Slabs, slope: float, intercept: float, phase: int, slices: range
) -> np.ndarray:
    return slabs.read(phase, slices) * slope + intercept
