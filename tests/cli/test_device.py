from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.io import write_volumes
from tests.tubes import tube_phantom, tube_visit


def test_one_phase_gives_the_ring_table_and_the_profile(shapemaps):
    phantom = tube_phantom(phases=1)
    write_volumes(phantom.volumes, "ct.nii")
    run = shapemaps("device", "ct.nii", "--out", "out")
    assert (run.status, "3 rings" in run.out, "±" in run.out) == (0, True, True)
    diameters = pd.read_csv("out/rings.csv")["diameter_mm"]
    np.testing.assert_allclose(diameters, phantom.truth.ring_diameters[0], atol=0.2)
    assert pd.read_csv("out/profile.csv")["position_mm"].diff().max() <= 1
    assert not Path("out/segments.csv").exists()
    assert "--overwrite" in shapemaps("device", "out/study.shapemap", "--out", "out").err


def test_a_scan_without_a_device_is_refused_with_the_way_on(shapemaps):
    volumes = tube_phantom().volumes
    noise = np.random.default_rng(0).normal(0, 20, (3, 30, 30, 30)) - 1000 * (np.arange(30) < 3)
    write_volumes(replace(volumes, voxels=noise.astype(np.int16), phases=()), "ct.nii")
    for command in ("device", "segment", "track"):
        run = shapemaps(command, "ct.nii", "--out", "out.csv")
        assert (run.status, "--tissue" in run.err, Path("out.csv").exists()) == (1, True, False)


def test_landmarks_have_no_device(shapemaps, phantom_files):
    assert "brings no scan" in shapemaps("device", phantom_files.landmarks, "-o", "out").err


def test_the_real_ct_gives_its_body_and_both_limbs(shapemaps, public_data):
    run = shapemaps(
        "device", public_data / "stent-ct" / "stent.npz", "--volumes", "none", "-o", "out"
    )
    assert (run.status, "lengths are in voxels" in run.err) == (0, True)
    profile = pd.read_csv("out/profile.csv")
    assert set(profile["branch"]) == {"body", "left limb", "right limb"}
    assert set(profile["length_units"]) == {"px"}


def test_a_comparison_is_saved_and_takes_further_visits(shapemaps):
    write_volumes(tube_visit(), "DOE_first.nii")
    write_volumes(tube_visit(6, 1.5), "DOE_later.nii")
    run = shapemaps("compare", "DOE_first.nii", "DOE_later.nii", "--days", 30, "-o", "out")
    assert (run.status, "Migration (mm)" in run.out) == (0, True)
    again = "compare", "out/study.shapemap", "DOE_first.nii", "--days", 400, "--overwrite"
    assert shapemaps(*again, "-o", "out").status == 0
    means = pd.read_csv("out/visits.csv").groupby(["visit", "days"])["migration_mm"].mean()
    assert means.to_dict() == pytest.approx({(2, 30): 6, (3, 400): 0}, abs=0.3)
    assert not [path for path in Path("out").iterdir() if b"DOE_" in path.read_bytes()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["first.nii"], "two visits"),
        (["first.nii", "first.nii", "--days", "30,60"], "each later visit"),
        (["first.nii", "first.nii", "--days", "-30"], "0 or more days"),
        (["first.nii", "other.nii"], "Visit 2: "),
    ],
)
def test_what_cannot_be_compared_is_refused(shapemaps, arguments, cause):
    write_volumes(tube_visit(), "first.nii")
    write_volumes(tube_visit(patient=3), "other.nii")
    run = shapemaps("compare", *arguments, "-o", "out")
    assert (run.status, cause in run.err, Path("out").exists()) == (1, True, False)
