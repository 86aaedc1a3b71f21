"""All landmarks taken for one body: the yardstick of motion, and the code for outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.motion.codes import error_nats
from napari_shapemaps.motion.families import Family, Freedom
from napari_shapemaps.motion.fitting import GroupMotion, MotionFitter
from napari_shapemaps.motion.tracks import LEAST_NOISE, AlignedTracks

LOOSE = 3.0
"""In noise levels: errors from this size on are no longer noise."""


@dataclass(frozen=True, eq=False)
class OneBody:
    """The one motion that suits all landmarks best."""

    motion: GroupMotion
    error: float
    """The typical error per coordinate that this leaves: the motion between parts, and noise."""

    @classmethod
    def of(cls, tracks: AlignedTracks, family: Family) -> Self:
        plainest = family.free if family.views else min(family.free, Freedom.SIMILARITY)
        motion = MotionFitter(tracks, family, LEAST_NOISE).fit(np.arange(len(tracks)), plainest)
        errors = np.sqrt(motion.place(tracks)[2] / tracks.counts)
        # Most landmarks may stand still. Unlike a wild one, a part that moves has like neighbours.
        near = KDTree(tracks.positions).query(tracks.positions, min(9, len(tracks)))[1]
        largest = np.quantile(np.median(errors[near.reshape(len(tracks), -1)], 1), 0.95)
        return cls(motion, float(max(np.median(errors), largest / 2)))

    def fitter(self, tracks: AlignedTracks, family: Family, noise: float) -> MotionFitter:
        """One whose groups may be no looser than outliers are; in views, than `LOOSE`."""
        loosest = LOOSE * noise if family.views else self._outlier_error(noise)
        return MotionFitter(tracks, family, noise, loosest)

    def code_alone(self, tracks: AlignedTracks, noise: float) -> np.ndarray:
        """The nats that each track takes without the help of a segment."""
        variance = self._outlier_error(noise) ** 2
        return error_nats(self.motion.place(tracks)[2], tracks.counts, variance, 1.0)  # Cauchy

    def _outlier_error(self, noise: float) -> float:
        return max(self.error, LOOSE * noise)
