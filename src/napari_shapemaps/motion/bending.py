"""Smooth bends: what a group's motion leaves unexplained, as a cubic function of position."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

DEGREE = 3
"""The lowest that lets a rod bend both ways and a ring turn oval."""


@dataclass(frozen=True, eq=False)
class Bend:
    """A displacement in each example, as a polynomial of (position - centre) / size."""

    centre: np.ndarray
    size: float
    coefficients: np.ndarray
    """(example, d, term)"""

    def squares(self, residuals: np.ndarray, seen: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """Each landmark's sum of squares that is left of `residuals` (example, d, landmark)."""
        terms = _terms(inner, self.centre, self.size)
        left = (self.coefficients.reshape(-1, len(terms)) @ terms).reshape(residuals.shape)
        left *= seen[:, None]
        left -= residuals
        return np.einsum("tdn,tdn->n", left, left)


def term_count(dims: int) -> int:
    return comb(dims + DEGREE, DEGREE)


def bend_parameters(dims: int, changes: int) -> int:
    """A bend has a shape and a time course."""
    return dims * term_count(dims) + changes


def fit_bends(residuals: np.ndarray, weights: np.ndarray, inner: np.ndarray) -> Iterator[Bend]:
    """The best bend with one time course, with two, and so on."""
    examples, dims, count = residuals.shape
    centre = inner[:dims] @ weights / weights.sum()
    offsets = (inner[:dims] - centre[:, None]).ravel()
    size = np.sqrt(offsets @ offsets / len(offsets)) + 1e-30
    terms = _terms(inner, centre, size)
    weighted = terms * weights
    gram = weighted @ terms.T
    gram.flat[:: len(gram) + 1] += 1e-9 * gram.trace()  # on a ring, some terms repeat others
    orthonormal = dtrtri(dpotrf(gram, lower=True)[0], lower=True)[0]
    amounts = (residuals.reshape(-1, count) @ weighted.T @ orthonormal.T).reshape(examples, -1)
    courses = np.linalg.svd(amounts, full_matrices=False)[0]
    for used in range(1, courses.shape[1] + 1):
        leading = courses[:, :used] @ (courses[:, :used].T @ amounts)
        yield Bend(centre, size, leading.reshape(examples, dims, -1) @ orthonormal)


def _terms(inner: np.ndarray, centre: np.ndarray, size: float) -> np.ndarray:
    factors = np.concatenate([(inner[: len(centre)] - centre[:, None]) / size, inner[-1:]])
    return factors.take(_monomials(len(factors)), 0).prod(0)


@cache
def _monomials(factors: int) -> np.ndarray:
    """(degree, term): which factors each term multiplies."""
    return np.transpose([*combinations_with_replacement(range(factors), DEGREE)]).copy()
