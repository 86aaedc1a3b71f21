"""Where the slabs of a gated scan may meet: the evenly spaced borders that cut the most steps."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from napari_shapemaps.compiling import compiled

THINNEST, THICKEST = 4.0, 45.0
"""Millimetres: the slabs that are looked for."""
LEVEL = 0.5
"""Millimetres between the heights at which a border is tried."""
RIVALS = {1: 4, -1: 4, 0: 12}
"""Thicknesses that are fitted in full for each travel, if any shows signs of steps. Borders that
stay are seen in one place only, and so are the harder to find."""


class SlabBorders(NamedTuple):
    thickness: float
    offset: float
    """The height of a border as the cycle starts, in slabs."""
    travel: int
    """Slabs by which the borders rise in a cycle: 1, -1 or 0."""


def likely_borders(
    heights: np.ndarray, signs: np.ndarray, times: np.ndarray, travel: int
) -> list[SlabBorders]:
    """The evenly spaced borders that meet the most `signs` (phase, height), the best first."""
    # From one thickness to the next, the farthest border moves by one level.
    count = int(np.log(THICKEST / THINNEST) * max(len(heights), THICKEST / LEVEL) / 2)
    thicknesses = np.geomspace(THINNEST, THICKEST, count)
    scores, firsts = _combs(signs - signs.mean(), thicknesses / LEVEL, travel * times)
    peaks = np.flatnonzero(scores == maximum_filter1d(scores, 7))
    return [
        SlabBorders(thicknesses[at], (heights[0] + LEVEL * firsts[at]) / thicknesses[at], travel)
        for at in peaks[np.argsort(-scores[peaks])[: RIVALS[travel]]]
    ]


@compiled
def _combs(
    signs: np.ndarray, pitches: np.ndarray, delays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pitch, the highest standard score of a comb's teeth, and where one of them is."""
    scores, firsts = np.full(len(pitches), -np.inf), np.zeros(len(pitches))
    for index, pitch in enumerate(pitches):
        for first in np.arange(0, pitch, 1.0):
            total, teeth = 0.0, 1
            for phase, delay in enumerate(delays):
                at = (first + delay * pitch + 0.5) % pitch
                while at < signs.shape[1]:
                    total, teeth, at = total + signs[phase, int(at)], teeth + 1, at + pitch
            if total / np.sqrt(teeth) > scores[index]:
                scores[index], firsts[index] = total / np.sqrt(teeth), first
    return scores, firsts
