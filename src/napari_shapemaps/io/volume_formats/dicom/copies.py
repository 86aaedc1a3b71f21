"""Images that are there twice, as after a repeated export."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from pydicom import uid

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.dicom.acquisitions import ACQUIRED
from napari_shapemaps.io.volume_formats.dicom.clues import CLUES
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.dicom.pixels import stored_values

_PHASE_FIELDS = {*(clue.keyword for clue in CLUES), *ACQUIRED, "AcquisitionNumber", "EchoNumbers"}
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000)


def without_copies(images: Sequence[Image]) -> list[Image]:
    """One of each image: the copy that lost least on its way.

    Copies agree in series, number, place and phase, and in their instance UID or their pixels.
    """
    uids_differ = len({image.fields.get("SOPInstanceUID") for image in images}) > 1
    fingerprint = cache(fingerprint_of)

    def is_copy(one: Image, other: Image) -> bool:
        ours, theirs = one.fields, other.fields
        if any(ours[key] != theirs[key] for key in _PHASE_FIELDS if key in ours and key in theirs):
            return False
        same_uid = uids_differ and ours.get("SOPInstanceUID", 0) == theirs.get("SOPInstanceUID")
        return same_uid or fingerprint(one) == fingerprint(other)

    alike: dict[Hashable, list[Image]] = defaultdict(list)
    for image in sorted(images, key=lambda each: (each.syntax in _LOSSY, -len(each.fields))):
        series, number = image.fields.get("SeriesInstanceUID"), image.number("InstanceNumber")
        originals = alike[series, number, image.frame, image.position]
        if not any(is_copy(image, original) for original in originals):
            originals.append(image)
    kept = {image for originals in alike.values() for image in originals}
    return [image for image in images if image in kept]


def fingerprint_of(image: Image) -> Hashable:
    try:
        return hash(stored_values(image).tobytes())
    except FileError:  # it matters only if its scan is chosen
        return image
