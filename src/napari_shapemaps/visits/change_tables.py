"""The tables of one branch's change: of its rings, along its profile, and as a whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from napari_shapemaps.intervals import TO_95, Estimate, change_columns
from napari_shapemaps.measures import mean_of_known
from napari_shapemaps.vectors import XYZ, angle_between, arc_lengths, dot, unit
from napari_shapemaps.visits.change import Registration
from napari_shapemaps.visits.correspondence import HIDDEN, Correspondence
from napari_shapemaps.visits.differences import (
    USUAL_NOD,
    USUAL_PULSE,
    Differences,
    length_of,
    threshold_reached,
)
from napari_shapemaps.visits.sightings import BranchSighting

FOLLOWING = 0.1
"""Millimetres: the standard deviation of where a station lies, between the parts followed."""
MERGING = 2.5
"""Millimetres between two wires within which a scan may show them as one."""
USUAL_STRETCH, USUAL_FLEXING = 0.005, 0.001
"""Ranges over the beat, where no scan is gated: as a share of length, and of curvature per mm."""


@dataclass(frozen=True, eq=False)
class BranchChange:
    followed: Correspondence
    registration: Registration

    @cached_property
    def of_rings(self) -> Differences:
        pair = self.followed.pair
        first, later = (
            sighting.rings.iloc[rows].reset_index(drop=True)
            for sighting, rows in zip((pair.first, pair.later), self.followed.rows, strict=True)
        )
        return Differences(self.followed, self.registration, first, later)

    @cached_property
    def ring_axes(self) -> np.ndarray:
        """(visit, ring, 3)"""
        rings, pair = self.of_rings, self.followed.pair
        return np.array([_axes(pair.first, rings.first), _axes(pair.later, rings.later)])

    @cached_property
    def ring_centres(self) -> np.ndarray:
        """(visit, ring, 3)"""
        return np.array([self.of_rings.first[XYZ], self.of_rings.later[XYZ]], float)

    @cached_property
    def ring_placing(self) -> np.ndarray:
        """The standard deviation of finding each ring's centre in both scans.

        A ring keeps its height. If one scan gives it another, some wire went to the wrong ring.
        """
        rings = self.of_rings
        errors = [side["centre_error_mm"].to_numpy(float) for side in (rings.first, rings.later)]
        placing = np.hypot(np.hypot(*errors) / TO_95, rings.of("height_mm")[0] / 3)
        return np.hypot(placing, self._mixing("along"))

    def _mixing(self, column: str) -> np.ndarray:
        """The standard deviation that a figure gets from hidden rings that reach into its ring.

        The scan that does not tell the two apart may have made one ring of the wire of both.
        """
        pair, rings, spreads = self.followed.pair, self.of_rings, []
        for side, (sighting, own) in enumerate(
            ((pair.first, rings.first), (pair.later, rings.later))
        ):
            is_hidden = sighting.rings["ring"].map(self.followed.statuses[side]) == HIDDEN[side]
            names = ["along", "height_mm", column]
            along, heights, values = own[names].to_numpy(float).T[..., None]
            places, sizes, others = sighting.rings[is_hidden][names].to_numpy(float).T
            is_near = np.abs(along - places) < np.maximum(heights, sizes) / 2 + MERGING
            spreads.append(np.abs(values - others).max(1, where=is_near, initial=0) / 2)
        return np.maximum(*spreads)

    @cached_property
    def rings(self) -> pd.DataFrame:
        rings = self.of_rings
        movement = rings.movement(self.ring_placing)
        figures = change_columns(
            **movement,
            tilt_deg=self._tilt(),
            diameter_change_mm=rings.widening(self._mixing("diameter_mm")),
            smallest_diameter_change_mm=rings.widening(
                self._mixing("diameter_mm"), "smallest_diameter_mm"
            ),
            ovality_change_percent=rings.of(
                "ovality_percent", rings.moment("pulsatility_percent", 100 * USUAL_PULSE) / 2
            ),
            **rings.beat(),
            pulsatility_change_percent=rings.of_motion("pulsatility_percent"),
        )
        return pd.DataFrame(
            {
                "ring": rings.first["ring"],
                "later_ring": rings.later["ring"],
                **rings.first[["name", "branch", "component", *XYZ, "position_mm"]],
                **figures,
                "threshold_mm": threshold_reached(movement["migration_mm"][0]),
            }
        )

    def _tilt(self) -> Estimate:
        """The angle between each ring's axis at the first visit and at the later one."""
        rings, pair = self.of_rings, self.followed.pair
        first, later = self.ring_axes
        # Two directions across each first axis, about which it can tilt.
        across = np.linalg.svd(first[:, None])[2][:, 1:]
        turns = np.einsum("pij,pj->pi", across, np.cross(first, later))
        own = (2 * self.ring_placing / rings.diameters) ** 2
        own += np.radians(rings.moment("tilt_change_deg", USUAL_NOD)) ** 2
        rivals = [pair.first.direction(rings.along + way * self.followed.doubt) for way in (-1, 1)]
        own += (np.radians(angle_between(*rivals)) / 2 / TO_95) ** 2
        covariance = across @ rings.uncertainty[:, :3, :3] @ across.mT
        spread = length_of(turns, covariance + own[:, None, None] * np.eye(2))[1]
        return angle_between(first, later), np.degrees(spread)

    @cached_property
    def of_profile(self) -> Differences:
        first, later = self.followed.pair.first, self.followed.pair.later
        along = first.profile["along"].to_numpy(float)
        there = self.followed.later_along(along)
        # Near the edge of a scan, the wall rests on wire that is partly missing.
        reach = np.median(first.tube.radii)
        top, bottom = self.followed.stretch
        shared = (along >= top) & (along <= bottom) & (there >= 0) & (there <= later.length)
        shared &= _is_whole(first, along, reach) & _is_whole(later, there, reach)
        shared[np.abs(along - self.followed.along[:, None]).argmin(1)] = True
        rows = first.profile[shared].reset_index(drop=True)
        return Differences(self.followed, self.registration, rows, later.profile_at(there[shared]))

    @cached_property
    def _station_placing(self) -> np.ndarray:
        """It grows with the distance from the nearest part that was followed."""
        profile = self.of_profile
        unseen = np.abs(profile.along - self.followed.along[:, None]).min(0)
        return np.hypot(profile.of("diameter_mm")[1], FOLLOWING * (1 + unseen / 10))

    @cached_property
    def _profile_figures(self) -> dict[str, Estimate]:
        profile = self.of_profile
        flexing = profile.moment("curvature_change_per_mm", USUAL_FLEXING)
        return {
            **profile.movement(self._station_placing),
            "diameter_change_mm": profile.widening(),
            "smallest_diameter_change_mm": profile.widening(name="smallest_diameter_mm"),
            **profile.beat(),
            "curvature_change_per_mm": profile.of("curvature_per_mm", flexing),
        }

    @property
    def profile(self) -> pd.DataFrame:
        profile, figures = self.of_profile, self._profile_figures
        return pd.DataFrame(
            {
                **profile.first[["branch", "position_mm"]],
                "later_position_mm": profile.later["position_mm"],
                **profile.first[XYZ],
                **change_columns(**figures),
                "threshold_mm": threshold_reached(figures["migration_mm"][0]),
            }
        )

    @property
    def whole(self) -> pd.DataFrame:
        """One row. Stations share their errors, so a mean is taken to be no surer than they are."""
        pair, figures = self.followed.pair, self._profile_figures
        names = ["migration_mm", "displacement_mm", "diameter_change_mm", "curvature_change_per_mm"]
        means = {
            name: (
                mean_of_known(figures[name][0][:, None]),
                mean_of_known(figures[name][1][:, None]),
            )
            for name in names
        }
        return pd.DataFrame(
            {
                "branch": pair.name,
                "later_branch": pair.later.branch.name,
                "rings": self.followed.rows.shape[1],
                **change_columns(**means, length_change_mm=self._lengthening()),
                "added_mm": self.followed.added,
                "threshold_mm": threshold_reached(means["migration_mm"][0]),
            }
        )

    def _lengthening(self) -> Estimate:
        """Between the outermost parts that were followed, so an extension adds nothing."""
        pair, ends = self.followed.pair, self.followed.along[[0, -1]]
        later_ends = ends + self.followed.offsets[[0, -1]]
        lengths = _length(pair.first, ends), _length(pair.later, later_ends)
        first, later = (
            side.visit.measures.branches.set_index("branch").loc[[side.branch.name]]
            for side in (pair.first, pair.later)
        )
        whole = Differences(self.followed, self.registration, first, later)
        stretch = whole.moment("length_change_mm", USUAL_STRETCH * lengths[0])
        placing = np.hypot(*np.interp(ends, self.of_profile.along, self._station_placing))
        if not self.followed.by_wire:
            placing = max(placing, np.hypot(*self.ring_placing[[0, -1]]))
        change = lengths[1] - lengths[0] + (0 if np.ptp(ends) else np.nan)
        return change, np.hypot(placing, stretch)


def _axes(sighting: BranchSighting, rings: pd.DataFrame) -> np.ndarray:
    axes = mean_of_known(sighting.visit.measures.ring_axes)[rings["ring"].to_numpy(int) - 1]
    axes = unit(axes @ sighting.transform[:3, :3].T)
    return axes * np.sign(dot(axes, sighting.direction(rings["along"].to_numpy(float))))[:, None]


def _length(sighting: BranchSighting, ends: np.ndarray) -> np.ndarray:
    """Of the mean centreline between two distances. A last hoop may lie just past its end."""
    line = sighting.profile_at(np.linspace(ends[0], ends[1], 200))[XYZ].to_numpy()
    return arc_lengths(line)[-1:] + np.abs(ends - ends.clip(0, sighting.length)).sum()


def _is_whole(sighting: BranchSighting, along: np.ndarray, reach: float) -> np.ndarray:
    above, below = ((along + way * reach).clip(0, sighting.length) for way in (-1, 1))
    return sighting.view.shows(above) & sighting.view.shows(below)
