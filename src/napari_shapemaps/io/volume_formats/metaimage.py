"""MetaImage: .mha with its voxels, or .mhd beside them. Axes are x, y, z, t in LPS."""

import math
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size
from napari_shapemaps.volumes import VolumeSequence

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


def read(path: Path) -> VolumeSequence:
    header, start = _read_header(path)
    if int(header.get("ElementNumberOfChannels", 1)) > 1:
        raise FileError(path, "holds colours or vectors. Export one grey value for each voxel.")
    sizes = [int(size) for size in header["DimSize"].split()]
    if not 2 <= len(sizes) <= 4:
        raise FileError(path, f"has {len(sizes)} axes. Export two or three, and one for phases.")
    frames = len(sizes) == 3 and (".igs." in path.name.lower() or "list" in header.get("Kinds", ""))
    x, y, z, t = (*sizes[:2], 1, sizes[2]) if frames else (*sizes, 1, 1)[:4]
    return VolumeSequence(
        _slabs(path, header, start, (t, z, y, x)),
        _affine(header, len(sizes), spatial=2 if frames else min(3, len(sizes))),
        modality={"MET_MOD_CT": "CT", "MET_MOD_MR": "MR"}.get(header.get("Modality", ""), ""),
    )


def _read_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, and where they end. SimpleITK does not tell that, so it cannot read lazily."""
    header = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in header:
            line = file.readline(2**16).decode("utf-8-sig", "replace")
            if not line or "\0" in line:
                raise FileError(path, "has no complete MetaImage header. Export it again.")
            name, _, value = map(str.strip, line.partition("="))
            header[_SYNONYMS.get(name, name)] = value
        return header, file.tell()


def _slabs(
    path: Path, header: dict[str, str], start: int, shape: tuple[int, int, int, int]
) -> Slabs:
    def is_set(name: str, default: str = "False") -> bool:
        return header.get(name, default)[:1] in ("T", "t", "1")

    order = ">" if is_set("BinaryDataByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[header["ElementType"]])
    name = header["ElementDataFile"]
    if name.startswith("LIST") or "%" in name or not is_set("BinaryData", "True"):
        import SimpleITK  # a file for each slice, or voxels as text

        check_size(path, (1, shape[0] * shape[1], *shape[2:]), dtype)
        voxels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path, imageIO="MetaImageIO"))
        return stored.loaded_slabs(voxels.reshape(shape))
    if name.upper() != "LOCAL":
        path, start = path.parent / name, 0
    start = int(header.get("HeaderSize", 0)) or start
    if start < 0:  # the voxels are the file's last bytes
        start = max(0, path.stat().st_size - math.prod(shape) * dtype.itemsize)
    return stored.stored_slabs(
        path,
        shape,
        dtype,
        start=start,
        deflated=is_set("CompressedData"),
        stream_size=int(header.get("CompressedDataSize", -1)),
    )


def _affine(header: dict[str, str], dimension: int, spatial: int) -> np.ndarray:
    def numbers(name: str, default: np.ndarray) -> np.ndarray:
        return (
            np.array(header[name].split(), float).reshape(default.shape)
            if name in header
            else default
        )

    spacing = numbers("ElementSpacing", numbers("ElementSize", np.ones(dimension)))
    steps = numbers("TransformMatrix", np.eye(dimension)).T * spacing
    affine = np.eye(4)
    affine[:spatial, :spatial] = steps[:spatial, :spatial]
    affine[:spatial, 3] = numbers("Offset", np.zeros(dimension))[:spatial]
    return affine
