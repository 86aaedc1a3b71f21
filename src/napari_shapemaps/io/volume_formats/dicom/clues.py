"""Where the vendors write an image's place in the cardiac cycle, most trusted first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

from napari_shapemaps.io.volume_formats.dicom.images import Image

_NUMBER = r"(-?\d{1,6}(?:[.,]\d+)?(?:e[-+]?\d)?)"
_PERCENTAGE = r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?) ?%"
_NO_PHASE = re.compile(r"(ASIR(-V)?|\bAR|dose)[ :=]*\d+ ?%", re.IGNORECASE)
"""The strength of the noise reduction, or of the dose."""


@dataclass(frozen=True)
class Clue:
    keyword: str
    pattern: str
    unit: str
    source: str

    def value(self, image: Image) -> float | None:
        return _search(self.pattern, image.fields.get(self.keyword, ""))

    def name(self, value: float) -> str:
        return f"{round(value, 1):g}{self.unit}"


CLUES = (
    Clue("NominalPercentageOfCardiacPhase", _NUMBER, "%", "the percentage of the cardiac cycle"),
    Clue("ScanOptions", f"TP{_NUMBER}PC", "%", "the percentage in Siemens' scan options"),
    Clue("ScanOptions", f"TP{_NUMBER}MS", " ms", "the time in Siemens' scan options"),
    Clue("CanonPercent", _NUMBER, "%", "the percentage in Canon's private field"),
    Clue("CanonTime", _NUMBER, " ms", "the time in Canon's private field"),
    Clue("PhilipsPercent", _NUMBER, "%", "the percentage in Philips' private field"),
    Clue("SeriesDescription", _PERCENTAGE, "%", "the percentage in the series description"),
    Clue("SeriesDescription", f".*{_PERCENTAGE}", "%", "the percentage in the series description"),
    Clue("ImageComments", _PERCENTAGE, "%", "the percentage in the image comments"),
    Clue("NominalCardiacTriggerDelayTime", _NUMBER, " ms", "the cardiac trigger delay"),
    Clue("TriggerTime", _NUMBER, " ms", "the trigger time"),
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


def heart_rate(images: Sequence[Image]) -> float | None:
    """Beats a minute. Scanners write zero where they recorded none."""
    for clue in _HEART_RATES:
        if stated := [value for image in images if (value := clue.value(image) or 0) > 0]:
            return round(60_000 / median(stated) if clue.unit == " ms" else median(stated), 1)
    return None


@lru_cache(4096)
def _search(pattern: str, text: str) -> float | None:
    if "%" in pattern:
        text = _NO_PHASE.sub("", text[:256])
    found = re.search(pattern, text, re.IGNORECASE)
    return float(found[1].replace(",", ".")) if found else None
