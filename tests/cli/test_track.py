from pathlib import Path

import numpy as np
import pytest

from napari_shapemaps.io import read_landmarks, write_landmarks, write_volumes
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence


@pytest.fixture
def truth(phantom):
    return phantom.wire.select(slice(None, None, 45))


def test_seeds_are_followed_from_their_phase_in_the_order_given(shapemaps, phantom_files, truth):
    write_landmarks(truth.select(examples=3), "seeds.csv")
    options = "--seeds", "seeds.csv", "--phase-order", "1,4,2", "--seed-phase", 2
    run = shapemaps("track", phantom_files.ct, *options, "--out", "tracked.csv")
    assert "Noise floor" in run.out
    tracked = read_landmarks("tracked.csv")
    assert tracked.names == truth.names
    assert np.linalg.norm(tracked.coords - truth.coords[[0, 3, 1]], axis=-1).mean() < 0.15


def test_only_the_crop_box_is_searched(shapemaps, phantom_files, truth):
    ring = truth.coords[0, truth.labels == 1]
    low, high = ring.min(0) - 4, ring.max(0) + 4
    box = ",".join(map(str, [*high, *low]))
    shapemaps("track", phantom_files.ct, "--crop", box, "--count", 30, "-o", "ring.shapemap")
    study = Study.load("ring.shapemap")
    points = study.landmarks.coords[0]
    assert len(points) > 20
    assert ((points > low - 1) & (points < high + 1)).all()
    assert study.volumes.voxels.size < study.scan.whole.voxels.size


def test_only_the_mask_is_searched_whatever_its_grid(shapemaps, phantom_files, truth):
    ring = truth.coords[0, truth.labels == 1]
    low, size = ring.min(0) - 2, np.ceil(np.ptp(ring, axis=0) / 2 + 3).astype(int)
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = low
    write_volumes(VolumeSequence(np.ones((1, *size[::-1]), "u1"), affine), "mask.nrrd")
    shapemaps("track", phantom_files.ct, "--mask", "mask.nrrd", "--count", 30, "-o", "ring.npz")
    points = read_landmarks("ring.npz").coords[0]
    assert len(points) > 20
    assert ((points > low - 2) & (points < low + 2 * size)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "taken.csv"], "--overwrite"),
        (["-o", "tracks.doc"], "tracks.doc"),
        (["-o", "a.csv", "--phase-order", "0,1"], "from 1 to 5"),
        (["-o", "a.csv", "--crop", "1,2,3"], "6 numbers"),
        (["-o", "a.csv", "--crop", "left"], "takes numbers"),
        (["-o", "a.csv", "--crop", "900,900,900,990,990,990"], "no voxels"),
        (["-o", "a.csv", "--seed-phase", 2], "needs --seeds"),
    ],
)
def test_mistakes_are_refused_before_the_work(
    shapemaps, phantom_files, monkeypatch, options, cause
):
    monkeypatch.setattr("napari_shapemaps.study.detected", pytest.fail)
    Path("taken.csv").write_text("mine")
    run = shapemaps("track", phantom_files.ct, *options)
    assert (run.status, cause in run.err) == (1, True)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
