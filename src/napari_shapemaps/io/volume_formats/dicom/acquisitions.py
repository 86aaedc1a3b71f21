"""When images were acquired, and which belong to one pass of the scanner."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.descriptions import contrast_phase, stated_percent
from napari_shapemaps.io.volume_formats.dicom.images import Image

LONGEST_CYCLE = 15.0
"""Seconds. Volumes further apart are not of one heartbeat or breath."""
LONGEST_PAUSE = 90.0
"""Seconds. Volumes further apart are not of one dynamic series either."""
ACQUIRED = ("FrameAcquisitionDateTime", "AcquisitionTime", "AcquisitionDateTime")
MANY = 5
"""So many volumes of one place are no choice of reconstructions, nor passes with contrast."""
IDENTITY = ("PatientID", "StudyDate", "StudyInstanceUID", "FrameOfReferenceUID")
_LEAST_SPAN = {"%": 20, " ms": 200}
"""Scans that each aim at one moment of the beat, such as diastole, miss it by less."""
_EVEN_STEPS = 1.6
"""The widest step over the narrowest, where phases were meant to be evenly spread."""
_DAY = 24 * 3600


def seconds(images: Sequence[Image], keywords: Sequence[str] = ACQUIRED) -> np.ndarray:
    """Each image's time of day, counted on past midnight. NaN where none is stated."""
    keyword = next((each for each in keywords if each in images[0].fields), keywords[0])
    date_length = 8 if keyword.endswith("DateTime") else 0
    times = np.array([_seconds(each.fields.get(keyword, "")[date_length:]) for each in images])
    return _past_midnight(times)


def has_contrast(image: Image) -> bool:
    agent = image.fields.get("ContrastBolusAgent", "")
    if "ContrastBolusAgentAdministered" in image.fields:
        return image.fields["ContrastBolusAgentAdministered"] == "YES"
    return agent.lower() not in ("", "no", "none", "n") or image.number("ContrastBolusVolume") > 0


def examinations(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    """A number for each volume, by patient, day, study and frame of reference.

    An anonymiser that is run on one series at a time gives each its own UIDs, which say nothing.
    """
    columns = {key: [images[0].fields.get(key) for images in volumes] for key in IDENTITY}
    telling = [
        values
        for key, values in columns.items()
        if not key.endswith("UID") or len(set(values)) < len(values)
    ]
    return _numbered(list(zip(*telling, strict=True)))


def are_strangers(volumes: Sequence[Sequence[Image]]) -> bool:
    """Whether their identifiers differ, as those of two visits do too."""
    return len({tuple(map(images[0].fields.get, IDENTITY)) for images in volumes}) > 1


def claim_one_moment(volumes: Sequence[Sequence[Image]]) -> bool:
    """Whether all state the same percentage. Scanners write 0 where they have none."""
    percents = {stated_percent(images[0]) for images in volumes}
    return len(percents) == 1 and all(percents)


def are_one_beat(volumes: Sequence[Sequence[Image]], values: Sequence[float], unit: str) -> bool:
    """Whether volumes that a clue tells apart are its phases, and not a gated scan each.

    Passes before and after contrast each state a moment too, and never quite the same one.
    """
    if unit not in _LEAST_SPAN:
        return not (are_strangers(volumes) or claim_one_moment(volumes))
    is_wide = np.ptp(values) >= _LEAST_SPAN[unit]
    if unit != "%" and claim_one_moment(volumes):
        return is_wide and len(volumes) >= MANY
    numbers = {images[0].fields.get("AcquisitionNumber") for images in volumes}
    if len(volumes) >= MANY or not (len(numbers) == len(volumes) or are_strangers(volumes)):
        return True
    steps = np.diff(np.sort(values))
    return is_wide and len(steps) > 1 and steps.max() <= _EVEN_STEPS * steps.min()


def by_acquisition(volumes: Sequence[Sequence[Image]]) -> list[list[int]]:
    """The indices of the volumes, parted by examination, contrast, time and number."""
    groups = [list(range(len(volumes)))]
    for label in examinations, _by_contrast, _by_time, _by_number:
        parted = []
        for group in groups:
            labels = label([volumes[index] for index in group])
            parted += [np.compress(labels == each, group).tolist() for each in np.unique(labels)]
        groups = parted
    return groups


def is_shared(labels: Sequence[object]) -> bool:
    """Whether a field marks sets of series. If nearly each has its own, it only counts them."""
    return len(set(labels)) <= len(labels) // 2 + 1


def pauses(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    """The seconds between volumes, in the order of time. NaN if any states no time."""
    return np.diff(np.sort(_middles(volumes)))


def _by_contrast(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    return _numbered([(has_contrast(each[0]), contrast_phase(each[0])) for each in volumes])


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _by_time(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    """Some programs stamp each phase a while after the last, so a pause must also stand out."""
    times = _middles(volumes)
    stated = np.sort(times[~np.isnan(times)])
    if len(stated) < len(times) - len(stated):
        return np.zeros(len(times))
    gaps = np.diff(stated)
    usual = np.median(np.sort(gaps)[:-1]) if len(gaps) > 1 else 0.0
    starts = stated[1:][gaps > np.clip(3 * usual, LONGEST_CYCLE, LONGEST_PAUSE)]
    return np.searchsorted(starts, times, side="right")


def _by_number(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    """A scan in steps has a number for each step, and its phases share them."""
    seen: dict[float, int] = {}
    labels = []
    for index, images in enumerate(volumes):
        own = {image.number("AcquisitionNumber") for image in images}
        labels.append(min((seen[number] for number in own if number in seen), default=index))
        seen = dict.fromkeys(own, labels[-1]) | seen
    return np.array(labels) if is_shared(labels) else np.zeros(len(labels))


def _middles(volumes: Sequence[Sequence[Image]]) -> np.ndarray:
    return _past_midnight(np.array([np.median(seconds(images)) for images in volumes]))


def _past_midnight(times: np.ndarray) -> np.ndarray:
    """Times more than 18 hours before the latest are of the next day."""
    return np.where(times < np.fmax.reduce(times) - _DAY * 0.75, times + _DAY, times)


@lru_cache(4096)
def _seconds(text: str) -> float:
    found = re.match(r"(\d\d):?(\d\d)(?::?(\d\d(?:\.\d*)?))?", text)
    return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3] or 0) if found else np.nan
