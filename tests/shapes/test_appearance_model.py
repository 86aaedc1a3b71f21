import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from napari_shapemaps import (
    LandmarkSequence,
    ShapeMapsError,
    VolumeSequence,
    fit_appearance_model,
    fit_eigen_images,
)
from napari_shapemaps.samples import leaf_pictures
from napari_shapemaps.shapes import fit_similarity

LEAVES = leaf_pictures(count=24, size=128)
TRAINING = LEAVES.landmarks.select(examples=slice(20)), LEAVES.images[:20]


@pytest.fixture(scope="module")
def model():
    return fit_appearance_model(*TRAINING)


def test_a_training_image_is_rebuilt_exactly(model):
    fit = model.project(*TRAINING, example=3)
    np.testing.assert_allclose(fit.scores, model.combined.scores[3], atol=0.5)
    assert fit.error < 0.01 and fit.shape_error < 0.01


def test_new_images_are_rebuilt_better_than_by_eigen_images(model):
    plain = fit_appearance_model(*TRAINING, warp=False)
    for example in range(20, 24):
        warped, unwarped = (
            m.project(LEAVES.landmarks, LEAVES.images, example, 8) for m in (model, plain)
        )
        assert warped.error < 0.6 * unwarped.error


def test_lighting_changes_no_score(model):
    dimmed = LEAVES.images * 0.5 + 30
    bright, dim = (model.project(LEAVES.landmarks, i, 22) for i in (LEAVES.images, dimmed))
    np.testing.assert_allclose(dim.scores, bright.scores, atol=0.1)
    assert dim.error == pytest.approx(bright.error / 2, rel=1e-3)


def test_shape_and_texture_weigh_the_same(model):
    assert model.combined.variances.sum() == pytest.approx(2 * model.texture.variances.sum())


def test_a_synthetic_image_warps_back_to_its_own_scores(model):
    image, shape = model.synthesise([2, -1.5])
    pixels = LandmarkSequence([(shape - model.frame.origin) / model.frame.spacing])
    filled = np.where(np.isnan(image), np.nanmean(image, (0, 1)), image)
    found = model.project(pixels, [filled], modes=2).scores / model.combined.variances[:2] ** 0.5
    np.testing.assert_allclose(found, [2, -1.5], atol=0.15)


def test_parts_vary_alone(model):
    image, shape = model.synthesise([3], "texture")
    np.testing.assert_allclose(shape, model.shape.mean)
    assert np.nanmax(np.abs(image - model.synthesise()[0])) > 10
    np.testing.assert_allclose(model.synthesise([3], "shape")[1], model.shape.shape_at([3]))


def test_files_give_the_model_of_their_arrays(model, tmp_path):
    landmarks = LEAVES.saved(tmp_path)
    landmarks = replace(landmarks, images=[*landmarks.images[:20], *[None] * 4])
    from_files = fit_appearance_model(landmarks)
    np.testing.assert_allclose(from_files.variance_ratio, model.variance_ratio)
    assert from_files.notes == ("Left out 4 examples that have no image.",)
    (tmp_path / "leaf_02.png").unlink()
    with pytest.raises(ShapeMapsError, match=r"leaf_02\.png: is not there"):
        fit_appearance_model(landmarks)


def test_grey_is_the_luma_of_colour():
    asked = fit_appearance_model(*TRAINING, colour=False)
    given = fit_appearance_model(TRAINING[0], TRAINING[1] @ [0.299, 0.587, 0.114])
    np.testing.assert_allclose(asked.texture.mean, given.texture.mean, atol=1e-3)
    assert asked.synthesise()[0].ndim == 2


def test_an_outline_leaves_out_the_background_in_its_hollows():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    star = (np.resize([40, 20], 12) * [np.cos(angles), np.sin(angles)]).T + 64
    landmarks = LandmarkSequence(star + np.random.default_rng(0).normal(0, 0.1, (20, 12, 2)))
    inside, hull = (
        fit_appearance_model(landmarks, TRAINING[1], region=r).frame for r in ("auto", "hull")
    )
    assert inside.n_pixels == pytest.approx(12 * 40 * 20 * np.sin(np.pi / 6) / 2, rel=0.03)
    assert hull.n_pixels == pytest.approx(6 * 40 * 40 * np.sin(np.pi / 3) / 2, rel=0.03)


def test_shrinking_does_not_alias():
    noise = np.random.default_rng(0).normal(size=(20, 128, 128))
    model = fit_appearance_model(TRAINING[0], noise, max_pixels=60, normalise=False)
    assert model.frame.n_pixels < 70
    assert model.texture.variances.sum() / model.frame.n_pixels < 0.05  # 0.44 if only sampled


def test_ct_phases_are_warped_through_their_affine():
    rng = np.random.default_rng(0)
    affine = np.array([[0, -1.5, 0, 40], [1, 0, 0, -7], [0, 0, 2, 100], [0, 0, 0, 1]])
    scan = VolumeSequence(np.zeros((5, 20, 30, 44)), affine)
    centre = scan.to_world([22, 15, 10])
    grid = scan.to_world(np.indices((20, 30, 44))[::-1].transpose(1, 2, 3, 0)) - centre
    stretches, points = np.eye(3) + rng.normal(0, 0.05, (5, 3, 3)), rng.uniform(-7, 7, (30, 3))
    # Each phase shows one ramp, stretched with its landmarks, plus the phase's number.
    voxels = [grid @ np.linalg.inv(s) @ [1, 2, 3] + phase for phase, s in enumerate(stretches)]
    landmarks = LandmarkSequence(points @ stretches + centre)
    model = fit_appearance_model(
        landmarks, replace(scan, voxels=np.array(voxels)), margin=0, normalise=False
    )
    assert model.texture.variance_ratio[0] == pytest.approx(1)
    volume, shape = model.synthesise()
    z, y, x = np.nonzero(np.isfinite(volume))
    at = np.column_stack([x, y, z]) * model.frame.spacing + model.frame.origin
    np.testing.assert_allclose(
        volume[z, y, x], fit_similarity(shape, points).apply(at) @ [1, 2, 3] + 2, atol=2.5
    )
    wider = fit_appearance_model(landmarks, replace(scan, voxels=np.array(voxels)))
    assert wider.frame.n_pixels > 2 * model.frame.n_pixels


def test_memory_follows_the_pixels_not_their_square(model):
    tracemalloc.start()
    fit_appearance_model(*TRAINING)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * model.texture.axes.nbytes


@pytest.mark.parametrize(
    ("landmarks", "images", "message"),
    [
        (TRAINING[0], None, "have no images"),
        (TRAINING[0], LEAVES.images, "24 images for 20 examples"),
        (TRAINING[0], np.zeros((20, 128, 128)), "same texture"),
        (TRAINING[0], np.full((20, 128, 128), np.nan), "not numbers"),
        (TRAINING[0], np.zeros((20, 128, 128, 7)), "must have the shape"),
        (TRAINING[0], LEAVES.images[:20, :20], "leaf_01 lie outside its image"),
        (LandmarkSequence(TRAINING[0].coords / 128), TRAINING[1], "fewer than 4 pixels"),
        (LandmarkSequence(TRAINING[0].coords * [0, 1]), TRAINING[1], "on one line"),
    ],
)
def test_unusable_input_is_explained(landmarks, images, message):
    with pytest.raises(ShapeMapsError, match=message):
        fit_appearance_model(landmarks, images)


def test_eigen_images_find_a_known_pattern():
    pattern = np.random.default_rng(0).normal(size=(6, 7))
    model = fit_eigen_images([10 + weight * pattern for weight in (-1, -2, 3)])
    np.testing.assert_allclose(model.modes, [pattern / np.linalg.norm(pattern)], atol=1e-6)
    np.testing.assert_allclose(model.reconstruct(model.project(10 + pattern)), 10 + pattern, 1e-5)
    with pytest.raises(ShapeMapsError, match="all of one size"):
        fit_eigen_images([pattern, pattern.T])


def test_a_mirrored_picture_is_described_as_its_original_is():
    leaves = leaf_pictures(count=8, size=48)
    coords, images = leaves.landmarks.coords.copy(), list(leaves.images)
    coords[7, :, 0], images[7] = images[7].shape[1] - 1 - coords[7, :, 0], images[7][:, ::-1]
    both = replace(leaves.landmarks, coords=coords)
    model = fit_appearance_model(both, images, margin=2)
    clean = fit_appearance_model(leaves.landmarks, leaves.images, margin=2)
    np.testing.assert_allclose(model.combined.variances, clean.combined.variances, rtol=1e-3)
    original = clean.project(leaves.landmarks, leaves.images, example=7).shape_error
    assert model.project(both, images, example=7).shape_error == pytest.approx(original, rel=0.01)
