"""What the wire does beside its band's modes: a rest that is smooth along it."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_shapemaps.device.track.band_samples import BandSamples

SMOOTHNESS = 2.2
"""Millimetres: the standard deviation of the window, which is well within one crown."""
UNSEEN = 0.03
"""The prior's share of a usual window's information. It holds a strut from sliding along itself."""
STANDS_OUT = 6.0
"""A rest is kept from this many times the median energy, which noise passes in 1 place of 1000."""


class LocalFit:
    """Weighted least squares for one displacement in a window around each sample."""

    def __init__(self, samples: BandSamples) -> None:
        self.samples, points, count = samples, samples.points, len(samples.points)
        pairs = KDTree(points).query_pairs(2.5 * SMOOTHNESS, output_type="ndarray")
        first, second = pairs[np.equal(*samples.band[pairs].T)].T
        weights = np.exp(-0.5 * np.square((points[first] - points[second]) / SMOOTHNESS).sum(1))
        half = sparse.csr_array((weights, (first, second)), shape=(count, count))
        self.window = half + half.T + sparse.eye_array(count)
        self.information = samples.information * samples.plain[:, None, None]
        self.normal = (self.window @ self.information.reshape(-1, 9)).reshape(-1, 3, 3)
        totals = self.window @ np.trace(samples.information, axis1=1, axis2=2)
        usual = np.array([np.median(part) for part in np.split(totals, samples.starts[1:])])
        prior = UNSEEN * usual[samples.band] / 2
        self.inverse = np.linalg.inv(self.normal + prior[:, None, None] * np.eye(3))

    def fitted(self, misses: np.ndarray) -> np.ndarray:
        """The smooth part of (phase, sample, 3)."""
        scores = self.information @ misses.transpose(1, 2, 0)
        sums = (self.window @ scores.reshape(len(scores), -1)).reshape(scores.shape)
        return (self.inverse @ sums).transpose(2, 0, 1)

    def significant(
        self, misses: np.ndarray, courses: np.ndarray, deviations: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The smooth part as far as it stands out from noise, and the share of noise left in it.

        `courses` (course, phase) are orthonormal after division by the phases' `deviations`.
        One heartbeat drives the whole device, so a true rest lies in few of them and noise in all.
        It is looked for in the first `count`.
        """
        amounts = self.fitted(np.tensordot(courses / deviations, misses, 1))
        energy = np.einsum("cni,nij,cnj->cn", amounts, self.normal, amounts)
        parts = np.split(energy, self.samples.starts[1:], axis=1)
        usual = np.array([np.median(part) for part in parts])[self.samples.band]
        kept = (1 - (STANDS_OUT * usual / (energy + 1e-12)) ** 2).clip(0)
        kept[count:] = 0
        rest = np.tensordot((courses * deviations).T, kept[..., None] * amounts, 1)
        return rest, np.square(courses.T) @ np.square(kept)
