"""Principal components of shapes or textures, solved on the smaller side of the data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.errors import InputError

_RIDGES = np.geomspace(1e-8, 100, 31)
"""Candidate noise variances, as shares of the mean variance of a coordinate."""


@dataclass(frozen=True, eq=False)
class Components:
    """The linear model x = mean + scores @ axes."""

    mean: np.ndarray
    """(p,)"""
    axes: np.ndarray
    """(mode, p), orthonormal, by falling variance."""
    scores: np.ndarray
    """(example, mode) of the examples that were fitted."""

    @property
    def variances(self) -> np.ndarray:
        return (self.scores**2).sum(0) / (len(self.scores) - 1)

    @property
    def variance_ratio(self) -> np.ndarray:
        return self.variances / self.variances.sum()

    def modes_for(self, share: float) -> int:
        """The fewest modes that explain this share (0 to 1) of the variance."""
        if not 0 < share <= 1:
            raise InputError(f"A share of variance lies above 0 and at most at 1, not at {share}.")
        short = self.variance_ratio.cumsum() < share - 1e-12
        return min(int(short.sum()) + 1, len(self.axes))

    def project(self, vectors: np.ndarray, modes: int | None = None) -> np.ndarray:
        """Scores (..., mode) of vectors (..., p) on the first `modes` modes, or on all."""
        if modes is not None and modes < 0:
            raise InputError(f"The number of modes cannot be {modes}.")
        return (vectors - self.mean) @ self.axes[:modes].T

    def reconstruct(self, scores: ArrayLike) -> np.ndarray:
        """Vectors (..., p) from scores on the first modes."""
        scores = np.atleast_1d(np.asarray(scores, dtype=self.axes.dtype))
        if scores.shape[-1] > len(self.axes):
            raise InputError(f"There are {scores.shape[-1]} scores for {len(self.axes)} modes.")
        return self.mean + scores @ self.axes[: scores.shape[-1]]

    def scores_at(self, deviations: ArrayLike) -> np.ndarray:
        """Scores that lie so many standard deviations along the first modes."""
        deviations = np.atleast_1d(np.asarray(deviations, dtype=float))
        count = deviations.shape[-1]
        if count > len(self.axes):
            raise InputError(f"There are {count} values for {len(self.axes)} modes.")
        return deviations * np.sqrt(self.variances[:count])


def principal_components(vectors: np.ndarray) -> Components:
    """Every mode of (example, p) that is more than rounding. `vectors` is centred in place.

    With fewer examples than coordinates, as with pixels, only an example-by-example matrix is
    formed.
    """
    mean = vectors.mean(0, dtype=float).astype(vectors.dtype)
    vectors -= mean
    wide = len(vectors) <= vectors.shape[1]
    squares, basis = np.linalg.eigh((vectors @ vectors.T if wide else vectors.T @ vectors) * 1.0)
    precision = np.finfo(vectors.dtype).eps
    # The error of the eigenvalues, or that of centring, which is all there is of equal vectors.
    rounding = max(8 * precision * squares[-1], len(vectors) * (64 * precision) ** 2 * mean @ mean)
    kept = np.flatnonzero(squares > rounding)[::-1][: len(vectors) - 1]
    lengths, basis = np.sqrt(squares[kept]), basis[:, kept]
    scores = basis * lengths if wide else vectors @ basis
    # An eigenvector's sign is arbitrary. Let each mode point to its farthest example.
    signs = np.sign(scores[np.abs(scores).argmax(0), np.arange(len(kept))])
    axes = (basis * signs / lengths).T @ vectors if wide else (basis * signs).T
    return Components(mean, np.ascontiguousarray(axes), (scores * signs).astype(float))


def held_out_ridge(
    scores: np.ndarray, counts: np.ndarray, freedom: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the covariance gain × (sample covariance + ridge) that best predicts unseen examples.

    Leaving one example out is a rank-one change, so all ridges are tried without refitting.

    Parameters
    ----------
    scores
        (..., example, mode): principal scores, zero for examples beyond `counts`.
    counts
        (...): how many examples there are.
    freedom
        The dimensions of the space.

    Returns
    -------
    tuple of numpy.ndarray
        The ridge, the gain and the mean of -2 log likelihood.
    """
    count = np.maximum(counts, 3)[..., None, None]
    squares = scores**2
    variances = squares.sum(-2)[..., None] / (count - 2)
    ridges = np.maximum(variances.sum(-2, keepdims=True) / freedom, 1e-100) * _RIDGES
    totals = variances + ridges
    reach = squares @ (1 / totals) * count / (count - 1)
    kept = np.maximum(1 - reach / (count - 2), 1e-12)
    gains = np.maximum((reach / kept).sum(-2) / count[..., 0] / freedom, 1e-100)
    costs = np.log(kept).sum(-2) / count[..., 0] + np.log(totals / ridges).sum(-2)
    costs += freedom * np.log(gains * ridges[..., 0, :])
    best = costs.argmin(-1)[..., None]
    ridge, gain = (np.take_along_axis(a, best, -1)[..., 0] for a in (ridges[..., 0, :], gains))
    return ridge, gain, costs.min(-1)
