"""The method as published: the kernel of eq. 6 and 7, k-means, and the rules of section 4.2."""

from math import comb

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps.description_length import gaussian_bits, subset_variances
from napari_shapemaps.maps.embedding import MOST_DIMENSIONS, map_radius
from napari_shapemaps.maps.settings import MapSettings
from napari_shapemaps.progress import Progress, map_in_threads

SUBSETS_PER_PAIR = 9
"""How many of the random subsets hold a given pair, on average."""
PEAK_WIDTH = 0.22
"""The Gaussian that finds peaks, as a share of the map's radius."""


def pair_kernel(
    landmarks: LandmarkSequence, settings: MapSettings, step: float, progress: Progress
) -> sparse.csr_array:
    """Eq. 7, with `step` as Δ. Costs count from their minimum, which leaves P as it is."""
    costs = pair_costs(landmarks, settings, step, progress)
    known = np.isfinite(costs)
    if not known.any():
        raise InputError("No subset appears in full in 2 examples. Choose the default preset.")
    costs -= costs.min()
    bandwidth = settings.bandwidth or max(np.quantile(costs[known], 0.1), 1e-3)
    return sparse.csr_array(np.exp(-costs / bandwidth) + 1e-12)


def pair_costs(
    landmarks: LandmarkSequence, settings: MapSettings, step: float, progress: Progress
) -> np.ndarray:
    """Eq. 6: for each pair, the bits of the cheapest random subset that holds both, or inf."""
    count, size = landmarks.n_landmarks, settings.subset_size or 3
    tracks = np.ascontiguousarray(landmarks.coords.swapaxes(0, 1)) / step
    extent = float((np.nanmax(tracks, (0, 1)) - np.nanmin(tracks, (0, 1))).max())
    subsets = _random_subsets(count, size, settings.seed)

    def bits_of(chunk: np.ndarray) -> np.ndarray:
        variances = subset_variances(tracks, chunk, settings.model == "similarity")
        return np.nan_to_num(gaussian_bits(variances, landmarks.n_examples, extent), nan=np.inf)

    chunks = np.array_split(subsets, subsets.size * size * landmarks.n_examples // 200_000 + 1)
    bits = np.concatenate(map_in_threads(bits_of, chunks, progress, "Coding subsets"))
    costs = np.full((count, count), np.inf)
    for first, second in zip(*np.triu_indices(size, 1), strict=True):
        np.minimum.at(costs, (subsets[:, first], subsets[:, second]), bits)
    return np.minimum(costs, costs.T)


def _random_subsets(count: int, size: int, seed: int) -> np.ndarray:
    """Shuffle all landmarks and deal them into subsets, as often as it takes."""
    wanted = max(SUBSETS_PER_PAIR * comb(count, 2) // comb(size, 2), 500)
    decks = np.tile(np.arange(count, dtype=np.int32), (wanted // (count // size) + 1, 1))
    decks = np.random.default_rng(seed).permuted(decks, axis=1)
    return decks[:, : count - count % size].reshape(-1, size)


def dimensions_for(eigenvalues: np.ndarray) -> int:
    """The paper's w: up to the first plain drop in the spectrum, where there is one."""
    cliffs = np.flatnonzero(eigenvalues[3:] < eigenvalues[2:-1] * 0.6)
    return int(cliffs[0]) + 3 if len(cliffs) else len(eigenvalues)


def count_density_peaks(coords: np.ndarray) -> int:
    """Let each landmark climb the density (mean shift), and count the peaks that gather many."""
    climbers = coords = coords / (PEAK_WIDTH * map_radius(coords))
    for _ in range(40):
        climbers = softmax(cdist(climbers, coords, "sqeuclidean") / -2, axis=1) @ coords
    gathered = np.bincount((cdist(climbers, climbers) < 0.5).argmax(1))
    return max(int((gathered >= max(3, len(coords) / 50)).sum()), 1)


def is_sparse(density: np.ndarray) -> np.ndarray:
    """Find the paper's outliers.

    Parameters
    ----------
    density
        (landmark,), in the map.

    Returns
    -------
    numpy.ndarray
        (landmark,): True if more than one standard deviation below the mean density.
    """
    return density < density.mean() - density.std() - 1e-9


def cluster(
    coords: np.ndarray, eigenvalues: np.ndarray, count: int | None, seed: int
) -> np.ndarray:
    """Labels from 1 by k-means (section 4.1). Without a `count`, density peaks give it."""
    from sklearn.cluster import KMeans

    # Peaks are sought in the dimensions that rise above the spectrum's flat tail.
    heights = eigenvalues[:MOST_DIMENSIONS] - np.r_[eigenvalues, 0][:MOST_DIMENSIONS][-1]
    telling = max(int((heights > heights[0] / 6).sum()), 3)
    count = count or count_density_peaks(coords[:, :telling])
    # A hair's breadth between landmarks that coincide in the map keeps every cluster occupied.
    apart = np.random.default_rng(seed).normal(size=coords.shape) * map_radius(coords) * 1e-5
    return KMeans(count, n_init=10, random_state=seed).fit_predict(coords + apart) + 1
