"""The later visit's figures less the first's, with all that makes the difference uncertain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtri

from napari_shapemaps.intervals import TO_95, Estimate, deviations_of
from napari_shapemaps.vectors import XYZ, dot, unit
from napari_shapemaps.visits.change import MIGRATION_THRESHOLDS, Registration
from napari_shapemaps.visits.correspondence import Correspondence
from napari_shapemaps.visits.phase_sampling import Missed, missed_by, sample_alike
from napari_shapemaps.visits.registration import uncertainty_at

MOMENT = 0.36
"""Of a figure's range over the beat: its standard deviation at an unknown moment.

A pulse peaks about 0.7 of its range above its mean, and the 95% interval then just holds that.
"""
USUAL_SWAY, USUAL_PULSE, USUAL_NOD = 0.07, 0.03, 1.5
"""Ranges over the beat that are assumed where no scan is gated: of position along each axis and of
diameter, both as shares of the diameter, and of direction in degrees."""
PEAKED = 1.2
"""Widens the spread of a gated path, so that the 95% interval holds its systolic peak too."""


def threshold_reached(migration: np.ndarray) -> np.ndarray:
    reached = np.searchsorted(MIGRATION_THRESHOLDS, np.nan_to_num(np.abs(migration)), "right")
    return np.array([0, *MIGRATION_THRESHOLDS])[reached]


def length_of(vectors: np.ndarray, covariance: np.ndarray) -> Estimate:
    """Noise in any direction adds to a length, so its interval is wider than a component's."""
    dimensions = vectors.shape[1]
    has_way = np.linalg.norm(vectors, axis=1, keepdims=True) > 1e-9  # and is not just rounding
    ways = np.where(has_way, unit(vectors), np.eye(dimensions)[0])
    along = variance_along(ways, covariance)
    around = chdtri(dimensions, 0.05) / TO_95**2 / variance_along(ways, np.linalg.inv(covariance))
    return np.linalg.norm(vectors, axis=1), np.sqrt(np.maximum(along, around))


def variance_along(ways: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.einsum("pi,pij,pj->p", ways, covariance, ways)


@dataclass(frozen=True, eq=False)
class Differences:
    """Rows of the two visits' measures that stand for the same parts of one branch.

    A gated scan is taken at its mean over the beat. A scan of one phase shows some moment of the
    beat, and nothing says which: so the motion of the other scan widens the intervals.
    """

    followed: Correspondence
    registration: Registration
    first: pd.DataFrame
    later: pd.DataFrame

    @cached_property
    def _gated(self) -> tuple[bool, bool]:
        return self.followed.pair.first.visit.is_gated, self.followed.pair.later.visit.is_gated

    @cached_property
    def along(self) -> np.ndarray:
        return self.first["along"].to_numpy(float)

    @cached_property
    def diameters(self) -> np.ndarray:
        return self.first["diameter_mm"].to_numpy(float)

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """(row, 6, 6), of the registration."""
        return uncertainty_at(self.registration, self.first[XYZ].to_numpy(float))

    def of(self, name: str, extra: np.ndarray | float = 0.0) -> Estimate:
        """The change of a figure. `extra` is a further standard deviation."""
        variance = (
            deviations_of(self.first, name) ** 2 + deviations_of(self.later, name) ** 2 + extra**2
        )
        return (self.later[name] - self.first[name]).to_numpy(float), np.sqrt(variance)

    @cached_property
    def _missed(self) -> dict[str, tuple[Missed, Missed]]:
        """Of each visit's "travel" and "pulse", by the other's phases. Empty if those are alike."""
        first, later = self.followed.pair.first, self.followed.pair.later
        scans = first.visit.volumes, later.visit.volumes
        if not all(self._gated) or sample_alike(*scans) or "along" not in self.first:
            return {}
        beats = first.beat_at(self.along), later.beat_at(self.later["along"].to_numpy(float))
        return {
            kind: (missed_by(scans[1], scans[0], before), missed_by(scans[0], scans[1], after))
            for kind, before, after in zip(("travel", "pulse"), *beats, strict=True)
        }

    def _missed_of(self, name: str) -> Iterator[tuple[np.ndarray, Missed]]:
        """Each visit's values of a range over the beat, with what the other would miss of them."""
        kind = "pulse" if name.startswith("pulsatility") else "travel"
        for side, missed in zip((self.first, self.later), self._missed.get(kind, ()), strict=False):
            yield side[name].to_numpy(float), missed

    def of_motion(self, name: str) -> Estimate:
        """The change of a range over the beat, as far as the phases of both scans would show it."""
        values, deviations = self.of(name)
        for sign, (ranges, missed) in zip((1, -1), self._missed_of(name), strict=False):
            values = values + sign * ranges * missed.share
            deviations = np.hypot(deviations, ranges * missed.doubt)
        return values + (0 if all(self._gated) else np.nan), deviations

    @property
    def sampling_doubt(self) -> np.ndarray:
        """The share of any motion that other phases might add or take, as a standard deviation."""
        shares = (
            np.abs(each.share) / TO_95 + each.doubt for each in self._missed.get("travel", ())
        )
        return sum(shares, np.zeros(len(self.first)))

    def moment(self, range_name: str, usual: np.ndarray | float) -> np.ndarray:
        """The standard deviation that the unknown moment gives a figure with this range."""
        if all(self._gated):
            doubts = (ranges * missed.mean_doubt for ranges, missed in self._missed_of(range_name))
            return np.nan_to_num(np.max([np.zeros(len(self.first)), *doubts], axis=0))
        if not any(self._gated):
            return np.full(len(self.first), np.sqrt(2) * MOMENT) * usual
        ranges = (self.first if self._gated[0] else self.later)[range_name].to_numpy(float)
        return MOMENT * np.where(np.isnan(ranges), usual, ranges)

    @cached_property
    def sway(self) -> np.ndarray:
        """(row, 3, 3): the covariance that the unknown moment gives a position."""
        if self._gated == (True, False):
            return PEAKED**2 * self.followed.pair.first.sway(self.along)
        if self._gated == (False, True):
            return PEAKED**2 * self.followed.pair.later.sway(self.later["along"].to_numpy(float))
        spread = self.moment("amplitude_mm", USUAL_SWAY * self.diameters)
        return spread[:, None, None] ** 2 * np.eye(3)

    def widening(self, extra: np.ndarray | float = 0.0, name: str = "diameter_mm") -> Estimate:
        pulse = np.hypot(self.moment("pulsatility_mm", USUAL_PULSE * self.diameters), extra)
        first, doubt = self.followed.pair.first, self.followed.doubt
        below, above = (first.profile_at(self.along + way * doubt)[name] for way in (-1, 1))
        return self.of(name, np.hypot(pulse, (above - below).to_numpy() / TO_95))

    def movement(self, placing: np.ndarray) -> dict[str, Estimate]:
        """Displacement and migration. `placing` is the standard deviation of finding each part."""
        vectors = (self.later[XYZ] - self.first[XYZ]).to_numpy(float)
        ways = self.followed.pair.first.direction(self.along)
        covariance = self.uncertainty[:, 3:, 3:] + self.sway
        covariance += placing[:, None, None] ** 2 * np.eye(3)
        covariance += (self.followed.doubt / TO_95) ** 2 * ways[:, None] * ways[..., None]
        migration = dot(vectors, ways)
        # The direction of the branch is known to about a degree.
        aside = np.radians(1) * np.linalg.norm(np.cross(vectors, ways), axis=1)
        return {
            "displacement_mm": length_of(vectors, covariance),
            **{
                f"displacement_{name}_mm": (vectors[:, axis], np.sqrt(covariance[:, axis, axis]))
                for axis, name in enumerate(("lr", "ap", "si"))
            },
            "migration_mm": (migration, np.sqrt(variance_along(ways, covariance) + aside**2)),
        }

    def beat(self) -> dict[str, Estimate]:
        return {
            "pulsatility_change_mm": self.of_motion("pulsatility_mm"),
            "amplitude_change_mm": self.of_motion("amplitude_mm"),
        }
