"""What two gated scans differ by merely because they sample the heartbeat at other times.

A range over the phases misses whatever peak falls between them. So each scan's own motion is
sampled again at the other's times, which shows how much the other would have missed of it.
"""

import re
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from napari_shapemaps.intervals import TO_95
from napari_shapemaps.volumes import VolumeSequence

OFFSETS = np.arange(20) / 20
"""Shares of a beat by which systole may lie elsewhere among the phases, as at another rate."""
SAME_TIME = 0.015
"""Of a beat. Scanners round the names of phases to whole percents."""
_PERCENT = re.compile(r"(-?\d+(?:\.\d+)?) ?%")


class Missed(NamedTuple):
    """Shares of each path's range."""

    share: np.ndarray
    """By which the other scan's phases would likely have given less."""
    doubt: np.ndarray
    """The standard deviation of that."""
    mean_doubt: np.ndarray
    """The standard deviation of where they would have put its mean."""


def sample_alike(first: VolumeSequence, later: VolumeSequence) -> bool:
    """Whether the phases of two scans are as many and as far apart."""
    if first.n_phases != later.n_phases:
        return False
    one, other = (np.sort(_times(volumes)) for volumes in (first, later))
    return bool(np.ptp(one - other) < SAME_TIME)


def missed_by(other: VolumeSequence, own: VolumeSequence, paths: np.ndarray) -> Missed:
    """What `other` would have missed of the `paths` (phase, item, dimension) that `own` shows."""
    times, others = _times(own), _times(other)
    times, phases = np.unique(times, return_index=True)
    paths = paths[phases]
    curve = PchipInterpolator(np.r_[times - 1, times, times + 1], np.tile(paths, (3, 1, 1)))
    whole = np.maximum(_ranges(paths), 1e-9)

    def sampled(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = curve((at + OFFSETS[:, None]) % 1)
        shifts = np.linalg.norm(seen.mean(1) - paths.mean(0), axis=-1)
        return 1 - np.array([*map(_ranges, seen)]) / whole, shifts / whole

    losses, shifts = sampled(others)
    is_stated = _stated(own) is not None and _stated(other) is not None
    share = losses[0] if is_stated else losses.mean(0)
    if _stated(other) is None and other.n_phases < own.n_phases:
        # Phases without names may as well be a stretch of the beat, as far apart as our own.
        more = sampled(np.arange(other.n_phases) / own.n_phases)
        losses, shifts = np.r_[losses, more[0]], np.r_[shifts, more[1]]
    if _widest_gap(others) < _widest_gap(times) and not is_stated:
        share = np.zeros_like(share)  # what interpolation rounds off, finer phases do not miss
    return Missed(share, np.abs(losses - share).max(0) / TO_95, shifts.max(0) / TO_95)


def _stated(volumes: VolumeSequence) -> np.ndarray | None:
    found = [match for name in volumes.phases if (match := _PERCENT.fullmatch(name))]
    if len(found) < volumes.n_phases:
        return None
    return np.array([float(match[1]) for match in found]) / 100 % 1


def _times(volumes: VolumeSequence) -> np.ndarray:
    """Shares of the beat. Phases that are not named by theirs are taken as evenly spread."""
    stated = _stated(volumes)
    return np.arange(volumes.n_phases) / volumes.n_phases if stated is None else stated


def _widest_gap(times: np.ndarray) -> float:
    return float(np.diff(np.sort(times), append=times.min() + 1).max())


def _ranges(paths: np.ndarray) -> np.ndarray:
    return np.linalg.norm(paths[:, None] - paths, axis=-1).max((0, 1))
