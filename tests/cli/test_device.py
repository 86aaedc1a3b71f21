from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.io import read_volumes, write_volumes
from napari_shapemaps.study import compare_visits
from napari_shapemaps.visits import NotComparable
from tests.dicom_sets import write_scan
from tests.tubes import skip_charts, tube_phantom, tube_visit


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
    write_volumes(tube_visit(2), "DOE_last.nii")
    again = "compare", "out/study.shapemap", "DOE_last.nii", "--days", 400, "--overwrite"
    assert shapemaps(*again, "-o", "out").status == 0
    means = pd.read_csv("out/visits.csv").groupby(["visit", "days"])["migration_mm"].mean()
    assert means.to_dict() == pytest.approx({(2, 30): 6, (3, 400): 2}, abs=0.3)
    assert not [path for path in Path("out").iterdir() if b"DOE_" in path.read_bytes()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["first.nii"], "two visits"),
        (["first.nii", "first.nii", "--days", "30,60"], "each later visit"),
        (["first.nii", "first.nii", "--days", "-30"], "0 or more days"),
        (["first.nii", "other.nii"], "Visit 2: "),
        (["first.nii", "./first.nii"], "the same scan"),
        (
            ["first.nii", "other.nii", "--visit", "2y", "--visit", "1y", "--days", "9"],
            "comes after",
        ),
        (["first.nii", "other.nii", "--visit", "a", "--visit", "4 March 2024"], "identify"),
    ],
)
def test_what_cannot_be_compared_is_refused(shapemaps, arguments, cause):
    write_volumes(tube_visit(), "first.nii")
    write_volumes(tube_visit(patient=3), "other.nii")
    run = shapemaps("compare", *arguments, "-o", "out")
    assert (run.status, cause in run.err, Path("out").exists()) == (1, True, False)


def test_visits_are_put_in_the_order_of_their_dates_and_named(shapemaps, monkeypatch):
    skip_charts(monkeypatch)
    for name, scan, day in ("a", tube_visit(6, 1.5), "20250220"), ("b", tube_visit(), "20240304"):
        write_scan(Path(name), scan.voxels, scan.affine, StudyDate=day)
    with pytest.raises(NotComparable, match="older than the baseline"):
        compare_visits(read_volumes("a"), read_volumes("b"))
    run = shapemaps(
        "compare", "a", "b", "--patient", "P7", "--visit", "x", "--visit", "y", "-o", "out"
    )
    assert (run.status, "the order is b, a" in run.err) == (0, True)
    top = pd.read_csv("out/visits-endpoints.csv").set_index("endpoint").loc["top_migration"]
    assert (top["pseudonym"], top["visit_name"], top["days"]) == ("P7", "x", 353)
    assert top["change"] == pytest.approx(6, abs=0.3)
    assert "P7: y to x, 353 days later" in Path("out/report.html").read_text(encoding="utf-8")
