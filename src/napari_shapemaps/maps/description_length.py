"""The paper's description length of a subset of landmarks (section 2)."""

import numpy as np

from napari_shapemaps.maps.least_squares import best_rotation, compiled

SIGMA_MIN = 2.0
"""In quantisation steps Δ."""


def gaussian_bits(variances: np.ndarray, examples: int, extent: float) -> np.ndarray:
    """Eq. 2 to 4, summed over the last axis. Lengths are in steps of Δ, and `extent` is R.

    Modes below σ_min are the residual term: coded at σ_min, with no parameter to send.
    """
    coded = variances.clip(SIGMA_MIN**2)
    delta = np.sqrt(coded * 12 / examples).clip(max=1)  # the δ that minimises eq. 3 and 4
    span = max(extent / 2 - SIGMA_MIN, 1.0)
    model = np.log2(span / delta) + 1 - np.log2(delta) + examples * delta**2 / (12 * coded)
    data = examples / 2 * (np.log2(2 * np.pi * coded) + variances.clip(0) / coded)
    return (data + model * (variances > SIGMA_MIN**2)).sum(-1)


def subset_variances(tracks: np.ndarray, subsets: np.ndarray, scale: bool) -> np.ndarray:
    """The variances of the modes (eq. 1) of each subset. `tracks` is (landmark, example, d).

    They are NaN for a subset that fewer than two examples show in full.
    """
    covariances, examples = _aligned_covariances(tracks, subsets, scale)
    return np.where(examples[:, None] >= 2, np.linalg.eigvalsh(covariances), np.nan)


@compiled
def _aligned_covariances(
    tracks: np.ndarray, subsets: np.ndarray, scale: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Align each example of each subset to the first (section 2.1). Fills lower triangles.

    With `scale` all get the subset's mean size, not 1, since Δ is a length.
    """
    dims, size = tracks.shape[2], subsets.shape[1]
    covariances = np.zeros((len(subsets), size * dims, size * dims))
    examples = np.zeros(len(subsets))
    shape, first = np.zeros((size, 3)), np.zeros((size, 3))
    change, total = np.zeros(size * dims), np.zeros(size * dims)
    cross, rotation, work = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((2, 4, 4))
    for s in range(len(subsets)):
        covariance, sizes = covariances[s], 0.0
        total.fill(0.0)
        for t in range(tracks.shape[1]):
            norm = _centred(tracks, subsets[s], t, shape)
            if np.isnan(norm):
                continue
            cross.fill(0.0)
            for i in range(size):
                for c in range(dims):
                    shape[i, c] /= norm + 1e-9 if scale else 1.0
                    if examples[s] == 0:
                        first[i, c] = shape[i, c]
                for c in range(dims):
                    for j in range(dims):
                        cross[c, j] += first[i, c] * shape[i, j]
            best_rotation(cross, dims, rotation, work)
            for row in range(size * dims):
                i, c = row // dims, row % dims
                change[row] = -first[i, c]
                for j in range(dims):
                    change[row] += rotation[c, j] * shape[i, j]
                total[row] += change[row]
                for column in range(row + 1):
                    covariance[row, column] += change[row] * change[column]
            examples[s] += 1
            sizes += norm
        count = max(examples[s], 1.0)
        factor = (sizes / count) ** 2 if scale else 1.0
        for row in range(size * dims):
            for column in range(row + 1):
                covariance[row, column] -= total[row] * total[column] / count
                covariance[row, column] *= factor / count
    return covariances, examples


@compiled
def _centred(tracks: np.ndarray, subset: np.ndarray, example: int, shape: np.ndarray) -> float:
    """Fill `shape` with one example of a subset, about its centroid. Returns its size."""
    squares = 0.0
    for c in range(tracks.shape[2]):
        centre = 0.0
        for landmark in subset:
            centre += tracks[landmark, example, c] / len(subset)
        for i in range(len(subset)):
            shape[i, c] = tracks[subset[i], example, c] - centre
            squares += shape[i, c] ** 2
    return np.sqrt(squares)
