import numpy as np
import pytest

from napari_shapemaps.measures import amplitude_at_rest, mean_error


@pytest.mark.parametrize("dims", [2, 3])
def test_mean_error_is_that_of_gaussian_noise(dims):
    errors = np.random.default_rng(1).normal(0, 0.3, (50_000, dims))
    assert mean_error(0.3, dims) == pytest.approx(np.linalg.norm(errors, axis=1).mean(), rel=0.01)


def test_two_noisy_examples_lie_the_rayleigh_median_apart():
    rayleigh_median = 0.1 * np.sqrt(2) * np.sqrt(2 * np.log(2))
    assert amplitude_at_rest(mean_error(0.1, 2), 2, 2) == pytest.approx(rayleigh_median, rel=0.04)
