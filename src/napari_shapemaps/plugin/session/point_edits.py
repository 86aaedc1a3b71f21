"""Working out what the user did to a Points layer, whichever of napari's tools they used."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class PointEdits:
    added: np.ndarray
    """Rows of the new data."""
    removed: np.ndarray
    """Rows of the old data."""
    moved: np.ndarray
    """(old row, new row) pairs."""


def find_edits(
    old: np.ndarray, old_names: np.ndarray, new: np.ndarray, new_names: np.ndarray
) -> PointEdits:
    """Compare a layer's rows before and after.

    Names alone cannot be trusted: napari gives an added point the name of the last one selected,
    and cuts names from the end when data shrinks. So positions are matched first.
    """
    shared = min(len(old), len(new))
    same = np.flatnonzero(
        (old[:shared] == new[:shared]).all(1) & (old_names[:shared] == new_names[:shared])
    )
    lost, found = (np.delete(np.arange(len(rows)), same).tolist() for rows in (old, new))
    moved: list[tuple[int, int]] = []
    for by_position, by_name in ((True, True), (True, False), (False, True)):
        waiting = defaultdict(list)
        for row in reversed(lost):
            waiting[_key(old[row], old_names[row], by_position, by_name)].append(row)
        unmatched = []
        for row in found:
            candidates = waiting[_key(new[row], new_names[row], by_position, by_name)]
            if not candidates:
                unmatched.append(row)
            elif by_position:
                candidates.pop()
            else:
                moved.append((candidates.pop(), row))
        lost, found = sorted(row for rows in waiting.values() for row in rows), unmatched
    return PointEdits(
        np.array(found, int), np.array(lost, int), np.array(moved, int).reshape(-1, 2)
    )


def _key(row: np.ndarray, name: str, by_position: bool, by_name: bool) -> tuple[object, ...]:
    return row.tobytes() if by_position else row[0], name if by_name else None
