from dataclasses import replace

import numpy as np
import pytest

from napari_shapemaps.ct.tracking import track_landmarks
from napari_shapemaps.samples import Patient, Scanner, device_phantom

SCANNER = Scanner(phases=8, field="device", window=0.18, modulation=2)


def scanned(pattern="zigzag", seed=0, **settings):
    phantom = device_phantom(Patient("tube", seed, pattern, rings=3), replace(SCANNER, **settings))
    return phantom.volumes, phantom.truth.landmarks(45).coords


def errors(found, truth):
    return np.linalg.norm(found.coords - truth, axis=-1)[1:]


@pytest.fixture(scope="module")
def smeared():
    return scanned()


@pytest.fixture(scope="module")
def tracked(smeared):
    volumes, truth = smeared
    return track_landmarks(volumes, truth[0])


def test_undoing_the_artefact_takes_away_much_of_the_error(smeared, tracked):
    volumes, truth = smeared
    as_it_looks = track_landmarks(replace(volumes, modality="MR"), truth[0])
    undone, left_in = ((found.coords - truth).std(0) for found in (tracked, as_it_looks))
    assert undone.mean() < 0.7 * np.nanmean(left_in)


def test_the_slices_may_be_stored_in_any_direction(smeared, tracked):
    volumes, truth = smeared
    coronal = replace(
        volumes, voxels=volumes.voxels.swapaxes(1, 2), affine=volumes.affine[:, [0, 2, 1, 3]]
    )
    assert errors(track_landmarks(coronal, truth[0]), tracked.coords).mean() < 0.01


@pytest.mark.parametrize(
    ("pattern", "settings"),
    [
        ("zigzag", {"window": 0}),
        ("zigzag", {"window": 0.2, "contrast": 0}),
        ("hoop", {"window": 0.12}),
        ("lattice", {"window": 0.15, "spacing": (0.7, 0.7, 1.0), "noise_hu": 40}),
    ],
)
def test_the_stated_uncertainty_is_the_error_that_is_made(pattern, settings):
    volumes, truth = scanned(pattern, seed=21, **settings)
    found = track_landmarks(volumes, truth[0])
    assert found.missing.mean() < 0.01
    seen = ~found.missing[1:]
    error, stated = errors(found, truth)[seen], found.uncertainty[1:][seen]
    amplitude = np.linalg.norm(truth - truth[:, None], axis=-1).max((0, 1)).mean()
    assert error.mean() < 0.07 * amplitude
    assert 0.5 < error.mean() / stated.mean() < 1.5
    assert 0.5 < np.median(error) / found.noise_floor < 1.5
    assert (error < 3 * stated).mean() > 0.95
