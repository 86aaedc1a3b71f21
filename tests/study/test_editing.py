from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.errors import InputError
from napari_shapemaps.study import annotation, editing


def members(study, segment):
    return np.flatnonzero(study.labels == segment)


def renumbered(study, numbers):
    """As if a new run had found the same segments under other numbers."""
    labels = np.array([0, *numbers])[study.segmentation.labels]
    return replace(study, segmentation=replace(study.segmentation, labels=labels))


def test_merging_renumbers_nothing_else(boxes_study):
    study = editing.merge(boxes_study, [1, 2])
    assert np.array_equal(study.labels, np.where(boxes_study.labels == 2, 1, boxes_study.labels))
    assert np.array_equal(study.corrected.by_user, boxes_study.labels == 2)


def test_splitting_undoes_a_wrong_merge(boxes_study):
    study = editing.split(editing.merge(boxes_study, [1, 2]), 1)
    assert len(set(zip(study.labels, boxes_study.labels, strict=True))) == 4
    assert len(study.segment_names) == 4


@given(st.permutations([1, 2, 3, 4]))
def test_corrections_keep_their_meaning_under_other_numbers(boxes_study, numbers):
    study = editing.rename(boxes_study, 3, "lid")
    study = editing.move(study, members(study, 1)[:2], 3)
    study = editing.move(study, members(study, 2)[:3], None)
    study = editing.move(study, members(study, 4)[:1], 0)
    again = renumbered(study, numbers)
    assert np.array_equal(again.labels, np.array([0, *numbers, 5])[study.labels])
    assert again.segment_names[numbers[2]] == "lid"


def test_corrections_survive_an_edit_a_renaming_and_a_new_run(boxes_study):
    moved, anchor = members(boxes_study, 1)[-1], members(boxes_study, 2)[-1]
    study = annotation.rename(editing.move(boxes_study, [moved], 2), moved, "odd one")
    study = annotation.delete_positions(study, [0], [anchor]).analysed()
    assert study.labels[moved] == study.labels[anchor]


def test_a_correction_whose_landmarks_are_gone_says_so(boxes_study):
    study = annotation.delete(editing.move(boxes_study, [0], 0), [0]).analysed()
    assert editing.describe_corrections(study) == [
        "Marked 1 landmark as outliers (no longer applies)"
    ]


def test_names_of_merged_segments_are_joined_until_renamed(boxes_study):
    study = editing.merge(editing.rename(editing.rename(boxes_study, 1, "a"), 2, "b"), [1, 2])
    assert study.segment_names[1] == "a + b"
    assert editing.rename(study, 1, "c").segment_names[1] == "c"


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (editing.merge, [[1]], "two or more"),
        (editing.split, [9], "no segment 9"),
        (editing.rename, [1, " "], "empty"),
        (editing.move, [[], 1], "Select"),
    ],
)
def test_impossible_corrections_are_explained(boxes_study, edit, arguments, message):
    with pytest.raises(InputError, match=message):
        edit(boxes_study, *arguments)


def test_a_new_segment_does_not_inherit_a_rejected_ones_name(boxes_study):
    study = editing.move(editing.rename(boxes_study, 4, "noise"), members(boxes_study, 4), 0)
    study = editing.move(study, members(study, 1)[:3], None)
    assert study.segment_names[4] == "Segment 4"


def test_a_cut_of_the_coupling_tree_becomes_the_segments(boxes_study):
    study = editing.rename(boxes_study, 1, "lid")
    for count in (2, 3):
        clusters = boxes_study.segment_coupling.cut(count)
        study = editing.regroup(study, clusters, "Cut")
        assert len(set(zip(study.labels, clusters, strict=True))) == len(set(clusters))
        assert len(study.segment_names) == count
    assert study.segment_names[study.labels[boxes_study.labels == 1][0]] == "lid"
    assert editing.describe_corrections(study)[1:] == ["Cut"]
