"""Series of one volume each that are the phases of one scan."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    LONGEST_CYCLE,
    MANY,
    are_one_beat,
    are_strangers,
    claim_one_moment,
    is_shared,
    pauses,
)
from napari_shapemaps.io.volume_formats.dicom.clues import Clue, clues_for
from napari_shapemaps.io.volume_formats.dicom.copies import fingerprint_of
from napari_shapemaps.io.volume_formats.dicom.descriptions import is_gated
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages, inferred_from
from napari_shapemaps.io.volume_formats.dicom.series import Series

Item = TypeVar("Item")


def scans_among(volumes: list[Series]) -> Iterator[PhasedImages]:
    """The scans among volumes of one acquisition, which lie in one place."""
    for clue in clues_for([each.first for each in volumes]):
        for family in list(_families(volumes, clue)):
            values = sorted(family)
            members = [family[value] for value in values]
            if are_one_beat([each.images for each in members], values, clue.unit):
                yield _as_phases(members, [*map(clue.name, values)], clue.source)
            else:
                yield from (each.phased for each in members)
            volumes = [each for each in volumes if each not in members]
    for members in grouped(volumes, lambda each: (each.wording, each.settings)):
        if _pass_for_phases(members):
            yield _by_series_number(members)
        else:
            yield from (each.phased for each in members)


def joined_on_request(volumes: Sequence[Series]) -> PhasedImages:
    """Scans as phases after all, in the order that they state if each states another."""
    for clue in clues_for([each.first for each in volumes]):
        by_value = {value: each for each in volumes if (value := each.value(clue)) is not None}
        if len(values := sorted(by_value)) == len(volumes):
            members = [by_value[value] for value in values]
            return _as_phases(members, [*map(clue.name, values)], clue.source)
    return _by_series_number(volumes)


def _by_series_number(volumes: Sequence[Series]) -> PhasedImages:
    names = [str(number + 1) for number in range(len(volumes))]
    return _as_phases(volumes, names, inferred_from("series numbers"))


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _families(volumes: list[Series], clue: Clue) -> Iterator[dict[float, Series]]:
    """Sets of volumes to which the clue gives different values."""
    values = {each: value for each in volumes if (value := each.value(clue)) is not None}
    by_settings = clue.is_free_text or is_shared([each.settings for each in values])
    for alike in grouped(values, lambda each: by_settings and each.settings):
        worded = grouped(alike, lambda each: each.wording)
        # A "best diastole" beside a full set of phases is a scan of its own.
        for group in worded if any(len(group) > 2 for group in worded) else [alike]:
            while len(family := _one_of_each(group, values)) > 1:
                if not clue.is_free_text or _text_is_believed(list(family.values()), clue):
                    yield family
                group = [each for each in group if each not in family.values()]


def _one_of_each(group: list[Series], values: dict[Series, float]) -> dict[float, Series]:
    """A series for each value. Of rivals, the one that was made along with the next phase."""
    rivals = {values[each[0]]: each for each in grouped(group, values.get)}
    fewest = min(map(len, rivals.values()), default=0)
    family = {value: each[0] for value, each in rivals.items() if len(each) == fewest}
    sure = list(family)
    for value in sorted(rivals.keys() - family, key=lambda v: np.abs(np.subtract(sure, v)).min()):
        nearest = min(family, key=lambda other: abs(other - value))
        expected = family[nearest].first.number("SeriesNumber") + np.sign(value - nearest) / 2
        misses = [abs(each.first.number("SeriesNumber") - expected) for each in rivals[value]]
        family[value] = rivals[value][np.argmin(misses)]
    return family


def _text_is_believed(members: list[Series], clue: Clue) -> bool:
    """A number in a name may be anything, so it takes a run of them or another sign of gating."""
    run = len(members) > 2 and len({each.wording for each in members}) == 1
    gated = all(is_gated(each.first) for each in members)
    return (run and clue.unit == "%") or gated or len(members) >= MANY


def _pass_for_phases(members: list[Series]) -> bool:
    """Whether series that state no phase are phases. Two may be before and after contrast."""
    volumes = [each.images for each in members]
    if len(members) < 3 or are_strangers(volumes) or claim_one_moment(volumes):
        return False
    if members[0].first.fields.get("MultienergyCTAcquisition") == "YES":
        return False  # energies and materials, of one moment
    if ((gaps := pauses(volumes)) > LONGEST_CYCLE).any():
        return False
    if len({fingerprint_of(each.middle) for each in members}) == 1:
        return False  # one series, exported several times
    numbers = {each.first.number("AcquisitionNumber") for each in members}
    if len(members) >= MANY or (gaps > 0).all() or re.search("phase#", members[0].wording):
        return True
    one_name = len({each.description for each in members}) == 1
    return one_name and (len(numbers) == 1 or is_gated(members[0].first))


def _as_phases(volumes: Sequence[Series], names: list[str], source: str) -> PhasedImages:
    phase = np.repeat(np.arange(len(volumes)), [len(each.images) for each in volumes])
    return PhasedImages([image for each in volumes for image in each.images], phase, names, source)
