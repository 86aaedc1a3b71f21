import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Layer
from scipy.spatial.transform import Rotation

import napari_shapemaps as sm
from napari_shapemaps.plugin.layers import (
    Frame,
    input_layers,
    label_layers,
    landmarks_from_layer,
)
from napari_shapemaps.study import Study, mask_on


@st.composite
def studies(draw):
    """Landmarks on numbered voxels of a grid that is turned, flipped, tilted and cropped."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * rng.uniform(0.4, 2, 3)
    affine[:3, :3] *= rng.choice([-1, 1], 3)
    affine[:3, 2] += draw(st.sampled_from([0, 0.2])) * affine[:3, 1]
    affine[:3, 3] = rng.normal(size=3) * 300
    shape = (2, draw(st.sampled_from([1, 2, 9])), 14, 16)
    volumes = sm.VolumeSequence(np.arange(np.prod(shape)).reshape(shape), affine)
    indices = rng.integers((2, 3, 0), shape[:0:-1], (2, 5, 3))
    study = Study.of(sm.LandmarkSequence(volumes.to_world(indices), units="mm"), volumes)
    values = volumes.voxels[np.arange(2)[:, None], *np.moveaxis(indices, -1, 0)[::-1]]
    return study.cropped(((2, 3, 0), (99, 99, 99))), values.ravel()


@given(studies())
def test_points_sit_on_their_voxels(case):
    study, values = case
    image, points = (Layer.create(*data) for data in input_layers(study))
    indices = np.array([image.world_to_data(points.data_to_world(row)) for row in points.data])
    assert indices == pytest.approx(indices.round(), abs=1e-6)
    assert np.array_equal(image.data[tuple(indices.round().astype(int).T)], values)


@given(studies())
def test_the_scan_is_never_mirrored(case):
    assert np.linalg.det(Frame.of(case[0]).matrices[0]) > 0


@given(studies())
def test_writers_get_patient_coordinates_back(case):
    layer = Layer.create(*input_layers(case[0])[-1])
    landmarks, _ = landmarks_from_layer(*layer.as_layer_data_tuple())
    assert landmarks.coords == pytest.approx(case[0].landmarks.coords)


@given(studies())
def test_a_painted_mask_covers_the_voxels_it_was_painted_on(case):
    study = case[0]
    data, keywords, _ = input_layers(study)[0]
    placement = {key: keywords[key] for key in ("scale", "translate")}
    layer = Layer.create((data % 3 == 0).astype(np.uint8), placement, "labels")
    mask = mask_on(study.volumes, label_layers.labels_from_layer(layer, study).of_phase(1))
    assert np.array_equal(mask, study.volumes.volume(1) % 3 == 0)


def test_an_axial_scan_is_shown_in_patient_coordinates():
    affine = np.array([[-0.5, 0, 0, 90], [0, -0.7, 0, 20], [0, 0, 2, -300], [0, 0, 0, 1]])
    study = Study.of(volumes=sm.VolumeSequence(np.zeros((2, 4, 5, 6)), affine))
    assert Frame.of(study).to_view(np.array([1.0, 2, 3])) == pytest.approx([3, 2, 1])
