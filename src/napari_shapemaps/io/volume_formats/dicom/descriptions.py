"""What the free text of a series gives away. None of it is ever passed on."""

import re
from functools import lru_cache

from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, heart_rate
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.phase_names import without_settings

_GATING = re.compile(
    r"gat(ed|ing)|ECG|EKG|card|coro|CorCTA|heart|[sd][yi]a?st|phase|R-?R\b|bpm|cine|func|resp|4D",
    re.IGNORECASE,
)
_RANGE = re.compile(
    r"(?<![\d.,a-z])(\d{1,3}) ?(?:%|ms)? ?(?:-|to) ?(\d{1,4}) ?(%|ms)", re.IGNORECASE
)
_CONTRAST_PHASE = re.compile(
    r"plain|nativ|unenh|(?:non|pre)\W?con|arteri|ven(?:ous|.{1,2}s\b)|portal|delay|nephro|excret",
    re.IGNORECASE,
)
_BOLUS_TRACKING = re.compile(
    r"monitor|track(?:er|ing)|smart\W?prep|sure\W?start|test\W?bolus|locator", re.IGNORECASE
)
_ENERGY = re.compile(r"\d+ ?keV", re.IGNORECASE)
_TEXTS = ("SeriesDescription", "ImageComments", "ScanOptions", "ImageType")


def is_gated(image: Image) -> bool:
    """Whether it states a heart rate, or is described as gated scans are."""
    texts = " ".join(image.fields.get(keyword, "")[:256] for keyword in _TEXTS)
    return bool(heart_rate([image]) or _GATING.search(texts) or _RANGE.search(texts))


def names_bolus_tracking(image: Image) -> bool:
    return _BOLUS_TRACKING.search(image.fields.get("SeriesDescription", "")) is not None


def contrast_phase(image: Image) -> str:
    """A word such as "arteri", which is the same for the images of one pass."""
    found = _CONTRAST_PHASE.search(image.fields.get("SeriesDescription", ""))
    return image.fields.get("ContrastBolusAgentPhase") or (found[0].lower() if found else "")


@lru_cache(4096)
def energies_in(comments: str) -> tuple[str, ...]:
    return tuple(_ENERGY.findall(comments))


def stated_percent(image: Image) -> float | None:
    """The one place in the cycle that the image claims. A range is no place."""
    for clue in CLUES:
        is_range = clue.is_free_text and _RANGE.search(image.fields.get(clue.keyword, ""))
        if clue.unit == "%" and not is_range and (value := clue.value(image)) is not None:
            return value
    return None


def stated_range(image: Image) -> tuple[int, int, str] | None:
    """The first and last phase and their unit, from a description such as "40 - 70 %"."""
    found = _RANGE.search(without_settings(image.fields.get("SeriesDescription", "")))
    return (int(found[1]), int(found[2]), found[3]) if found else None
