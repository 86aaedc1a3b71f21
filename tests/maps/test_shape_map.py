import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from napari_shapemaps import Cancelled, LandmarkSequence, compute_shape_map, segment
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import Patient, device_truth, four_boxes
from napari_shapemaps.samples.stent import stent_landmarks
from tests.scenes import hinged_chain, is_right

BOXES = four_boxes(examples=12)
EVERYONE = np.arange(BOXES.n_landmarks)
both_presets = pytest.mark.parametrize("preset", ["default", "published"])


@both_presets
@pytest.mark.parametrize("steps", [1, 3])
def test_map_distance_is_diffusion_distance(preset, steps):
    """Eq. 13, against powers of P."""
    shape_map = compute_shape_map(BOXES, preset=preset, dimensions=47).at_time(steps)
    chain = shape_map.markov_matrix(EVERYONE)
    stationary = shape_map.kernel.sum(1) / shape_map.kernel.sum()
    np.testing.assert_allclose(chain.sum(1), 1)
    np.testing.assert_allclose(stationary @ chain, stationary)
    rows = np.linalg.matrix_power(chain, steps) / np.sqrt(stationary)
    distances = [shape_map.distances_from(landmark) for landmark in EVERYONE]
    np.testing.assert_allclose(distances, cdist(rows, rows), atol=1e-5)


@both_presets
def test_map_neighbours_share_a_box_where_neighbours_in_space_do_not(preset):
    def share_alike(points):
        return np.mean(BOXES.labels == BOXES.labels[cdist(points, points).argsort()[:, 1:4]].T)

    assert share_alike(compute_shape_map(BOXES, preset=preset).coords) == 1
    assert share_alike(BOXES.coords[0]) < 0.6


def test_rings_lie_apart_in_the_three_dimensions_that_are_shown():
    stent = stent_landmarks()
    shown = compute_shape_map(stent).coords[:, :3]
    centres = np.array([shown[stent.labels == label].mean(0) for label in range(1, 10)])
    assert np.mean(cdist(shown, centres).argmin(1) + 1 == stent.labels) > 0.97


def test_rings_on_one_tube_are_clusters_of_the_map_itself():
    graft = device_truth(Patient("thoracic", seed=2)).landmarks(count=500, noise=0.01)
    clusters = fcluster(ward(compute_shape_map(graft).coords), graft.labels.max(), "maxclust")
    assert is_right(graft.labels, clusters).mean() > 0.9


@pytest.mark.parametrize("seed", [0, 1])
def test_map_distance_ranks_the_angles_of_hinges_and_keeps_their_chain_in_order(seed):
    angles = np.random.default_rng(seed).permutation(np.geomspace(0.01, 0.15, 7))
    coords, links = hinged_chain(np.random.default_rng(seed), angles)
    places = compute_shape_map(LandmarkSequence(coords)).coords
    centres = np.array([places[links == link].mean(0) for link in range(1, 9)])
    distances = cdist(centres, centres)
    assert spearmanr(np.diagonal(distances, 1), angles).statistic > 0.85
    assert (np.abs(distances.argsort()[:, 1] - np.arange(8)) == 1).all()


def test_a_smaller_markov_picture_averages_blocks():
    shape_map, order = compute_shape_map(BOXES), np.argsort(BOXES.labels)
    blocks = shape_map.markov_matrix(order).reshape(4, 12, 4, 12).mean((1, 3))
    np.testing.assert_allclose(shape_map.markov_matrix(order, size=4), blocks)
    assert (blocks.argmax(1) == np.arange(4)).all()


@pytest.mark.parametrize("noise", [0.07, 0.2])
def test_noise_is_read_from_the_data(noise):
    assert compute_shape_map(stent_landmarks(noise=noise)).noise == pytest.approx(noise, rel=0.25)


def test_noise_is_not_below_rounding_or_the_trackers_estimate():
    still = np.random.default_rng(0).uniform(0, 100, (60, 3)) + np.zeros((6, 1, 1))
    assert compute_shape_map(LandmarkSequence(still.round())).noise == pytest.approx(12**-0.5)
    tracked = LandmarkSequence(still, uncertainty=np.full((6, 60), 0.05))
    assert compute_shape_map(tracked).noise == pytest.approx(0.05)


def test_given_settings_are_kept_and_used():
    usual = compute_shape_map(BOXES)
    given = compute_shape_map(BOXES, noise=0.5, dimensions=5)
    assert (given.noise, given.coords.shape, given.settings.bandwidth) == (0.5, (48, 5), None)
    narrow = compute_shape_map(BOXES, bandwidth=1e-3)
    assert (narrow.kernel > 0.01).sum() < (usual.kernel > 0.01).sum()


def test_mistracked_landmarks_lie_in_thin_parts_of_the_map():
    coords = stent_landmarks().coords.copy()
    coords[:, :30] += np.random.default_rng(0).normal(size=(8, 30, 3))
    density = compute_shape_map(LandmarkSequence(coords)).density
    assert density.max() == 1
    assert np.median(density[:30]) < np.quantile(density[30:], 0.1)


@both_presets
def test_threads_change_nothing(preset, monkeypatch):
    landmarks = stent_landmarks(count=3200, rings=2) if preset == "default" else four_boxes()
    results = []
    for threads in "13":
        monkeypatch.setenv("SHAPEMAPS_THREADS", threads)
        shape_map = compute_shape_map(landmarks, preset=preset, seed=4)
        results.append(np.c_[shape_map.coords, segment(shape_map).confidence])
    np.testing.assert_array_equal(*results)


@both_presets
def test_progress_rises_and_can_cancel(preset):
    shares = []
    compute_shape_map(BOXES, preset=preset, progress=lambda done, step: shares.append(done))
    assert shares[-1] == 1
    assert (np.diff(shares) > -1e-9).all()

    def cancel(done, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        compute_shape_map(BOXES, preset=preset, progress=cancel)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((1, 9, 3), {}, "at least 2 examples, and there is 1"),
        ((4, 2, 3), {}, "at least 3 landmarks.*there are 2"),
        ((4, 5, 3), {"subset_size": 6}, "lower the subset size"),
        ((4, 5, 2), {"model": "camera"}, "choose the similarity model"),
        ((4, 9, 3), {"model": "camera"}, "for 2D pictures"),
        ((4, 9, 3), {"model": "elastic"}, "similarity, rigid, affine, camera"),
        ((4, 9, 3), {"model": "affine", "preset": "published"}, "no affine model"),
        ((4, 9, 3), {"subset_size": 2}, "from 3 to 50"),
        ((4, 9, 3), {"noise": float("nan")}, "noise must be a number above 0"),
        ((4, 9, 3), {"diffusion_time": -1}, "0 or more"),
        ((4, 9, 3), {"seed": -1}, "seed must be a whole number"),
        ((2, 2001, 2), {"preset": "published"}, "at most 2,000 landmarks"),
        ((2, 200_001, 2), {}, "at most 200,000 landmarks"),
        ((100_001, 3, 2), {}, "100,000 examples"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(shape, settings, message):
    with pytest.raises(InputError, match=message):
        compute_shape_map(LandmarkSequence(np.zeros(shape)), **settings)
