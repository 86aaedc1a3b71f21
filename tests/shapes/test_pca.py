import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

from napari_shapemaps import ShapeMapsError
from napari_shapemaps.shapes.pca import held_out_ridge, principal_components


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_components_match_scikit_learn_on_either_side(shape):
    data = np.random.default_rng(0).normal(size=shape) + 5
    ours = principal_components(data.copy())
    theirs = PCA(len(ours.axes)).fit(data)
    assert len(ours.axes) == min(shape[0] - 1, shape[1])
    np.testing.assert_allclose(ours.variances, theirs.explained_variance_)
    np.testing.assert_allclose(np.abs(np.vecdot(ours.axes, theirs.components_)), 1)
    np.testing.assert_allclose(ours.project(data), ours.scores, atol=1e-10)
    np.testing.assert_allclose(ours.reconstruct(ours.scores), data)


def test_modes_are_counted_up_to_a_share():
    spreads = np.diag(np.sqrt([6.0, 3, 1]))
    components = principal_components(np.vstack([spreads, -spreads]))
    assert [components.modes_for(share) for share in (0.5, 0.6, 0.61, 0.9, 1)] == [1, 1, 2, 2, 3]
    with pytest.raises(ShapeMapsError, match="at most at 1"):
        components.modes_for(95)


def test_the_ridge_is_that_of_refitting_without_each_example():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(12, 2)) @ rng.normal(size=(2, 20)) + 0.1 * rng.normal(size=(12, 20))

    def likelihood(ridge, gain):
        rests = [np.delete(data, row, 0) for row in range(12)]
        return sum(
            multivariate_normal(
                r.mean(0), gain * (np.cov(r.T) + ridge * np.eye(20)) * 12 / 11
            ).logpdf(x)
            for r, x in zip(rests, data, strict=True)
        )

    ridge, gain, _ = held_out_ridge(principal_components(data.copy()).scores, np.array(12), 20)
    others = [(2.2, 1), (1 / 2.2, 1), (1, 1.02), (1, 0.98)]
    assert all(likelihood(ridge, gain) > likelihood(a * ridge, b * gain) for a, b in others)
