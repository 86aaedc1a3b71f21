"""Whether examples are a cycle, a sequence or specimens, when their file does not say."""

import re

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence, Ordering

MOST_PHASES = 50
"""Gated scans have 8 to 40 phases. Longer recordings are not taken for one cycle."""


def likely_ordering(landmarks: LandmarkSequence, unrelated: Ordering) -> Ordering:
    """Judge by names and motion. Examples that do not follow one another are `unrelated`."""
    n, m, dims = landmarks.coords.shape
    if n > 1 and all(re.search(r"phase|%", name, re.I) for name in landmarks.example_names):
        return "cycle"
    if unrelated == "sequence" and (dims == 2 or n > MOST_PHASES):
        return "sequence"
    coords = landmarks.coords[:, :: max(1, m // 500)]
    coords = coords[:, np.isfinite(coords[..., 0]).mean(axis=0) > 0.5]
    if n < 2 or coords.shape[1] < 2:
        return unrelated
    with np.errstate(all="ignore"):
        mean = np.nanmean(coords, axis=0)
        offsets = np.nan_to_num(coords - mean)
        scatter = (offsets**2).mean() * n / (n - 1)
        steps = ((np.roll(offsets, -1, axis=0) - offsets) ** 2).mean(axis=(1, 2))
        # Between unrelated examples a step is twice the scatter, as in von Neumann's ratio.
        smooth = steps[:-1].mean() < 1.2 * scatter
        # Individuals differ by more than 3% of their size; phases of one scan by less.
        alike = scatter < 0.03**2 * mean.var(axis=0).mean()
        closes = steps[-1] <= 1.5**2 * steps[:-1].max()
    if not (smooth or alike):
        return unrelated
    return "cycle" if closes and dims == 3 and n <= MOST_PHASES else "sequence"
