from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.report import cautions
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_truth
from napari_shapemaps.study import (
    Study,
    compare_visits,
    device_editing,
    in_order_of_time,
    visits_table,
)
from napari_shapemaps.visits import NotComparable
from tests.tubes import followed_study, tube_visit


def test_scans_and_studies_compare_alike_and_a_crop_hides_no_bone():
    study = followed_study()
    rings = compare_visits(tube_visit(), tube_visit(6, 1.5)).rings
    np.testing.assert_allclose(rings["migration_mm"], 6, atol=0.3)
    before, after = (
        device_truth(Patient("tube", rings=4), Scanner(phases=1), follow_up).ring_diameters[0]
        for follow_up in (FollowUp(), FollowUp(6, 1.5))
    )
    np.testing.assert_allclose(rings["diameter_change_mm"], after - before, atol=0.1)
    indices = study.volumes.to_index(study.device.points)
    cropped = study.cropped(
        (tuple(indices.min(0).astype(int) - 3), tuple(indices.max(0).astype(int) + 4))
    )
    pd.testing.assert_frame_equal(compare_visits(cropped, study.visits[0].study).rings, rings)


def test_a_comparison_is_saved_with_its_corrections(tmp_path):
    study = followed_study()
    study = study.with_visit(study.visits[0].study, 400, pairs=((1, 0),), start=np.eye(4))
    study.save(tmp_path / "a.shapemap")
    again = Study.load(tmp_path / "a.shapemap")
    pd.testing.assert_frame_equal(visits_table(again), visits_table(study))
    assert again.visits[1].options["pairs"] == ((1, 0),)
    np.testing.assert_array_equal(again.visits[1].options["start"], np.eye(4))
    np.testing.assert_array_equal(again.visits[0].study.volumes.voxels, tube_visit(6, 1.5).voxels)


def test_a_new_name_keeps_the_changes_and_new_rings_drop_them():
    study = followed_study()
    assert visits_table(device_editing.rename_ring(study, 1, "neck"))["name"][0] == "neck"
    study = study.with_visit(study.visits[0].study, pairs=((1, 1),), level_shift=0)
    first, second = device_editing.merge_rings(study, [1, 2]).visits
    assert (first.change, first.days, second.options) == (None, 370, {"level_shift": 0})


def test_another_patient_is_refused_without_costing_the_other_results():
    study = followed_study().with_visit(tube_visit(patient=3))
    with pytest.raises(NotComparable, match="Visit 3"):
        study.compared()
    assert study.compared(only=0) is study
    study = study.analysed()
    assert [bool(visit.refusal) for visit in study.visits] == [False, True]
    assert set(visits_table(study)["visit"]) == {2}


def test_an_order_that_rests_on_nothing_is_among_the_cautions():
    study = followed_study()
    study = study.with_visit(
        study.visits[0].study, index=0, registration=study.visits[0].change.registration
    )
    study, order = in_order_of_time(study, [Path("a.nii"), Path("b.nii")])
    assert order.places == [0, 1] and "the order given is used" in cautions(study.compared())[0]
