from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_shapemaps.io import write_volumes
from tests.tubes import tube_phantom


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
