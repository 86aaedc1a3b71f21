"""Where parts lie. A part's region is a Gaussian, which predicts labels from positions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree


@dataclass(frozen=True, eq=False)
class Sites:
    """Where landmarks lie, in the form in which regions are fitted to them."""

    positions: np.ndarray
    """(landmark, d)"""

    @cached_property
    def features(self) -> np.ndarray:
        """(landmark, feature): all products of two of (x, y, z, 1). A region is linear in them."""
        homogeneous = np.c_[self.positions, np.ones(len(self.positions))]
        return (homogeneous[:, :, None] * homogeneous[:, None]).reshape(len(homogeneous), -1)

    @cached_property
    def blur(self) -> np.ndarray:
        """Added to a region's moments, since nothing finer than the spacing can be known."""
        gaps = KDTree(self.positions).query(self.positions, [2])[0]
        gaps = gaps[np.isfinite(gaps) & (gaps > 1e-6)]
        reach = np.median(gaps) / 2 if len(gaps) else 1.0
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
        sizes = sums[..., -1:, -1:] + 1e-9
        moments = sums / sizes + self.blur
        inverse = np.linalg.inv(moments)
        forms = inverse / -2
        forms[..., -1, -1] += np.log(sizes[..., 0, 0]) - np.linalg.slogdet(moments)[1] / 2
        return forms, inverse / sizes

    def label_nats(self, regions: np.ndarray, features: np.ndarray | None = None) -> np.ndarray:
        """(part, landmark): the surprise at each label here, or at other landmarks' `features`.

        One landmark in all may lie anywhere.
        """
        log_densities = regions @ (self.features if features is None else features).T
        odds = np.exp(log_densities - log_densities.max(0))
        return -np.log(odds / odds.sum(0) + 1 / (len(self.positions) * len(odds)))
