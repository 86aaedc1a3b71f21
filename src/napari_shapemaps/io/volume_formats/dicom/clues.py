"""Where the vendors write an image's place in the cardiac cycle, most trusted first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.phase_names import PERCENTAGE, breaths, without_settings
from napari_shapemaps.numerals import parse_number

_NUMBER = r"(-?\d{1,6}(?:[.,]\d+)?(?:e[-+]?\d)?)"
_MILLISECONDS = r"(?<![\d.,])(\d{1,4}) ?ms(?![a-z])"
_FREE_TEXT = ("SeriesDescription", "ImageComments")


@dataclass(frozen=True)
class Clue:
    keyword: str
    pattern: str
    unit: str
    source: str

    @property
    def is_free_text(self) -> bool:
        return self.keyword in _FREE_TEXT

    def value(self, image: Image) -> float | None:
        text = image.fields.get(self.keyword, "")
        return _search(self.pattern, without_settings(text) if self.is_free_text else text)

    def values(self, images: Sequence[Image]) -> np.ndarray:
        """Numbers that rise with the phase. NaN where the clue is absent."""
        return np.array([self.value(image) for image in images], float)

    def name(self, value: float) -> str:
        return f"{round(value, 1):g}{self.unit}"


@dataclass(frozen=True)
class BreathClue(Clue):
    """The depth of a breath, such as "25% In" and "25% Ex"."""

    places: Mapping[str, tuple[float, str]] = field(default_factory=dict)

    def value(self, image: Image) -> float | None:
        return self.places.get(image.fields.get(self.keyword, ""), (None,))[0]

    def name(self, value: float) -> str:
        return dict(self.places.values())[value]


CLUES = (
    Clue("NominalPercentageOfCardiacPhase", _NUMBER, "%", "the percentage of the cardiac cycle"),
    Clue("NominalPercentageOfRespiratoryPhase", _NUMBER, "%", "the percentage of the breath"),
    Clue("ScanOptions", f"TP{_NUMBER}PC", "%", "the percentage in Siemens' scan options"),
    Clue("ScanOptions", f"TP{_NUMBER}MS", " ms", "the time in Siemens' scan options"),
    Clue("CanonPercent", _NUMBER, "%", "the percentage in Canon's private field"),
    Clue("CanonTime", _NUMBER, " ms", "the time in Canon's private field"),
    Clue("PhilipsPercent", _NUMBER, "%", "the percentage in Philips' private field"),
    Clue("GEPercent", _NUMBER, "%", "the percentage in GE's private field"),
    Clue("SeriesDescription", PERCENTAGE, "%", "the percentage in the series description"),
    Clue("SeriesDescription", f".*{PERCENTAGE}", "%", "the percentage in the series description"),
    Clue("ImageComments", PERCENTAGE, "%", "the percentage in the image comments"),
    Clue("NominalCardiacTriggerDelayTime", _NUMBER, " ms", "the cardiac trigger delay"),
    Clue("TriggerTime", _NUMBER, " ms", "the trigger time"),
    Clue("SeriesDescription", _MILLISECONDS, " ms", "the time in the series description"),
    Clue("TemporalPositionIndex", _NUMBER, "", "the temporal position index"),
    Clue("TemporalPositionIdentifier", _NUMBER, "", "the temporal position identifier"),
)

_HEART_RATES = (
    Clue("HeartRate", _NUMBER, "bpm", ""),
    Clue("ScanOptions", f"RATEAVG{_NUMBER}BPM", "bpm", ""),
    Clue("RRIntervalTimeNominal", _NUMBER, " ms", ""),
    Clue("CardiacRRIntervalSpecified", _NUMBER, " ms", ""),
    Clue("NominalInterval", _NUMBER, " ms", ""),
    Clue("ImageComments", r"(\d{2,3}) ?bpm", "bpm", ""),
)


def clues_for(images: Sequence[Image]) -> list[Clue]:
    """The clues to try. A breath's direction goes first, as other fields give only its depth."""
    found: list[Clue] = []
    for keyword in _FREE_TEXT:
        texts = {image.fields.get(keyword, "") for image in images}
        if places := breaths(texts):
            found.append(
                BreathClue(keyword, "", "%", "the depth of the breath, in and out", places)
            )
    return [*found, *CLUES]


def heart_rate(images: Sequence[Image]) -> float | None:
    """Beats a minute. Scanners write zero where they recorded none."""
    for clue in _HEART_RATES:
        if stated := [value for image in images if (value := clue.value(image) or 0) > 0]:
            return round(60_000 / median(stated) if clue.unit == " ms" else median(stated), 1)
    return None


@lru_cache(4096)
def _search(pattern: str, text: str) -> float | None:
    found = re.search(pattern, text, re.IGNORECASE)
    return parse_number(found[1]) if found else None
