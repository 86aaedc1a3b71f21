"""Decode slices on demand, and rescale each by its own slope and intercept."""

import math
import struct
from functools import partial
from itertools import pairwise
from typing import BinaryIO

import numpy as np
from pydicom import dcmread, uid
from pydicom.encaps import get_frame

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size

_SHORT = np.iinfo(np.int16)
_AIR, _DENSEST_TISSUE, _SATURATED = -1024, 1500, 3071
"""Hounsfield units. On the usual scale of 12 bits, metal saturates."""
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


def image_slabs(images: np.ndarray) -> Slabs:
    """The voxels of a (phase, z) array of images."""
    first = images[0, 0]
    shape = (len(images), images.shape[1], *_size(first))
    dtype = _voxel_type(images.ravel().tolist())
    check_size(first.file.path, shape, dtype)
    for image in {image.syntax: image for image in images.flat}.values():
        stored_values(image)  # an encoding that cannot be read is named now
    return Slabs(shape, dtype, partial(_read, images, shape[2:], dtype))


def _voxel_type(images: list[Image]) -> np.dtype:
    """Hounsfield units are whole and small, and take half the memory of floats."""
    keywords = (
        "RescaleSlope",
        "RescaleIntercept",
        "BitsAllocated",
        "BitsStored",
        "PixelRepresentation",
    )
    kinds = {tuple(map(image.fields.get, keywords)): image for image in images}.values()
    return np.result_type(*map(_rescaled_type, kinds))


def _rescaled_type(image: Image) -> np.dtype:
    slope, intercept = _rescale(image)
    stored = _stored_type(image)
    whole = slope == 1 and intercept.is_integer() and abs(intercept) < _SHORT.max
    if whole and stored.itemsize <= 2 and image.fields.get("Modality") == "CT":
        return np.dtype(np.int16)
    return stored if (slope, intercept) == (1, 0) else np.result_type(stored, np.float32)


def _stored_type(image: Image) -> np.dtype:
    if (bits := image.number("BitsAllocated")) not in (8, 16, 32):
        raise FileError(image.file.path, f"has {bits:g} bits a pixel. Export it with 8, 16 or 32.")
    return np.dtype(f"{'int' if image.number('PixelRepresentation') else 'uint'}{bits:g}")


def _size(image: Image) -> tuple[int, int]:
    return int(image.number("Rows")), int(image.number("Columns"))


def _rescale(image: Image) -> tuple[float, float]:
    return image.number("RescaleSlope") or 1.0, image.number("RescaleIntercept")


def _read(
    images: np.ndarray, size: tuple[int, int], dtype: np.dtype, phase: int, slices: range
) -> np.ndarray:
    voxels = np.empty((len(slices), *size), dtype)
    for plane, z in zip(voxels, slices, strict=True):
        stored = stored_values(images[phase, z])
        slope, intercept = _rescale(images[phase, z])
        padding = _bright_padding(images[phase, z], stored)
        if dtype != np.int16:
            plane[:] = stored if (slope, intercept) == (1, 0) else stored * slope + intercept
        elif _SHORT.min <= stored.min() + intercept and stored.max() + intercept <= _SHORT.max:
            np.add(stored, int(intercept), out=plane, dtype=np.int16, casting="unsafe")
        else:  # padding, far outside any tissue or metal, must not wrap around
            plane[:] = (stored + intercept).clip(_SHORT.min, _SHORT.max)
        if padding is not None:
            plane[padding] = _background(images[phase, z])
    return voxels


def _background(image: Image) -> float:
    return _AIR if image.fields.get("Modality") == "CT" else _rescale(image)[1]


def _bright_padding(image: Image, stored: np.ndarray) -> np.ndarray | None:
    """Where pixels are no image but would pass for tissue or metal (PS3.3 C.7.5.1.1.2)."""
    keywords = [
        key for key in ("PixelPaddingValue", "PixelPaddingRangeLimit") if key in image.fields
    ]
    if not keywords:
        return None
    # Writers mix up signed and unsigned here, so only the bits count.
    limits = _used_bits(np.array([*map(image.number, keywords)], int).astype(stored.dtype), image)
    slope, intercept = _rescale(image)
    brightest = (limits * slope + intercept).max()
    if brightest <= _background(image):
        return None
    padding = (stored >= limits.min()) & (stored <= limits.max())
    if brightest <= _DENSEST_TISSUE or brightest == _SATURATED:
        # The image holds this value too, whatever the standard says: padding reaches the edge.
        from_edge = np.logical_and.accumulate
        padding = from_edge(padding, axis=1) | from_edge(padding[:, ::-1], axis=1)[:, ::-1]
    return padding


def _used_bits(values: np.ndarray, image: Image) -> np.ndarray:
    unused = 8 * values.itemsize - int(image.number("BitsStored", 8 * values.itemsize))
    return values << unused >> unused if unused > 0 else values


def stored_values(image: Image) -> np.ndarray:
    """The stored values, without the bits that the image does not use."""
    syntax = image.syntax
    name = syntax.name if syntax.name != syntax else "a private encoding"
    with image.file.open() as file:
        try:
            dtype, shape = _stored_type(image), _size(image)
            read = _read_plain if syntax in uid.UncompressedTransferSyntaxes else _read_compressed
            values = read(file, image, dtype, math.prod(shape) * dtype.itemsize)
            return _used_bits(values.reshape(shape).astype(dtype, copy=False), image)
        except Exception as error:  # each codec has its own ways to fail
            problem = f"has pixels ({name}) that cannot be decoded. Export it again, uncompressed."
            raise FileError(image.file.path, problem) from error


def _read_plain(file: BinaryIO, image: Image, dtype: np.dtype, length: int) -> np.ndarray:
    if image.syntax == uid.DeflatedExplicitVRLittleEndian:
        data = dcmread(file).PixelData[image.frame * length :][:length]
    else:
        file.seek(image.pixels_at + image.frame * length)
        data = file.read(length)
    return np.frombuffer(data, dtype.newbyteorder("<" if image.syntax.is_little_endian else ">"))


def _read_compressed(file: BinaryIO, image: Image, dtype: np.dtype, length: int) -> np.ndarray:
    """With imagecodecs, which frees the GIL. GDCM would abort the process on a damaged stream."""
    import imagecodecs

    file.seek(image.pixels_at)
    data = get_frame(file, image.frame, number_of_frames=int(image.number("NumberOfFrames")) or 1)
    if image.syntax == uid.RLELossless:  # its dicomrle_decode trusts the offsets, and can crash
        count, *starts = struct.unpack_from("<16I", data)
        parts = (data[start:stop] for start, stop in pairwise([*starts[:count], len(data)]))
        planes = [np.frombuffer(imagecodecs.packbits_decode(part), np.uint8) for part in parts]
        high_byte_first = np.stack([plane[: length // count] for plane in planes], axis=-1)
        return high_byte_first.view(dtype.newbyteorder(">"))
    decode = getattr(imagecodecs, _CODECS[image.syntax])
    return decode(data, out=bytearray(length))  # a stream that claims to be larger is refused
