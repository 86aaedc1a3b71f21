from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_shapemaps.ct.tracking import carry_labels
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.samples import Patient, Scanner, device_phantom
from napari_shapemaps.volumes import VolumeSequence


@pytest.fixture(scope="module")
def phantom():
    return device_phantom(Patient("tube", rings=2, motion=2), Scanner(4, field="device", window=0))


def rings_drawn(phantom, phase):
    voxels = np.zeros(phantom.volumes.voxels.shape[1:], np.uint8)
    x, y, z = phantom.volumes.to_index(phantom.truth.wire[phase]).round().astype(int).T
    voxels[z, y, x] = phantom.truth.wire_rings
    drawn = VolumeSequence(ndimage.grey_dilation(voxels, 3)[None], phantom.volumes.affine)
    return LabelVolume(drawn, {1: Label("top", "#ff0000")})


def test_labels_stay_on_their_wire_in_every_phase(phantom):
    drawn, truth = rings_drawn(phantom, 1), phantom.truth
    carried = carry_labels(phantom.volumes, drawn, 1)
    assert (drawn.at(truth.wire[3]) == truth.wire_rings).mean() < 0.5
    for phase, wire in enumerate(truth.wire):
        assert (carried.at(wire, phase) == truth.wire_rings).mean() > 0.97
    sizes = np.count_nonzero(carried.volumes.voxels, axis=(1, 2, 3))
    assert sizes == pytest.approx(np.count_nonzero(drawn.volumes.voxels), rel=0.1)
    assert carried.legend == drawn.legend


def test_a_phase_that_shows_nothing_is_named(phantom):
    voxels = phantom.volumes.voxels[:2] * np.array([1, 0])[:, None, None, None]
    blank = replace(phantom.volumes, voxels=voxels, phases=["a", "b"])
    assert "in phase b" in carry_labels(blank, rings_drawn(phantom, 0)).volumes.notes[0]


def test_a_patch_of_a_film_drifts_with_it(film):
    volumes = film([[[1, 0, 3 * frame], [0, 1, -2 * frame]] for frame in range(3)])
    voxels = np.zeros((1, 1, 128, 128), np.uint8)
    voxels[..., 50:70, 40:60] = 7
    carried = carry_labels(volumes, LabelVolume(VolumeSequence(voxels, units="px")))
    last = carried.on_grid_of(volumes).volumes.volume(2)
    np.testing.assert_array_equal(last, np.roll(voxels[0], (-4, 6), (1, 2)))


def test_empty_labels_are_refused(phantom):
    empty = VolumeSequence(np.zeros_like(phantom.volumes.voxels[:1]), phantom.volumes.affine)
    with pytest.raises(InputError, match="labels are empty"):
        carry_labels(phantom.volumes, LabelVolume(empty))
