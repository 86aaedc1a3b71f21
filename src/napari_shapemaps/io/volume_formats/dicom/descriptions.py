"""What the free text of a series gives away. None of it is ever passed on."""

import re

from napari_shapemaps.io.volume_formats.dicom.clues import heart_rate
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.phase_names import without_settings

_GATING = re.compile(
    r"gat(ed|ing)|ECG|EKG|card|coro|CorCTA|heart|[sd][yi]a?st|phase|R-?R\b|bpm|cine|func|resp|4D",
    re.IGNORECASE,
)
_RANGE = re.compile(
    r"(?<![\d.,a-z])(\d{1,3}) ?(?:%|ms)? ?(?:-|to) ?(\d{1,4}) ?(%|ms)", re.IGNORECASE
)
_TEXTS = ("SeriesDescription", "ImageComments", "ScanOptions", "ImageType")


def is_gated(image: Image) -> bool:
    """Whether it states a heart rate, or is described as gated scans are."""
    texts = " ".join(image.fields.get(keyword, "")[:256] for keyword in _TEXTS)
    return bool(heart_rate([image]) or _GATING.search(texts) or _RANGE.search(texts))


def stated_range(image: Image) -> tuple[int, int, str] | None:
    """The first and last phase and their unit, from a description such as "40 - 70 %"."""
    found = _RANGE.search(without_settings(image.fields.get("SeriesDescription", "")))
    return (int(found[1]), int(found[2]), found[3]) if found else None
