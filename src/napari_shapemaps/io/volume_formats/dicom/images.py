"""One `Image` for each slice, whether it has a file to itself or is a frame of an enhanced one."""

import math
import os
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydicom import uid

from napari_shapemaps.io.volume_formats.dicom.headers import Fields, Header, HeaderReader
from napari_shapemaps.io.volume_formats.streams import StampedFile
from napari_shapemaps.numerals import parse_number
from napari_shapemaps.progress import Progress

SEGMENTATIONS = "segmentations or contours"
_PICTURES = "localisers, reports or screenshots"
_CUT_SHORT = "is cut short or damaged. Copy it again, or move it out of the folder."
_MISCOUNTED = "declares another number of frames than it holds. Export it again, or remove it."
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_LOCALISER = re.compile("LOCALI[SZ]ER|SCOUT|TOPOGRAM|SURVIEW|SCREEN ?SAVE", re.IGNORECASE)


@dataclass(frozen=True, eq=False, slots=True)
class Image:
    file: StampedFile
    syntax: uid.UID
    pixels_at: int
    frame: int
    fields: Fields
    position: tuple[float, ...]

    def number(self, keyword: str, default: float = 0.0) -> float:
        values = numbers(self.fields.get(keyword, ""))
        return values[0] if values else default


class Damage(NamedTuple):
    problem: str
    fields: Fields
    """What could be read."""


@dataclass
class Inventory:
    """What a heap of files holds."""

    images: list[Image] = field(default_factory=list)
    damaged: dict[Path, Damage] = field(default_factory=dict)
    set_aside: dict[Path, str] = field(default_factory=dict)
    """Files that hold no slices of a scan, with their kind."""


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
            with path.open("rb", buffering=2**13) as file:
                if (header := reader.read(file)) is None:
                    continue
                status = os.fstat(file.fileno())
                room = _room_for_frames(header, file, status.st_size)
        except Exception:  # pydicom has many ways to fail on a broken header
            inventory.damaged[path] = Damage(_CUT_SHORT, {})
            continue
        images = _slices(header, StampedFile(path, status.st_size, status.st_mtime_ns))
        if room is None:
            inventory.damaged[path] = Damage(_CUT_SHORT, header.fields)
        elif not images:
            is_labels = header.fields.get("Modality") in ("SEG", "RTSTRUCT")
            inventory.set_aside[path] = SEGMENTATIONS if is_labels else _PICTURES
        elif not _counts_agree(header, room):
            inventory.damaged[path] = Damage(_MISCOUNTED, header.fields)
        else:
            inventory.images += images
    return inventory


def forget_scrambled_uids(images: list[Image]) -> None:
    """Crude anonymisers give every file new UIDs, which then group nothing.

    Fewer than ten files with a series each may be just that.
    """
    for keyword in "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "PatientID":
        if len({image.fields.get(keyword) for image in images}) == len(images) >= 10:
            for image in images:
                image.fields.pop(keyword, None)


def _room_for_frames(header: Header, file: BinaryIO, size: int) -> range | None:
    """The numbers of frames that the pixel data could hold, or None if the file is cut short.

    Private fields, signatures and padding may follow the pixels (PS3.10 7.2).
    """
    fields = header.fields
    if header.pixels_at is None:
        kind = uid.UID(fields.get("MediaStorageSOPClassUID", ""), validation_mode=0).name
        return range(0) if kind and "Image Storage" not in kind else None
    if header.syntax in uid.UncompressedTransferSyntaxes:
        is_deflated = header.syntax == uid.DeflatedExplicitVRLittleEndian  # and was unpacked
        if not is_deflated and size < header.pixels_at + header.pixel_bytes:
            return None
        bits = math.prod(int(fields.get(key, 1)) for key in ("Rows", "Columns", "BitsAllocated"))
        held = 8 * header.pixel_bytes // max(bits, 1)
        return range(held, held + 1)
    file.seek(header.pixels_at)
    items = 0
    while len(start := file.read(8)) == 8 and start.startswith(_ITEM):
        file.seek(struct.unpack("<4xI", start)[0], os.SEEK_CUR)
        items += 1
    # The first item is a table of offsets, and a frame may have several of the others.
    return range(1, items) if start.startswith(_END_OF_ITEMS) else None


def _counts_agree(header: Header, room: range) -> bool:
    """Writers leave the number of frames out, or at 0, where they think it obvious."""
    described = len(header.frames) or 1
    declared = sum(numbers(header.fields.get("NumberOfFrames", "")))
    return declared in (0, described) and described in room


def _slices(header: Header, file: StampedFile) -> list[Image]:
    """The frames that are grey slices with a place in the patient."""
    if header.pixels_at is None:
        return []
    count = {"NumberOfFrames": str(len(header.frames))}
    frames = [header.fields | frame | count for frame in header.frames] or [header.fields]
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
        and not _is_localiser(fields.get("FrameType", fields.get("ImageType", "")))
    ]


@lru_cache(256)
def _is_localiser(image_type: str) -> bool:
    return _LOCALISER.search(image_type) is not None
