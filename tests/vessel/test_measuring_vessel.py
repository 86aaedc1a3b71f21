from dataclasses import replace

import numpy as np
import pytest

import napari_shapemaps as sm
from benchmarks.vessels import misses
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import Patient
from tests.vessel.sacs import ABDOMEN, ROUTINE, TUBE, XYZ, measured

PLAIN = replace(ROUTINE, contrast=0)


@pytest.mark.parametrize("case", [(ABDOMEN,), (TUBE,), (TUBE, PLAIN)])
def test_the_sac_and_the_seal_match_the_truth_within_their_intervals(case):
    phantom, _, vessel = measured(*case)
    sac, seal = vessel.sac.iloc[0], vessel.seals.iloc[0]
    assert vessel.has_aneurysm
    assert abs(sac.diameter_mm - phantom.sac.diameter) < min(sac.diameter_error_mm, 1)
    _, percent, stated = list(misses(phantom.sac, vessel))[1]
    assert abs(percent) < min(stated, 3)
    assert abs(seal.length_mm - phantom.sac.seal) < min(seal.length_error_mm, 2.5)
    assert np.linalg.norm(np.subtract(*vessel.largest_chord)) == pytest.approx(sac.diameter_mm)


def test_the_arteries_are_named_and_placed():
    phantom, _, vessel = measured(ABDOMEN)
    ostia = vessel.ostia.set_index("name")
    assert set(ostia.index) == set(phantom.sac.ostia)
    for name, place in phantom.sac.ostia.items():
        miss = np.linalg.norm(ostia.loc[name, XYZ].to_numpy(float) - place)
        assert miss < min(ostia.position_error_mm[name], 2)
    assert list(vessel.seals.end) == ["proximal", "distal, left limb", "distal, right limb"]
    assert vessel.sac.volume_from[0] == "lowest renal artery"


def test_without_contrast_there_is_no_lumen_and_a_note_says_so():
    vessel = measured(TUBE, PLAIN)[2]
    assert vessel.lumen.empty and vessel.ostia.empty and not vessel.lumens
    assert list(vessel.lumen) == list(measured(TUBE)[2].lumen)
    assert "no contrast" in " ".join(vessel.notes)


def test_a_graft_in_a_healthy_aorta_has_no_aneurysm():
    vessel = measured(
        replace(TUBE, rings=5, aneurysm=replace(TUBE.aneurysm, diameter=1, oval=1, lobes=0))
    )[2]
    assert not vessel.has_aneurysm
    assert "no aneurysm" in vessel.summary and "No aneurysm" in vessel.notes[0]
    assert vessel.seals.whole_branch.all()


def test_thrombus_in_the_graft_lowers_the_lumens_share():
    phantom, _, vessel = measured(Patient("tube", thrombus=3.0))
    radius = phantom.truth.diameters["body"].mean() / 2
    middle = vessel.lumen.iloc[len(vessel.lumen) // 2]
    assert (
        abs(middle.share_percent - 100 * (1 - 3.3 / radius) ** 2) < middle.share_error_percent < 6
    )
    assert "The lumen fills" in vessel.notes[-1]
    assert measured(TUBE)[2].lumen.share_percent.min() > 95


def test_its_own_label_volume_gives_the_same_figures():
    phantom, device, vessel = measured(ABDOMEN)
    labels = vessel.label_volume(phantom.volumes)
    assert labels.legend[labels.at(device.branches[0].centreline[20]).item()].name == "lumen"
    again = sm.measure_vessel(phantom.volumes, device, labels=labels)
    assert again.sac.diameter_mm[0] == pytest.approx(vessel.sac.diameter_mm[0], abs=0.5)
    assert again.sac.volume_ml[0] == pytest.approx(vessel.sac.volume_ml[0], rel=0.02)
    assert again.seals.length_mm[0] == pytest.approx(vessel.seals.length_mm[0], abs=2)


def test_what_cannot_be_measured_is_refused_with_its_cause():
    phantom, device, _ = measured(TUBE)
    volumes = phantom.volumes
    far = volumes.affine.copy()
    far[:3, 3] += 500
    empty = sm.LabelVolume(replace(volumes, voxels=np.zeros(volumes.voxels.shape, np.uint8)))
    for arguments, message in (
        ((replace(volumes, modality="MR"), device), "only in a CT"),
        ((replace(volumes, affine=far), device), "outside the scan"),
        ((volumes, None), "find_device"),
        ((volumes, device, volumes.voxels), "LabelVolume"),
        ((volumes, device, empty), "No label lies around"),
    ):
        with pytest.raises(InputError, match=message):
            sm.measure_vessel(*arguments)
