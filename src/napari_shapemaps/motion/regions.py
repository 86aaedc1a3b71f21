"""Where parts lie. A part's region is a Gaussian, which predicts labels from positions."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from napari_shapemaps.compiling import compiled


@dataclass(frozen=True, eq=False)
class Sites:
    """Where landmarks lie, in the form in which regions are fitted to them."""

    positions: np.ndarray
    """(landmark, d)"""

    @cached_property
    def features(self) -> np.ndarray:
        """(landmark, feature): all products of two of (x, y, z, 1). A region is linear in them."""
        homogeneous = np.hstack([self.positions, np.ones((len(self.positions), 1))])
        return (homogeneous[:, :, None] * homogeneous[:, None]).reshape(len(homogeneous), -1)

    @cached_property
    def blur(self) -> np.ndarray:
        """Added to a region's moments, since nothing finer than the spacing can be known."""
        gaps = np.sqrt(_squared_gaps(np.ascontiguousarray(self.positions.T)))
        gaps = gaps[np.isfinite(gaps) & (gaps > 1e-6)]
        reach = median(gaps.tolist()) / 2 if len(gaps) else 1.0
        return np.diag([reach**2] * self.positions.shape[1] + [1e-9])

    def regions(
        self, memberships: np.ndarray, among: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """(part, feature): the regions of `memberships` (part, landmark), `among` some or all."""
        sums = (memberships @ self.features[among]).reshape(-1, *self.blur.shape)
        return self.forms(sums)[0].reshape(len(sums), -1)

    def forms(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From each part's sums of features, as a matrix, two matrices.

        The first, times a landmark's features, is the log of how densely the part lies there. The
        second is the inverse of the blurred sums.
        """
        stack = np.ascontiguousarray(sums).reshape(-1, *self.blur.shape)
        forms, inverses = _forms(stack, self.blur)
        return forms.reshape(sums.shape), inverses.reshape(sums.shape)

    def label_nats(self, regions: np.ndarray, features: np.ndarray | None = None) -> np.ndarray:
        """(part, landmark): the surprise at each label here, or at other landmarks' `features`.

        One landmark in all may lie anywhere.
        """
        log_densities = regions @ (self.features if features is None else features).T
        odds = np.exp(log_densities - log_densities.max(0))
        return -np.log(odds / odds.sum(0) + 1 / (len(self.positions) * len(odds)))


@compiled
def _squared_gaps(positions: np.ndarray) -> np.ndarray:
    """From each of (d, landmark) to its nearest. Most groups are too small to repay a k-d tree."""
    count = positions.shape[1]
    least, row = np.zeros(count), np.zeros(count)
    least.fill(np.inf)
    for other in range(count):
        row.fill(0.0)
        for axis in positions:
            for i in range(count):
                row[i] += (axis[i] - axis[other]) ** 2
        row[other] = np.inf
        for i in range(count):
            least[i] = row[i] if row[i] < least[i] else least[i]
    return least


@compiled(error_model="numpy")
def _forms(sums: np.ndarray, blur: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sweep operator inverts each matrix of moments, and its pivots give the determinant.

    `solve_each` would factorise a matrix anew for each column, and its ridge changes the result.
    """
    forms, inverses, width = np.zeros(sums.shape), np.zeros(sums.shape), len(blur)
    for part in range(len(sums)):
        swept, size, determinant = forms[part], sums[part, -1, -1] + 1e-9, 1.0
        for j in range(width):
            for k in range(width):
                swept[j, k] = sums[part, j, k] / size + blur[j, k]
        for i in range(width):
            pivot = swept[i, i]
            determinant *= pivot
            for j in range(width):
                for k in range(width):
                    if i != j and i != k:
                        swept[j, k] -= swept[j, i] * swept[i, k] / pivot
            for j in range(width):
                swept[i, j] = swept[j, i] = swept[i, j] / pivot
            swept[i, i] = -1 / pivot
        for j in range(width):
            for k in range(width):
                inverses[part, j, k] = -swept[j, k] / size
                swept[j, k] /= 2
        swept[-1, -1] += np.log(size) - np.log(abs(determinant)) / 2
    return forms, inverses
