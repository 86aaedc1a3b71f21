import numpy as np
import pytest

from napari_shapemaps.ct.tracking import track_landmarks
from napari_shapemaps.volumes import VolumeSequence

PITCH, RINGS = 14, 5
"""In voxels of 0.7 mm."""


def stepping(*steps, kept=slice(None)):
    """Identical rings that step so many slices along their axis, and points on their wire."""
    z, y, x = np.indices((PITCH * RINGS + 50, 50, 50))
    radial = np.hypot(x - 25, y - 25) - 13
    along = z - 30 - 3 * np.sin(5 * np.arctan2(y - 25, x - 25))
    along -= PITCH * np.clip((along / PITCH).round(), 0, RINGS - 1)
    rings = 2000 * np.exp(-(radial**2) / 1.5 - along**2 / 3)
    voxels = np.array([np.roll(rings, step, 0) for step in (0, *steps)])
    voxels += np.random.default_rng(0).normal(0, 20, voxels.shape)
    ring, angle = np.divmod(np.arange(0, 2 * np.pi * RINGS, 0.3), 2 * np.pi)
    wire = np.c_[13 * np.cos(angle), 13 * np.sin(angle), PITCH * ring + 3 * np.sin(5 * angle)]
    truth = wire + np.array([(25, 25, 30 + step) for step in (0, *steps)])[:, None]
    start, stop, _ = kept.indices(len(z))
    whole = VolumeSequence(voxels, np.diag([0.7, 0.7, 0.7, 1]))
    seen = (truth[0, :, 2] > start) & (truth[0, :, 2] < stop - 1)
    return whole.cropped((0, 0, start), (50, 50, stop)), 0.7 * truth[:, seen]


@pytest.mark.parametrize("steps", [(9, 4), (-10, 0), (PITCH, 6)])
def test_a_step_of_more_than_half_a_ring_is_told_by_the_ends(steps):
    volumes, truth = stepping(*steps)
    found = track_landmarks(volumes, truth[0])
    assert np.abs(found.coords - truth).max() < 0.2
    assert found.confidence.min() > 0.8
    assert not found.notes


def test_a_landmark_alone_in_the_middle_finds_its_ring_too():
    volumes, truth = stepping(9)
    assert np.abs(track_landmarks(volumes, truth[0, 50]).coords[:, 0] - truth[:, 50]).max() < 0.2


def test_without_ends_in_view_the_step_is_called_doubtful():
    volumes, truth = stepping(8, kept=slice(40, 78))
    found = track_landmarks(volumes, truth[0])
    wrong = np.linalg.norm(found.coords - truth, axis=-1) > 2
    assert not (wrong & (found.confidence > 0.5)).any()
    assert "look-alike" in found.notes[0]


def test_a_ring_that_leaves_the_scan_is_not_replaced_by_the_next():
    volumes, truth = stepping(-5, kept=slice(40, None))
    found = track_landmarks(volumes, truth[0])
    assert np.nanmax(np.abs(found.coords - truth)) < 1
    assert 0 < found.missing[1].mean() < 0.3
