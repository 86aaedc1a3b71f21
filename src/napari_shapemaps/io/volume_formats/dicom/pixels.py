"""Decode slices on demand, and rescale each by its own slope and intercept."""

from functools import partial

import numpy as np
from pydicom import dcmread, uid
from pydicom.pixels import get_decoder

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size

_SHORT = np.iinfo(np.int16)


def image_slabs(images: np.ndarray) -> Slabs:
    """The voxels of a (phase, z) array of images."""
    first = images[0, 0]
    shape = (len(images), images.shape[1], int(first.number("Rows")), int(first.number("Columns")))
    dtype = _voxel_type(images.ravel().tolist())
    check_size(first.file.path, shape, dtype)
    for image in {image.syntax: image for image in images.flat}.values():
        _decode(image)  # an encoding that cannot be read is named now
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
    kind = "i" if image.number("PixelRepresentation") else "u"
    stored = np.min_scalar_type(2 ** min(64, int(image.number("BitsAllocated"))) - 1)
    stored = np.dtype(f"{kind}{stored.itemsize}")
    whole = slope == 1 and intercept.is_integer() and abs(intercept) < _SHORT.max
    if whole and stored.itemsize <= 2 and image.fields.get("Modality") == "CT":
        return np.dtype(np.int16)
    return stored if (slope, intercept) == (1, 0) else np.result_type(stored, np.float32)


def _rescale(image: Image) -> tuple[float, float]:
    return image.number("RescaleSlope") or 1.0, image.number("RescaleIntercept")


def _read(
    images: np.ndarray, size: tuple[int, int], dtype: np.dtype, phase: int, slices: range
) -> np.ndarray:
    voxels = np.empty((len(slices), *size), dtype)
    for plane, z in zip(voxels, slices, strict=True):
        stored = _decode(images[phase, z])
        slope, intercept = _rescale(images[phase, z])
        if dtype != np.int16:
            plane[:] = stored if (slope, intercept) == (1, 0) else stored * slope + intercept
        elif _SHORT.min <= stored.min() + intercept and stored.max() + intercept <= _SHORT.max:
            np.add(stored, int(intercept), out=plane, dtype=np.int16, casting="unsafe")
        else:  # padding, far outside any tissue or metal, must not wrap around
            plane[:] = (stored + intercept).clip(_SHORT.min, _SHORT.max)
    return voxels


def _decode(image: Image) -> np.ndarray:
    with image.file.open() as file:
        try:
            decoder = get_decoder(image.syntax)
            if image.syntax == uid.DeflatedExplicitVRLittleEndian:
                return decoder.as_array(dcmread(file), index=image.frame)[0]
            file.seek(image.pixels_at)
            return decoder.as_array(file, index=image.frame, **_description(image))[0]
        except Exception as error:  # each codec has its own ways to fail
            name = image.syntax.name if image.syntax.name != image.syntax else "a private encoding"
            problem = f"has pixels ({name}) that cannot be decoded. Export the scan uncompressed."
            raise FileError(image.file.path, problem) from error


def _description(image: Image) -> dict:
    bits = image.number("BitsAllocated")
    return {
        "rows": int(image.number("Rows")),
        "columns": int(image.number("Columns")),
        "number_of_frames": int(image.number("NumberOfFrames", 1)),
        "bits_allocated": int(bits),
        "bits_stored": int(image.number("BitsStored", bits)),
        "pixel_representation": int(image.number("PixelRepresentation")),
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "pixel_keyword": "PixelData",
        "pixel_vr": "OW" if bits > 8 else "OB",
    }
