"""The paper's description length of a subset of landmarks (section 2)."""

import numpy as np

from napari_shapemaps.shapes import best_rotations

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
    shapes = tracks[subsets].swapaxes(1, 2)  # (subset, example, landmark, d)
    shapes = (np.eye(subsets.shape[1]) - 1 / subsets.shape[1]) @ shapes
    sizes = np.sqrt(np.einsum("snkd,snkd->sn", shapes, shapes))
    seen = ~np.isnan(sizes)
    shapes[~seen], sizes[~seen] = 0.0, 0.0
    examples = seen.sum(1, keepdims=True)
    shares = seen / examples.clip(1)
    if scale:  # section 2.1, but to the subset's mean size rather than 1, since Δ is a length
        shapes *= ((shares * sizes).sum(1, keepdims=True) / (sizes + 1e-9))[..., None, None]
    first = shapes[np.arange(len(shapes)), seen.argmax(1), None]
    aligned = (shapes @ best_rotations(shapes.mT @ first)).reshape(*seen.shape, -1)
    changes = (aligned - shares[:, None] @ aligned) * np.sqrt(shares)[..., None]
    return np.where(examples >= 2, np.linalg.eigvalsh(changes.mT @ changes), np.nan)
