"""MetaImage: .mha with its voxels, or .mhd beside them. Axes are x, y, z, t in LPS."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size
from napari_shapemaps.io.volume_formats.streams import Raw, StampedFile
from napari_shapemaps.volumes import VolumeSequence

_HEADER = re.compile(rb".*?^ElementDataFile *= *([^\n]*?)\s*?\n", re.DOTALL | re.MULTILINE)
_ORIENTATION = re.compile(rb"^\s*(TransformMatrix|Orientation|Rotation) *=", re.MULTILINE)
_VOXEL_SIZE = re.compile(rb"^\s*Element(Spacing|Size) *=", re.MULTILINE)
_LONGEST_HEADER = 2**24
"""Bytes. A recording of ultrasound has several lines for each frame."""
_NO_HEADER = "has no complete MetaImage header. Export it again."


def read(path: Path) -> VolumeSequence:
    reader = _reader(path)
    if reader.GetNumberOfComponents() > 1:
        raise FileError(path, "holds colours or vectors. Export one grey value for each voxel.")
    sizes, dimension = reader.GetSize(), reader.GetDimension()
    if dimension > 4:
        raise FileError(path, f"has {dimension} axes. Export two or three, and one for phases.")
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    frames = dimension == 3 and (".igs." in path.name.lower() or "list" in fields.get("Kinds", ""))
    x, y, z, t = (*sizes[:2], 1, sizes[2]) if frames else (*sizes, 1, 1)[:4]
    affine, spatial = np.eye(4), 2 if frames else min(3, dimension)
    steps = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    dtype = SimpleITK.GetArrayFromImage(SimpleITK.Image(1, 1, reader.GetPixelID())).dtype
    header = _header(path)
    return VolumeSequence(
        _slabs(path, header, (t, z, y, x), dtype),
        affine,
        modality={"MET_MOD_CT": "CT", "MET_MOD_MR": "MR"}.get(fields.get("Modality", ""), ""),
        orientation_assumed=not _ORIENTATION.search(header[0]),
        voxel_size_unknown=not _VOXEL_SIZE.search(header[0]),
    )


def _reader(path: Path) -> SimpleITK.ImageFileReader:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:  # its reason is that of some unrelated system call
        raise FileError(path, _NO_HEADER) from error
    return reader


def _header(path: Path) -> re.Match[bytes]:
    """SimpleITK keeps to itself which fields are stated, and how the voxels are stored."""
    with path.open("rb") as file:
        header = _HEADER.match(file.read(_LONGEST_HEADER) + b"\n")
    if header is None:
        raise FileError(path, _NO_HEADER)
    return header


def _slabs(
    path: Path, header: re.Match[bytes], shape: tuple[int, int, int, int], dtype: np.dtype
) -> Slabs:
    name, text = header[1].decode(), header[0].decode(errors="replace")
    if name.startswith("LIST") or "%" in name or re.search(r"BinaryData *= *[Ff0]", text):
        return stored.deferred_slabs(path, shape, dtype, partial(_load, path))
    data, start = (path, header.end()) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if re.search(r"CompressedData *= *[Tt1]", text):
        # SimpleITK unpacks all for one slice, and returns a damaged stream's voxels without a word.
        big_endian = re.search(r"ByteOrderMSB *= *[Tt1]", text)
        size = re.search(r"CompressedDataSize *= *(\d+)", text)
        return stored.stored_slabs(
            data,
            shape,
            dtype.newbyteorder(">" if big_endian else "<"),
            start=start,
            deflated=True,
            stream_size=int(size[1]) if size else None,
        )
    check_size(path, shape, dtype)
    voxels = StampedFile.of(data)
    Raw(voxels, start).check_length(math.prod(shape) * dtype.itemsize, None)
    return Slabs(shape, dtype, partial(_read_slices, path, voxels, shape))


def _load(path: Path) -> np.ndarray:
    return SimpleITK.GetArrayFromImage(_reader(path).Execute())


def _read_slices(
    path: Path, voxels: StampedFile, shape: tuple[int, ...], phase: int, slices: range
) -> np.ndarray:
    _, depth, height, width = shape
    with voxels.open():
        try:
            reader = _reader(path)
            dimension = reader.GetDimension()
            first = slices.start if dimension == 4 else phase * depth + slices.start
            reader.SetExtractIndex([0, 0, first, phase][:dimension])
            reader.SetExtractSize([width, height, len(slices), 1][:dimension])
            return SimpleITK.GetArrayFromImage(reader.Execute()).reshape(-1, height, width)
        except RuntimeError as error:
            raise FileError(path, "cannot be read any more. Open the scan again.") from error
