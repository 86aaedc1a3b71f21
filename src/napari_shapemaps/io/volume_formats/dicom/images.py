"""One `Image` for each slice, whether it has a file to itself or is a frame of an enhanced one."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from pydicom import uid

from napari_shapemaps.io.volume_formats.dicom.headers import Fields, Header, HeaderReader
from napari_shapemaps.io.volume_formats.streams import StampedFile
from napari_shapemaps.numerals import parse_number
from napari_shapemaps.progress import Progress

_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"


@dataclass(frozen=True, eq=False, slots=True)
class Image:
    file: StampedFile
    syntax: uid.UID
    pixels_at: int
    frame: int
    fields: Fields
    position: tuple[float, ...]

    def number(self, keyword: str, default: float = 0.0) -> float:
        return (*numbers(self.fields.get(keyword, "")), default)[0]


@dataclass
class Inventory:
    """What a heap of files holds."""

    images: list[Image] = field(default_factory=list)
    damaged: dict[Path, Fields] = field(default_factory=dict)
    """Files that are cut short or unreadable, with what could be read of them."""
    set_aside: Counter[str] = field(default_factory=Counter)
    """How many files of each useless kind."""


@lru_cache(4096)
def numbers(text: str) -> tuple[float, ...]:
    """The numbers in a field; none if it holds anything else."""
    try:
        values = tuple(map(parse_number, text.split("\\")))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def read_images(paths: Sequence[Path], progress: Progress) -> Inventory:
    inventory, reader = Inventory(), HeaderReader()
    for done, path in enumerate(paths):
        if done % 50 == 0:
            progress(done / len(paths), "Reading DICOM headers")
        try:
            with path.open("rb", buffering=2**15) as file:
                if (header := reader.read(file)) is None:
                    continue
                status = os.fstat(file.fileno())
                whole = _is_whole(header, file, status.st_size)
        except Exception:  # pydicom has many ways to fail on a broken header
            inventory.damaged[path] = {}
            continue
        if not whole:
            inventory.damaged[path] = header.fields
        elif images := _slices(header, StampedFile(path, status.st_size, status.st_mtime_ns)):
            inventory.images += images
        else:
            inventory.set_aside["localisers, reports or screenshots"] += 1
    return inventory


def forget_scrambled_uids(images: list[Image]) -> None:
    """Crude anonymisers give every file new UIDs, which then group nothing.

    Fewer than ten files with a series each may be just that.
    """
    for keyword in "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "PatientID":
        if len({image.fields.get(keyword) for image in images}) == len(images) >= 10:
            for image in images:
                image.fields.pop(keyword, None)


def _is_whole(header: Header, file: BinaryIO, size: int) -> bool:
    fields = header.fields
    if header.pixels_at is None:
        kind = uid.UID(fields.get("MediaStorageSOPClassUID", ""), validation_mode=0).name
        return bool(kind) and "Image Storage" not in kind
    if header.syntax == uid.DeflatedExplicitVRLittleEndian:
        return True  # or else its header could not have been unpacked
    if header.syntax in uid.UncompressedTransferSyntaxes:
        counts = ("Rows", "Columns", "NumberOfFrames", "BitsAllocated")
        return size >= header.pixels_at + math.prod(int(fields.get(k, 1)) for k in counts) // 8
    file.seek(max(header.pixels_at, size - 2**13))
    return _END_OF_FRAGMENTS in file.read()


def _slices(header: Header, file: StampedFile) -> list[Image]:
    """The frames that are grey slices with a place in the patient."""
    frames = [header.fields | frame for frame in header.frames] or [header.fields]
    if header.pixels_at is None or (len(frames),) != numbers(frames[0].get("NumberOfFrames", "1")):
        return []
    return [
        Image(file, header.syntax, header.pixels_at, frame, fields, position)
        for frame, fields in enumerate(frames)
        if len(position := numbers(fields.get("ImagePositionPatient", ""))) == 3
        and len(numbers(fields.get("ImageOrientationPatient", ""))) == 6
        and len(numbers(fields.get("PixelSpacing", ""))) == 2
        and fields.keys() >= {"Rows", "Columns", "BitsAllocated"}
        and fields.get("Modality") not in ("SEG", "RTDOSE")
        and fields.get("SamplesPerPixel", "1") == "1"
        and fields.get("PhotometricInterpretation") != "PALETTE COLOR"
        and "LOCALIZER" not in fields.get("FrameType", fields.get("ImageType", "")).upper()
    ]
