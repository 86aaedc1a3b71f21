"""What a scan was taken for. Repeated positions alone do not make it a gated one."""

from collections.abc import Sequence

import numpy as np

from napari_shapemaps.cycle import is_part_of_cycle
from napari_shapemaps.io.volume_formats.dicom.acquisitions import LONGEST_CYCLE, MANY, pauses
from napari_shapemaps.io.volume_formats.dicom.clues import heart_rate
from napari_shapemaps.io.volume_formats.dicom.descriptions import (
    is_gated,
    names_bolus_tracking,
    stated_range,
)
from napari_shapemaps.io.volume_formats.dicom.levels import usual_step
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages

_MOST_MONITORING_SLICES = 8
"""Bolus tracking watches one slice, or the few that one rotation covers."""
_FAR_LONGER = 3
"""Beside a scan so many times as long, a gated one may be of the heart alone, or a preview."""
_FEWEST_PHASES = 3
"""Two are the best systole and diastole, which scanners add to a routine scan."""


def is_incidental(scan: PhasedImages) -> bool:
    """Whether it is a single picture, or watches one place for the contrast to arrive."""
    depth = len(scan.heights)
    if depth <= _MOST_MONITORING_SLICES and names_bolus_tracking(scan.images[0]):
        return True
    return depth == 1 and not _states_phases(scan)


def plainly_gated(scans: Sequence[PhasedImages]) -> list[PhasedImages]:
    """Those that go before the others unasked. None do among several patients or visits."""
    scans = [scan for scan in scans if not is_incidental(scan)]
    identity = ("PatientID", "StudyDate", "StudyInstanceUID")
    if len({tuple(map(scan.images[0].fields.get, identity)) for scan in scans}) > 1:
        return []
    lengths = [_length(scan) for scan in scans]
    return [
        scan
        for scan, length in zip(scans, lengths, strict=True)
        if _is_cycle_of_phases(scan) and _FAR_LONGER * length >= max(lengths)
    ]


def is_open_ended(scan: PhasedImages) -> bool:
    """Whether phases that are only counted can be told not to go round."""
    if len(scan.names) == 1 or _states_phases(scan):
        return False
    if span := stated_range(scan.images[0]):
        first, last, unit = span
        names = [f"{value:.1f}{unit}" for value in np.linspace(first, last, len(scan.names))]
        return is_part_of_cycle(names, heart_rate(scan.images[:1]))
    if is_incidental(scan) and not is_gated(scan.images[0]):
        return True
    return bool(pauses(scan.volumes).sum() > LONGEST_CYCLE)


def _states_phases(scan: PhasedImages) -> bool:
    """As percentages or times, where others are only counted."""
    return not scan.names[0].isdecimal()


def _is_cycle_of_phases(scan: PhasedImages) -> bool:
    if len(scan.names) < _FEWEST_PHASES:
        return False
    if _states_phases(scan) or stated_range(scan.images[0]):
        return True
    return not is_open_ended(scan) and (
        len(scan.names) >= MANY or heart_rate(scan.images[:1]) is not None
    )


def _length(scan: PhasedImages) -> float:
    return len(scan.heights) * usual_step(scan.heights)
