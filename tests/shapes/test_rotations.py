import numpy as np
import pytest

from napari_shapemaps.shapes.rotations import best_rotations


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_rotations_fit_as_well_as_those_of_the_svd_at_any_rank(dims, unit):
    rng = np.random.default_rng(0)
    lengths = rng.choice([0, 1e-13, 1e-6, 0.3, 1, 1], (3000, 1, dims))
    frames = np.linalg.qr(rng.normal(size=(2, 3000, dims, dims))).Q
    whole_numbers = rng.integers(-1, 2, (3000, dims, dims))
    cross = np.concatenate([frames[0] * lengths @ frames[1], whole_numbers])
    rotations = best_rotations(cross * unit)
    assert np.abs(rotations @ rotations.mT - np.eye(dims)).max() < 1e-12
    np.testing.assert_allclose(np.linalg.det(rotations), 1)
    left, values, right = np.linalg.svd(cross)
    values[:, -1] *= np.linalg.det(left @ right)
    np.testing.assert_allclose((cross * rotations).sum((1, 2)), values.sum(1), atol=1e-11)


@pytest.mark.parametrize("cross", [np.zeros((3, 3)), np.outer([1, 2, 3], [1, 2, 3])])
def test_points_that_already_fit_are_not_turned(cross):
    np.testing.assert_allclose(best_rotations(cross), np.eye(3), atol=1e-12)
