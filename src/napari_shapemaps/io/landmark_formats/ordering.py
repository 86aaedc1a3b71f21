"""Whether examples are a cycle, a sequence or specimens, when their file does not say."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence, Ordering

MOST_PHASES = 50
"""Gated scans have 8 to 40 phases. Longer recordings are not taken for one cycle."""
_SMOOTH = 1.2
"""The most that a squared step is, in variances. Between unrelated examples it is 2 on average, as
in von Neumann's ratio."""
_ALIKE = 0.03
"""Individuals differ by more than this share of their size, and the phases of one scan by less."""
_CLOSING_STEP = 1.5
"""The most that the step from the last example to the first is, in the longest of the others."""
_FARTHER = 1.25
"""What two squared steps add up to at least, in the longer of them. Straight on, it would be 4."""

_NUMBER = re.compile(r"(\d+(?:[.,]\d+)?)")
_TIME = re.compile(r"(^|[^a-z])((t|time|frame|step|day|week|month)[ _-]?#|#[ _]?(m?s|min|h)\b)")
_INDIVIDUAL = re.compile(r"(^|[^a-z])(specimen|subject|patient|individual|case|sample|id)[ _-]?#")


def likely_ordering(landmarks: LandmarkSequence, *, from_files: bool) -> Ordering:
    """Judge by the examples' names and by their motion."""
    n, m, dims = landmarks.coords.shape
    if all(re.search(r"phase|%", name, re.I) for name in landmarks.example_names):
        return "cycle"
    naming = _naming(landmarks.example_names)
    if naming == "individuals":
        return "specimens"
    in_time = naming == "times" or (naming == "numbers" and not from_files)
    if in_time and (dims == 2 or n > MOST_PHASES):
        return "sequence"
    coords = landmarks.coords[:, :: max(1, m // 500)]
    coords = coords[:, np.isfinite(coords[..., 0]).mean(axis=0) > 0.5]
    unrelated: Ordering = "sequence" if in_time else "specimens"
    if coords.shape[1] < 2:
        return unrelated
    with np.errstate(all="ignore"):
        mean = np.nanmean(coords, axis=0)
        offsets = np.nan_to_num(coords - mean)
        scatter = (offsets**2).mean() * n / (n - 1)
        steps = ((np.roll(offsets, -1, axis=0) - offsets) ** 2).mean(axis=(1, 2))
        smooth = steps[:-1].mean() < _SMOOTH * scatter
        alike = scatter < _ALIKE**2 * mean.var(axis=0).mean() and n <= MOST_PHASES
        closes = steps[-1] <= _CLOSING_STEP**2 * steps[:-1].max()
        if naming == "words":  # they can name two or three moments, such as systole and diastole
            smooth, alike = smooth and n > 5 and _keeps_going(offsets, 1), alike and n < 4
        else:
            smooth = smooth and any(_keeps_going(offsets, lag) for lag in {1, max(1, n // 8)})
    if not (smooth or alike):
        return unrelated
    return "cycle" if closes and dims == 3 and n <= MOST_PHASES else "sequence"


def _naming(names: Sequence[str]) -> Literal["numbers", "times", "individuals", "series", "words"]:
    """What kind of names they are, as the first thousand show. A series counts in even steps."""
    parts = [_NUMBER.split(name.casefold()) for name in names[:1000]]
    if not any(re.search(r"[^\W_]", text) for part in parts for text in part[::2]):
        return "numbers"
    if len({tuple(part[::2]) for part in parts}) > 1:
        return "words"
    columns = list(zip(*parts, strict=True))
    varying = [column for column in columns if len(set(column)) > 1]
    pattern = "".join("#" if column in varying else column[0] for column in columns)
    if _TIME.search(pattern):
        return "times"
    if _INDIVIDUAL.search(pattern):
        return "individuals"
    counts = len(varying) == 1 and all(map(str.isdecimal, varying[0]))
    return "series" if counts and len(set(np.diff([*map(int, varying[0])]))) == 1 else "words"


def _keeps_going(offsets: np.ndarray, lag: int) -> bool:
    """Whether two steps mostly lead farther than one. Specimens sorted into groups do not."""
    before, now, after = offsets[: -2 * lag], offsets[lag:-lag], offsets[2 * lag :]
    first, second, both = (
        ((end - start) ** 2).sum(axis=(1, 2))
        for start, end in ((before, now), (now, after), (before, after))
    )
    return bool(np.mean(both > _FARTHER * np.maximum(first, second)) >= 0.5)
