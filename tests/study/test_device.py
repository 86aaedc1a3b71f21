from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from napari_shapemaps.device import NoDevice
from napari_shapemaps.errors import InputError
from napari_shapemaps.study import (
    Study,
    annotation,
    describe_corrections,
    device_editing,
    measured_if_present,
    on_scan,
)
from napari_shapemaps.volumes import VolumeSequence
from tests.device.cases import STILL, found, tube
from tests.tubes import tube_phantom, tube_study


@pytest.fixture
def study():
    return tube_study()


@pytest.fixture(scope="module")
def no_metal():
    """Soft blobs that sway, in Hounsfield units."""
    rng = np.random.default_rng(0)
    grid, centres = np.indices((36, 36, 36)).T, rng.uniform(8, 28, (25, 3))
    phases = [
        sum(np.exp(-((grid - centre - [shift, 0, 0]) ** 2).sum(-1) / 10) for centre in centres)
        for shift in (0, 0.5, 1, 0.5)
    ]
    voxels = 150 * np.array(phases) - 100 + rng.normal(0, 3, (4, 36, 36, 36))
    return VolumeSequence(voxels, modality="CT")


def test_one_step_goes_from_the_scan_to_rings_and_segments(study):
    truth = tube_phantom().truth
    rings = study.device_measures.rings
    np.testing.assert_allclose(rings["diameter_mm"], truth.ring_diameters.mean(0), atol=0.2)
    nearest = KDTree(truth.wire[0]).query(study.landmarks.coords[0])[1]
    assert study.landmark_rings.tolist() == truth.wire_rings[nearest].tolist()
    assert study.ring_coupling.parts.tolist() == [1, 2, 3]
    assert study.analysed() is study
    assert "3 rings" in repr(study)


def test_no_segment_is_measured_as_a_ring_beside_a_device(study):
    assert study.motion().segments.filter(regex="diameter|pulsatility").columns.empty


def test_a_landmark_that_is_lost_in_the_devices_phase_still_knows_its_ring(study):
    lost = annotation.delete_positions(study, [study.device.phase], [0])
    assert lost.landmark_rings[0] == study.landmark_rings[0] > 0


def test_one_phase_gives_the_static_measures():
    study = Study.of(volumes=tube_phantom().volumes.reordered([0])).analysed()
    rings = study.device_measures.rings
    assert (len(rings), study.landmarks, study.segmentation) == (3, None, None)
    assert rings["pulsatility_mm"].isna().all()


def test_a_ct_without_a_device_says_so_unless_tissue_is_wanted(no_metal):
    for volumes in (no_metal, no_metal.reordered([0])):
        with pytest.raises(NoDevice):
            Study.of(volumes=volumes).analysed()
    study = Study.of(volumes=no_metal, tissue=True, count=20).analysed()
    assert (study.device, study.analysed() is study) == (None, True)
    assert np.median(np.ptp(study.landmarks.coords, axis=0).max(1)) == pytest.approx(1, abs=0.15)


def test_mr_and_the_users_seeds_need_no_device(no_metal):
    mr = Study.of(volumes=replace(no_metal, modality="MR"), count=20).analysed()
    seeded = Study.of(mr.landmarks.select(examples=0), no_metal).analysed()
    assert seeded.landmarks.names == mr.landmarks.names
    assert seeded.segmentation is not None


def test_renaming_drops_nothing_and_flipping_only_the_measures(study):
    named = device_editing.rename_ring(study, 1, "neck")
    assert named.device_measures.rings["name"][0] == "neck"
    assert named.device_measures.neighbours["first"][0] == "neck"
    flipped = device_editing.flip_direction(named)
    assert (flipped.device_measures, flipped.segmentation) == (None, study.segmentation)
    assert flipped.measured().device_measures.rings["name"].tolist()[-1] == "neck"
    assert flipped.landmark_rings.tolist() == (4 - study.landmark_rings).tolist()
    assert len(describe_corrections(flipped)) == 2


def test_merging_and_splitting_keep_the_map(study):
    merged = device_editing.merge_rings(study, [1, 2])
    assert (merged.segmentation, merged.shape_map) == (None, study.shape_map)
    again = device_editing.split_ring(merged, 1)
    assert again.landmark_rings.tolist() == study.landmark_rings.tolist()


def test_rows_become_rings_that_are_measured_anew():
    volumes, _, mesh = found(tube(rings=4, packing="touching", seed=5), replace(STILL, blur=0.6))
    study = device_editing.rows_to_rings(Study.of(volumes=volumes).with_device(mesh).measured())
    assert study.device_measures is None
    assert len(study.measured().device_measures.rings) == 4


def test_landmarks_leave_and_return_with_their_metal(study):
    staying = study.landmark_rings != 3
    without = device_editing.leave_out(study, study.device.rings[2].centre)
    assert without.landmarks.names == study.landmarks.select(staying).names
    back = device_editing.take_in(without, len(without.device.other_metal) - 1).analysed()
    np.testing.assert_array_equal(
        back.landmarks.coords[:, : staying.sum()], without.landmarks.coords
    )
    assert set(back.landmark_rings[staying.sum() :]) == {3}
    assert back.analysed() is back


def test_a_crop_drops_the_device_only_if_it_cuts_it_or_may_have(study):
    assert study.cropped_to_landmarks(margin=4).device_measures is study.device_measures
    x, y, z = study.volumes.voxels.shape[:0:-1]
    half = study.cropped(((0, 0, 0), (x, y, z // 2)))
    assert half.device is None
    assert half.with_device_found().cropped(None).device is None


def test_the_device_follows_its_phase_into_a_new_order(study):
    rolled = study.reordered([1, 2, 3, 4, 5, 0])
    assert rolled.device.phase == (study.device.phase - 1) % 6
    assert rolled.landmark_rings.tolist() == study.landmark_rings.tolist()
    assert study.reordered([p for p in range(6) if p != study.device.phase]).device is None


def test_a_corrected_device_outlasts_any_crop_and_the_loss_of_its_phase(study):
    named = device_editing.rename_ring(replace(study.without_segments(), landmarks=None), 1, "seal")
    x, y, z = study.volumes.grid_size
    cut = named.cropped(((0, 0, 0), (x, y, z // 2)))
    assert "kept and measured whole" in cut.notes[-1]
    kept = [
        phase for phase in range(6) if phase not in (study.device.phase, study.device.phase - 1)
    ]
    fewer = cut.reordered(kept[::-1]).measured()
    assert fewer.device.corrections == named.device.corrections
    assert fewer.device_measures.rings["name"].tolist() == ["seal", "body 2", "body 3"]
    expected = study.device_measures.ring_centres[kept[::-1]]
    np.testing.assert_allclose(fewer.device_measures.ring_centres, expected, atol=0.1)
    assert cut.cropped(None).notes == named.notes
    assert named.configured(box=((0, 0, 0), (9, 9, 9))).device is named.device


def test_a_device_that_was_corrected_in_a_small_crop_says_so_in_a_larger_one(study):
    x, y, z = study.volumes.grid_size
    half = Study.of(volumes=study.volumes).cropped(((0, 0, 0), (x, y, z // 2 + 6)))
    whole = device_editing.mark_reviewed(half.with_device_found()).cropped(None)
    assert "found in a smaller crop" in whole.notes[-1]


def test_a_review_keeps_all_results_is_saved_and_ends_with_a_correction(study, tmp_path):
    reviewed = device_editing.mark_reviewed(study)
    assert (reviewed.device_measures, reviewed.segmentation) == (
        study.device_measures,
        study.segmentation,
    )
    reviewed.save(tmp_path / "a.shapemap", embed_scan=False)
    assert Study.load(tmp_path / "a.shapemap").device.reviewed
    assert not device_editing.rename_ring(reviewed, 1, "seal").device.reviewed


def test_a_ring_that_was_left_out_is_itself_again_after_saving(study, tmp_path):
    without = device_editing.leave_out(study, study.device.rings[2].centre)
    without.save(tmp_path / "a.shapemap", embed_scan=False)
    back = device_editing.take_in(
        Study.load(tmp_path / "a.shapemap"), len(study.device.other_metal)
    )
    assert back.device.rings[2].identity == study.device.rings[2].identity


def test_a_false_device_is_removed_and_not_found_again(study):
    removed = measured_if_present(device_editing.remove_branch(study, "body"))
    assert (removed.device, removed.has_landmarks) == (None, False)


def test_the_corrected_device_and_its_measures_are_saved(study, tmp_path):
    study = device_editing.rename_ring(study, 2, "=neck")
    study.save(tmp_path / "a.shapemap", embed_scan=False)
    again = Study.load(tmp_path / "a.shapemap")
    assert (again.ring_names, again.scan) == (study.ring_names, None)
    assert describe_corrections(again) == describe_corrections(study)
    np.testing.assert_array_equal(again.device.points, study.device.points)
    for name in ("rings", "neighbours", "profile", "branches"):
        tables = (getattr(each.device_measures, name) for each in (again, study))
        pd.testing.assert_frame_equal(*tables)
    assert again.with_volumes(study.volumes).device_measures is again.device_measures
    other = replace(study.volumes, voxels=study.volumes.voxels + 1)
    assert study.with_volumes(other).device is None


def test_a_scan_on_another_grid_is_taken_only_if_it_shows_the_device(study):
    recut = study.volumes.cropped((1, 1, 1), study.volumes.voxels.shape[:0:-1])
    moved = on_scan(study, recut)
    assert (moved.device, moved.device_measures) == (study.device, None)
    slid = replace(recut, affine=recut.affine + 2 * np.eye(4, k=1) * [0, 0, 0, 1])
    with pytest.raises(InputError, match="of another scan"):
        on_scan(study, slid)
