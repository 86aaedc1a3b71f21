"""Telling the rows of a lattice from rings. A row is closed too, but joined at its peaks."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import find_peaks
from scipy.spatial import KDTree

from napari_shapemaps.device.lines import cylindrical
from napari_shapemaps.device.ring_geometry import fit_ring
from napari_shapemaps.device.tubes import Tube

CONTACT = 1.6
"""Wire widths between two axes within which the scan cannot show a gap."""
SAME_WALL = 0.55
"""Millimetres of radius. Wires that differ by more pass one inside the other."""


def lattice_rows(
    lines: Sequence[np.ndarray], closed: int, tubes: Sequence[Tube], width: float
) -> np.ndarray:
    """Which of the first `closed` lines are rows of a lattice. `tubes` has each line's tube."""
    points = np.concatenate(lines)
    owner = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    pairs = KDTree(points).query_pairs(CONTACT * width, output_type="ndarray")
    pairs = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]]
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    contacts, peak_counts = {}, {}
    rows = np.zeros(len(lines), bool)
    for index in np.unique(owner[pairs[:, 0]]).tolist():
        if index >= closed:
            continue
        line, tube = lines[index], tubes[index]
        shape = fit_ring([line], tube.axis_near(line.mean(0)))
        radius, _, height = cylindrical(points, shape.centre, shape.frame)
        own = np.flatnonzero(owner == index)
        here, there = pairs[owner[pairs[:, 0]] == index].T
        level = np.abs(radius[here] - radius[there]) < SAME_WALL
        here, there = here[level], there[level]
        for side in (1, -1):
            peaks = find_peaks(np.tile(side * height[own], 3), prominence=3 * width)[0] - len(own)
            peaks = own[peaks[(peaks >= 0) & (peaks < len(own))]]
            beyond = here[side * (height[there] - height[here]) > 0]
            joined = (np.abs(peaks[:, None] - beyond) <= 2).any(1)
            rows[index] |= len(peaks) > 2 and joined.mean() > 0.55
        contacts[index], peak_counts[index] = (here, owner[there]), max(len(peaks), 3)

    # A way through a lattice can also end at its rim, but it then meets the lattice all around.
    while True:
        spreading = [
            index
            for index, (here, other) in contacts.items()
            if not rows[index] and _runs(here[rows[other]]) >= 0.7 * peak_counts[index]
        ]
        if not spreading:
            return rows[:closed]
        rows[spreading] = True


def _runs(indices: np.ndarray) -> int:
    return int((np.diff(np.unique(indices), prepend=-9) > 3).sum())
