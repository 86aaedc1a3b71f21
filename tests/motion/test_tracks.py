import numpy as np
import pytest

from napari_shapemaps import LandmarkSequence
from napari_shapemaps.motion import FAMILIES, AlignedTracks, MotionFitter
from tests.scenes import driven_past, sliding_rings


def tracks_of(coords, model="similarity"):
    return AlignedTracks.of(LandmarkSequence(coords), FAMILIES[model])


def test_denoising_keeps_the_time_courses_that_move_and_the_tracks_that_stray():
    rng = np.random.default_rng(0)
    coords = sliding_rings(rng, [1, 1, 1], per_ring=80)[0]
    coords[3, :10] += 1.0
    coords[5, 100:140] = np.nan
    tracks = tracks_of(coords)
    denoised = tracks.denoised(0.02 / tracks.unit)
    assert denoised.changes <= 2
    assert denoised.white_noise * tracks.unit == pytest.approx(0.02, rel=0.1)
    assert (denoised.counts[10:] == 3 * denoised.changes).all()
    moves = np.linalg.norm(denoised.points - tracks.points, axis=1).max(0) * tracks.unit
    assert moves.max() < 0.15


def test_a_fault_in_one_of_many_examples_is_among_those_chosen():
    coords = sliding_rings(np.random.default_rng(0), [1.0], phases=3000)[0]
    coords[1234, 7] += 1.0
    tracks = tracks_of(coords)
    apart = np.linalg.norm(tracks.points[..., 7] - tracks.points[..., 8], axis=1) * tracks.unit
    assert len(apart) == 100
    assert np.ptp(apart) > 0.3


def test_a_street_is_one_body_to_a_camera_that_drives_into_it():
    pixels, labels = driven_past(np.random.default_rng(0))
    tracks = tracks_of(pixels, "camera")
    fitter = MotionFitter(tracks, FAMILIES["camera"], 0.3 / tracks.unit)
    assert fitter.fit(np.flatnonzero(labels == 1)).error * tracks.unit < 0.36
