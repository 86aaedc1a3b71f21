import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.plugin.session.point_edits import find_edits

ROWS = np.column_stack([np.repeat([0.0, 1], 4), np.random.default_rng(0).normal(size=(8, 2))])
NAMES = np.array([*"abcd"] * 2, dtype=object)


@given(st.sets(st.integers(0, 7)))
def test_removals_are_found_even_when_names_were_cut_from_the_end(removed):
    rows = np.delete(ROWS, list(removed), axis=0)
    edits = find_edits(ROWS, NAMES, rows, NAMES[: len(rows)])
    assert (set(edits.removed), edits.added.size, edits.moved.size) == (removed, 0, 0)


def test_an_added_point_with_a_borrowed_name_is_new():
    edits = find_edits(ROWS, NAMES, np.vstack([ROWS, (1, 5, 5)]), np.append(NAMES, "b"))
    assert (edits.added.tolist(), edits.moved.size) == ([8], 0)


def test_a_moved_point_keeps_its_row():
    rows = ROWS.copy()
    rows[5, 1:] += 1
    assert find_edits(ROWS, NAMES, rows, NAMES).moved.tolist() == [[5, 5]]


def test_names_tell_coincident_points_apart():
    rows = np.zeros((3, 3))
    assert find_edits(rows, NAMES[:3], rows[:2], NAMES[[0, 2]]).removed.tolist() == [1]
