"""From a lap on the unrolled wall to lines in the patient."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.device.detect.pursuit import Lap
from napari_shapemaps.device.detect.wire_pattern import WirePattern, sampled
from napari_shapemaps.device.lines import LINE_STEP, closed, resampled
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import cylindrical, frame_of, harmonics

LONGEST_GUESS = 7.0
"""Millimetres of a helix that are drawn although they do not show."""
REGULAR = 0.08
"""Of its height: how closely a ring that opens evenly follows one wave."""
DIM, DARK = 0.45, 0.15
"""Of the usual wire: where a helix may have gone astray, and where a ring does not show."""
PARTLY_HIDDEN = 0.05, 0.5
"""Shares of a ring: less needs no mending, and more leaves too little to mend it from."""


def lines_of(lap: Lap, pattern: WirePattern) -> list[np.ndarray]:
    """A whole ring, or the stretches of a helix that the scan shows."""
    stretch, wall = round(LONGEST_GUESS / pattern.wall.row_step), pattern.wall
    unsure = sampled(pattern.near_calcium.astype(float), lap.pixels)
    shown = ndimage.uniform_filter1d(sampled(pattern.wire, lap.pixels), stretch)
    depths = _depths(lap, pattern, unsure)
    if lap.way.course == "ring":
        unsure = np.maximum(unsure, shown < DARK)
        line = wall.to_world(_regular(lap, unsure, wall.ridge.shape[1]), depths)
        return [closed(_rounded(line, unsure, wall.tube)[:-1])]
    # A helix has no ring's regularity to lead it through what is dim.
    guessed = ndimage.binary_closing((shown < DIM) | (unsure > 0.5), np.ones(stretch // 2))
    guessed = ndimage.binary_opening(guessed, np.ones(stretch))
    line = wall.to_world(lap.pixels, depths)
    runs = np.split(np.arange(len(line)), np.flatnonzero(np.diff(guessed)) + 1)
    return [
        resampled(line[run], LINE_STEP)
        for run in runs
        if not guessed[run[0]] and len(run) > stretch
    ]


def _regular(lap: Lap, unsure: np.ndarray, columns: int) -> np.ndarray:
    """A ring's pixels, with the `unsure` ones on the wave that the others follow, if they do."""
    if not PARTLY_HIDDEN[0] < unsure.mean() < PARTLY_HIDDEN[1]:
        return lap.pixels
    rows, angle = lap.pixels[:, 0], lap.pixels[:, 1] * 2 * np.pi / columns
    share = np.minimum(3 * ndimage.gaussian_filter1d(unsure, 6, mode="wrap"), 1)
    waves, peaks = [], len(lap.way.crowns) // 2
    for count in range(max(peaks - 1, 2), peaks + 2):  # it may have gained or lost one there
        terms = np.c_[harmonics(angle, 1), harmonics(count * angle, 3)[:, [1, 2, 5, 6]]]
        waves.append(terms @ np.linalg.lstsq(terms * (1 - share[:, None]), rows * (1 - share))[0])
    misses = np.sqrt(np.average(np.square(waves - rows), 1, 1.001 - share))
    if misses.min() > REGULAR * np.ptp(rows):
        return lap.pixels
    return np.c_[rows + share * (waves[misses.argmin()] - rows), lap.pixels[:, 1]]


def _depths(lap: Lap, pattern: WirePattern, unsure: np.ndarray) -> np.ndarray:
    """Where the wall is brightest along a lap, smoothed."""
    own = sampled(lap.image, lap.pixels - [lap.rows.start, 0]).clip(0.01)
    # Where more shows than this lap explains, the depth may be another layer's.
    more = (sampled(pattern.wire, lap.pixels) / own - 1).clip(0)
    depths = sampled(pattern.wall.depth, lap.pixels)
    aside = (depths - np.median(depths)) / (0.06 * np.median(pattern.wall.tube.radii) + 0.2)
    weights = own * (1.001 - unsure) / (1 + 8 * more**2) / (1 + aside**4)
    mode = "nearest" if lap.way.course == "helix" else "wrap"
    sums = ndimage.gaussian_filter1d([weights * depths, weights], 6 * pattern.width, mode=mode)
    return sums[0] / sums[1]


def _rounded(ring: np.ndarray, unsure: np.ndarray, tube: Tube) -> np.ndarray:
    """A ring whose `unsure` points (0 to 1) are moved onto the oval that the others lie on."""
    if not PARTLY_HIDDEN[0] < unsure.mean() < PARTLY_HIDDEN[1]:
        return ring
    centre, frame = ring.mean(0), frame_of(tube.axis_near(ring.mean(0)))
    radius, angle, height = cylindrical(ring, centre, frame)
    terms = np.c_[harmonics(angle, 2), height / radius.mean()]
    weighted = terms.T * (1 - unsure)
    prior = np.diag([0, 0, 0, 0.1, 0.1, 0.02]) * len(ring)
    oval = terms @ np.linalg.solve(weighted @ terms + prior, weighted @ radius)
    share = np.minimum(2 * ndimage.gaussian_filter1d(unsure, 4, mode="wrap"), 1)
    return ring + (share * (oval - radius))[:, None] * terms[:, 1:3] @ frame[:2]
