"""What the free text of a series gives away. None of it is ever passed on."""

import re
from functools import lru_cache

from napari_shapemaps.io.volume_formats.dicom.images import Image

_IN_PERCENT = (
    r"(?:ASIR(?:[- ]?V)?+|AIDR(?: ?3D)?+|AR|IR|iterative|strength|blend(?:ing|ed)?|mix(?:ed)?"
    r"|(?<!low )dose|mAs|noise|zoom|overlap)"
)
_SETTING = re.compile(
    rf"(?<![a-z])(?:{_IN_PERCENT}[ :=_-]*\d+ ?%|\d+ ?%[ _-]*{_IN_PERCENT}(?![a-z]|[ :=_-]*\d)"
    r"|(?:ASIR(?:[- ]?V)?|iDose|ADMIRE|SAFIRE|IMR|QIR)[ :=_(-]*\d+(?![\d.]| ?%)"
    r"|\d+ ?ke?V|(?:average|avg|mean|t?MIP|MinIP)(?![a-z]))",
    re.IGNORECASE,
)
_GATING = re.compile(
    r"gat(ed|ing)|ECG|EKG|card|coro|CorCTA|heart|[sd][yi]a?st|phase|R-?R\b|bpm|cine|func|resp|4D",
    re.IGNORECASE,
)
_RANGE = re.compile(
    r"(?<![\d.,a-z])(\d{1,3}) ?(?:%|ms)? ?(?:-|to) ?(\d{1,4}) ?(%|ms)", re.IGNORECASE
)
_TEXTS = ("SeriesDescription", "ImageComments", "ScanOptions", "ImageType")


@lru_cache(4096)
def without_settings(text: str) -> str:
    """The text without the strength of the noise reduction, the dose, the energy and the like."""
    return _SETTING.sub("", text[:256])


def settings_of(image: Image) -> tuple[str, ...]:
    """What the description says of how the series was reconstructed."""
    return tuple(_SETTING.findall(image.fields.get("SeriesDescription", "")[:256].lower()))


def speaks_of_gating(image: Image) -> bool:
    texts = " ".join(image.fields.get(keyword, "")[:256] for keyword in _TEXTS)
    return bool(_GATING.search(texts) or _RANGE.search(texts))


def stated_range(image: Image) -> tuple[int, int, str] | None:
    """The first and last phase and their unit, from a description such as "40 - 70 %"."""
    found = _RANGE.search(without_settings(image.fields.get("SeriesDescription", "")))
    return (int(found[1]), int(found[2]), found[3]) if found else None
