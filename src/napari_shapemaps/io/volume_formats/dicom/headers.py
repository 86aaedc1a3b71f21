"""Read the fields we need from thousands of files, quickly.

Parsing a header takes pydicom far longer than reading it from disk. But a scanner writes its
files alike: when the tags and lengths of a file equal those of one parsed before, its values lie
at the same places and can be cut out directly.
"""

import struct
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from napari_shapemaps.io.volume_formats.dicom.magic import starts_like_dicom

Fields = dict[str, str]
"""Values by keyword, as DICOM text: several are separated by backslashes. Empty ones are absent."""

_KEYWORDS = """
    MediaStorageSOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID FrameOfReferenceUID
    StudyDate Modality ImageType FrameType SeriesNumber AcquisitionNumber InstanceNumber
    ConvolutionKernel EchoNumbers EffectiveEchoTime SliceThickness PixelSpacing
    ImagePositionPatient ImageOrientationPatient Rows Columns NumberOfFrames SamplesPerPixel
    BitsAllocated BitsStored PixelRepresentation RescaleSlope RescaleIntercept
    NominalPercentageOfCardiacPhase NominalCardiacTriggerDelayTime ScanOptions SeriesDescription
    ImageComments TriggerTime TemporalPositionIdentifier TemporalPositionIndex
    HeartRate NominalInterval RRIntervalTimeNominal CardiacRRIntervalSpecified
    WindowCenter WindowWidth PixelPaddingValue PixelPaddingRangeLimit PhotometricInterpretation
    AcquisitionTime AcquisitionDateTime FrameAcquisitionDateTime ContentTime ContrastBolusAgent
    ContrastBolusVolume KVP DiffusionBValue PatientID NominalPercentageOfRespiratoryPhase
    MultienergyCTAcquisition MonoenergeticEnergyEquivalent RescaleType
    ContrastBolusAgentAdministered ContrastBolusAgentPhase ConcatenationFrameOffsetNumber
"""
_NAMES = {int(Tag(keyword)): keyword for keyword in _KEYWORDS.split()}
_VRS = {tag: dictionary_VR(keyword) for tag, keyword in _NAMES.items()}
_PRIVATE = {
    0x01F1: ("ELSCINT1", {0x41: "PhilipsPercent"}),
    0x0045: ("GEMS_HELIOS_01", {0x33: "GEPercent"}),
    0x0053: ("GEHC_CT_ADVAPP_001", {0x75: "MonoenergeticEnergyEquivalent"}),
    0x7005: ("TOSHIBA_MEC_CT3", {0x04: "CanonPercent", 0x05: "CanonTime"}),
}
"""By group: the vendor's private creator, and our names for the elements of its block."""
_FIRST_BLOCK, _LAST_BLOCK = 0x10, 0xFF
_SEQUENCE_KEYWORDS = """
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
    PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence FrameContentSequence
    PixelValueTransformationSequence CardiacSynchronizationSequence CTReconstructionSequence
    CTImageFrameTypeSequence MRImageFrameTypeSequence MREchoSequence FrameVOILUTSequence
    RespiratorySynchronizationSequence MRDiffusionSequence CTXRayDetailsSequence
    MultienergyCTCharacteristicsSequence ContrastBolusUsageSequence
"""
_SEQUENCES = {int(Tag(keyword)): rank for rank, keyword in enumerate(_SEQUENCE_KEYWORDS.split())}
"""Those whose first item describes the image. A later one overrules an earlier."""
_BINARY = {"US": "H", "US or SS": "H", "SS": "h", "UL": "I", "SL": "i", "FL": "f", "FD": "d"}
_PIXEL_DATA = 0x7FE00010
_ELEMENT_HEAD = 12
"""Bytes of a tag, its type and its length."""
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\x00"
_USUAL_HEAD, _LONGEST_HEAD = 2**13, 2**15
"""Bytes that are read first of a file. A longer header is always parsed by pydicom."""
_MOST_PATTERNS = 32
"""For one length of header. Numbers vary in their digits, so even one series needs several."""


@dataclass(frozen=True)
class Header:
    fields: Fields
    syntax: uid.UID
    pixels_at: int | None
    """Where the pixel data begins, if there is any."""
    pixel_bytes: int
    """Their declared length, which compressed data leave undefined."""
    frames: tuple[Fields, ...] = ()
    """What each frame of an enhanced object adds to `fields`."""


class HeaderReader:
    """Reads headers, and remembers where their values lay."""

    def __init__(self) -> None:
        self._patterns: dict[int, deque[_HeaderPattern]] = defaultdict(
            lambda: deque(maxlen=_MOST_PATTERNS)
        )

    def read(self, file: BinaryIO) -> Header | None:
        """The header, or None if this is not DICOM."""
        head = file.read(_USUAL_HEAD)
        if not starts_like_dicom(head):
            return None
        if not 0 < head.find(_PIXEL_DATA_TAG) < _USUAL_HEAD - _ELEMENT_HEAD:
            head += file.read(_LONGEST_HEAD - _USUAL_HEAD)
        alike = self._patterns[head.find(_PIXEL_DATA_TAG)]  # by where the pixels begin
        octets = np.frombuffer(head, np.uint8)
        for pattern in alike:
            if pattern.fits(octets):
                return pattern.header(head)
        file.seek(0)
        dataset, pixels_at, pixel_bytes = _parse(file)
        fields = _fields(dataset.file_meta) | _fields(dataset)
        syntax = dataset.file_meta.get("TransferSyntaxUID") or (
            uid.ImplicitVRLittleEndian
            if dataset.original_encoding[0]
            else uid.ExplicitVRLittleEndian
        )
        header = Header(fields, syntax, pixels_at, pixel_bytes, _frames(dataset))
        in_place = syntax != uid.DeflatedExplicitVRLittleEndian and not header.frames
        if in_place and pixels_at and pixels_at <= len(head):
            alike.appendleft(_HeaderPattern(dataset, header, head[:pixels_at]))
        return header


class _HeaderPattern:
    """The bytes of a header that are no values, and the places of the values that we need."""

    def __init__(self, dataset: Dataset, header: Header, head: bytes) -> None:
        self._mask = np.full(len(head), 0xFF, np.uint8)
        for element in (*_raw_elements(dataset.file_meta), *_raw_elements(dataset, nested=True)):
            if not _is_creator(int(element.tag)):  # it says what the other values mean
                self._mask[element.value_tell : element.value_tell + element.length] = 0
        self._header, self._skeleton = (
            header,
            (np.frombuffer(head, np.uint8) & self._mask).tobytes(),
        )
        named = [*_named_elements(dataset.file_meta), *_named_elements(dataset)]
        named.sort(key=lambda pair: pair[1].value_tell)
        layout, reached = "", 0
        for _, each in named:
            layout += f"{each.value_tell - reached}x{each.length}s"
            reached = each.value_tell + each.length
        self._values = struct.Struct(layout)
        self._names, self._codes = [name for name, _ in named], [_code(each) for _, each in named]
        self._constants = {
            key: text for key, text in header.fields.items() if key not in self._names
        }

    def fits(self, head: np.ndarray) -> bool:
        length = len(self._mask)
        return len(head) >= length and (head[:length] & self._mask).tobytes() == self._skeleton

    def header(self, head: bytes) -> Header:
        texts = map(_text, self._values.unpack_from(head), self._codes)
        fields = dict(filter(itemgetter(1), zip(self._names, texts, strict=True)))
        like = self._header
        fields |= self._constants
        return Header(fields, like.syntax, like.pixels_at, like.pixel_bytes)


def _parse(file: BinaryIO) -> tuple[Any, int | None, int]:
    pixels_at, pixel_bytes = None, 0

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        nonlocal pixels_at, pixel_bytes
        if int(tag) == _PIXEL_DATA:
            pixels_at, pixel_bytes = file.tell(), length
        return pixels_at is not None

    return read_partial(file, at_pixels, force=True), pixels_at, pixel_bytes


def _raw_elements(dataset: Dataset, nested: bool = False) -> Iterator[RawDataElement]:
    """The elements that pydicom has only located. It opens sequences of undefined length."""
    for element in dataset.values():
        if isinstance(element, RawDataElement):
            if 0 < element.length < _UNDEFINED_LENGTH:
                yield element
        elif nested and element.VR == "SQ" and int(element.tag) not in _SEQUENCES:
            for item in element.value:
                yield from _raw_elements(item, nested)


def _is_creator(tag: int) -> bool:
    return tag >> 16 in _PRIVATE and _FIRST_BLOCK <= tag & 0xFFFF <= _LAST_BLOCK


def _named_elements(dataset: Dataset) -> list[tuple[str, RawDataElement]]:
    """The elements that we need. A private one lies in whichever block its creator has reserved
    (PS3.5 7.8.1), or in the first if an anonymiser has removed that block's creator."""
    elements = {int(element.tag): element for element in _raw_elements(dataset)}
    names = _NAMES
    for group in _PRIVATE.keys() & {tag >> 16 for tag in elements}:
        creator, private = _PRIVATE[group]
        owners = {_FIRST_BLOCK: ""} | {
            tag & 0xFF: _text(element.value, "").upper()
            for tag, element in elements.items()
            if tag >> 16 == group and _is_creator(tag)
        }
        blocks = [block for block, owner in owners.items() if owner == creator]
        for block in blocks or [block for block, owner in owners.items() if not owner]:
            names = names | {group << 16 | block << 8 | at: name for at, name in private.items()}
    return [(names[tag], element) for tag, element in elements.items() if tag in names]


def _fields(dataset: Dataset) -> Fields:
    own = {
        name: text
        for name, element in _named_elements(dataset)
        if (text := _text(element.value, _code(element)))
    }
    nested: Fields = {}
    for tag in sorted(_SEQUENCES.keys() & map(int, dataset.keys()), key=_SEQUENCES.__getitem__):
        for item in dataset[tag].value[:1]:
            nested |= _fields(item)
    return nested | own


def _frames(dataset: Dataset) -> tuple[Fields, ...]:
    shared = _fields((dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0])
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or ([Dataset()] if shared else ())
    return tuple(shared | _fields(frame) for frame in frames)


def _code(element: RawDataElement) -> str:
    """The `struct` format of a binary value; empty for text."""
    vr = element.VR if element.VR not in (None, "UN") else _VRS.get(element.tag)
    return "><"[element.is_little_endian] + _BINARY[vr] if vr in _BINARY else ""


@lru_cache(4096)
def _text(value: bytes, code: str) -> str:
    if code:
        return f"{struct.unpack_from(code, value)[0]:.7g}"
    return value.decode("latin-1").strip(" \0")
