"""When images were acquired, and which belong to one pass of the scanner."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.images import Image

LONGEST_CYCLE = 15.0
"""Seconds. Volumes further apart are not of one heartbeat or breath."""
LONGEST_PAUSE = 90.0
"""Seconds. Volumes further apart are not of one dynamic series either."""
ACQUIRED = ("FrameAcquisitionDateTime", "AcquisitionTime", "AcquisitionDateTime")
_DAY = 24 * 3600


def seconds(images: Sequence[Image], keywords: Sequence[str] = ACQUIRED) -> np.ndarray:
    """Each image's time of day, counted on past midnight. NaN where none is stated."""
    keyword = next((each for each in keywords if each in images[0].fields), keywords[0])
    date_length = 8 if keyword.endswith("DateTime") else 0
    times = np.array([_seconds(each.fields.get(keyword, "")[date_length:]) for each in images])
    return _past_midnight(times)


def has_contrast(image: Image) -> bool:
    agent = image.fields.get("ContrastBolusAgent", "")
    return agent.lower() not in ("", "no", "none", "n") or image.number("ContrastBolusVolume") > 0


def by_acquisition(volumes: Sequence[Sequence[Image]]) -> list[list[int]]:
    """The indices of the volumes, parted wherever contrast, time or number tells them apart."""
    groups = [list(range(len(volumes)))]
    for label in _by_contrast, _by_time, _by_number:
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
    return np.array([has_contrast(images[0]) for images in volumes])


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
