"""NIfTI-1 and NIfTI-2. Axes are x, y, z, t, and the world is RAS."""

import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.colour_tables import colour_shares, hex_colour
from napari_shapemaps.io.volume_formats.nifti_geometry import RAS_TO_LPS, placed
from napari_shapemaps.io.volume_formats.shear import without_shear
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size
from napari_shapemaps.io.volume_formats.streams import (
    GZIP_MAGIC,
    Deflated,
    Raw,
    StampedFile,
    StreamFile,
)
from napari_shapemaps.label_volume import Label, LabelLegend
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_VECTOR_INTENTS = {*range(1004, 1011), 2003, 2004, *range(2006, 2010)}
"""Matrices, displacements, points and colours; and FSL's warps."""
_NO_CYCLE = b"The phases do not close a cycle"
_NO_ORIENTATION = b"orientation assumed"
_NO_VOXEL_SIZE = b"no voxel size"
_PRIMARIES = ("Red", "Green", "Blue")


def read(path: Path, geometry: str | None = None) -> VolumeSequence:
    stream = _stream(path)
    image = _image(stream)
    header, stored_type = image.header, image.get_data_dtype()
    sizes: list[int] = [*image.shape, 1, 1, 1]
    x, y, z, t, *components = sizes
    vectors = int(header["intent_code"]) in _VECTOR_INTENTS and t > 1
    if vectors or max(components, default=1) > 1 or stored_type.kind not in "iuf":
        raise FileError(path, "holds colours or vectors. Export one grey value for each voxel.")
    check_size(path, (t, z, y, x), stored_type)
    proxy = image.dataobj
    offset = max(proxy.offset, header.single_vox_offset)  # some writers leave it at 0
    layout = (x, y, z, t), stored_type, offset, proxy.slope, proxy.inter
    stream.check_length(offset + x * y * z * t * stored_type.itemsize, None)
    scaled = (proxy.slope, proxy.inter) != (1, 0)
    slabs = Slabs(
        (t, z, y, x),
        np.result_type(stored_type, np.float32) if scaled else stored_type.newbyteorder("="),
        partial(_read_slices, stream, layout),
        streams=[stream] if isinstance(stream, Deflated) else [],
    )
    affine, notes = placed(path, header, geometry)
    remarks = header["descrip"].item().split(b"; ")
    is_placed = bool(header["sform_code"] or header["qform_code"])
    return VolumeSequence(
        slabs,
        affine,
        notes=notes,
        read_options={"geometry": geometry} if geometry else {},
        ordering="sequence" if _NO_CYCLE in remarks else "cycle",
        orientation_assumed=not is_placed or _NO_ORIENTATION in remarks,
        voxel_size_unknown=_NO_VOXEL_SIZE in remarks or not (is_placed or _has_voxel_size(header)),
    )


def legend(path: Path) -> LabelLegend | None:
    """TotalSegmentator and Connectome Workbench keep a table of labels in an extension."""
    header = _image(_stream(path)).header
    for extension in header.extensions:
        if table := re.search(rb"<LabelTable>.*</LabelTable>", extension.content, re.DOTALL):
            return {
                int(label.attrib["Key"]): Label(
                    label.text or "", hex_colour(label.attrib[part] for part in _PRIMARIES)
                )
                for label in ElementTree.fromstring(table[0])
            }
    return {} if header.get_intent()[0] == "label" else None


def write(
    volumes: VolumeSequence, path: Path, progress: Progress, legend: LabelLegend | None
) -> None:
    # The sform can hold shear, but ITK, and with it Slicer, would then misplace the slices.
    volumes = without_shear(volumes)
    shape = volumes.voxels.shape[::-1]
    header = nibabel.Nifti1Header() if max(shape) < 2**15 else nibabel.Nifti2Header()
    header.set_data_shape(shape if volumes.n_phases > 1 else shape[:3])
    header.set_data_dtype(stored.storable_type(volumes.voxels.dtype))
    header.set_sform(RAS_TO_LPS @ volumes.affine, "scanner")
    header.set_qform(RAS_TO_LPS @ volumes.affine, "scanner")
    header.set_xyzt_units("mm" if volumes.units == "mm" else None)
    remarks = {
        _NO_CYCLE: volumes.ordering == "sequence",
        _NO_ORIENTATION: volumes.orientation_assumed,
        _NO_VOXEL_SIZE: volumes.voxel_size_unknown,
    }
    header["descrip"] = b"; ".join(remark for remark, holds in remarks.items() if holds)
    if legend is not None:
        header.set_intent("label")
        header.extensions.append(nibabel.nifti1.Nifti1Extension("caret", _label_table(legend)))
    pack = stored.gzip_writer if path.suffix.lower() == ".gz" else nullcontext
    with path.open("wb") as file, pack(file) as stream:
        header.write_to(stream)
        stored.write_phases(stream, volumes.voxels, progress)


def _has_voxel_size(header: Any) -> bool:
    """Steps of 1 without a unit are what a header holds that nobody filled in."""
    return header.get_xyzt_units()[0] != "unknown" or not set(header["pixdim"][1:4]) <= {0, 1}


def _label_table(legend: LabelLegend) -> bytes:
    root = ElementTree.Element("CaretExtension")
    table = ElementTree.SubElement(
        ElementTree.SubElement(root, "VolumeInformation", Index="0"), "LabelTable"
    )
    for value, label in legend.items():
        shares = dict(zip(_PRIMARIES, colour_shares(label.colour), strict=True))
        ElementTree.SubElement(table, "Label", shares, Key=str(value), Alpha="1").text = label.name
    return ElementTree.tostring(root)


def _stream(path: Path) -> Raw | Deflated:
    with path.open("rb") as file:
        deflated = file.read(2) == GZIP_MAGIC  # browsers unpack downloads and keep the name
    return (Deflated if deflated else Raw)(StampedFile.of(path), 0)


def _image(stream: Raw | Deflated) -> Any:
    start = stream.read(0, nibabel.Nifti1Header.sizeof_hdr)
    if nibabel.Nifti1Header.may_contain_header(start):
        return nibabel.Nifti1Image.from_stream(StreamFile(stream))
    if start[4:7] == b"n+2":
        return nibabel.Nifti2Image.from_stream(StreamFile(stream))
    raise FileError(stream.file.path, "has no NIfTI header. Export it again.")


def _read_slices(stream: Raw | Deflated, layout: tuple, phase: int, slices: range) -> np.ndarray:
    # nibabel's own gzip reader would start again from the top for each step back.
    proxy = ArrayProxy(StreamFile(stream), layout, mmap=False)
    return proxy[:, :, slices.start : slices.stop, phase].T
