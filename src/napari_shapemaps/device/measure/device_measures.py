"""What is measured of a device."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from napari_shapemaps.wording import counted

MOST_OF_THE_WIRE = 0.9
"""The share of its judged wire for which the `visible_gap_mm` of a ring or a branch holds."""
MOSTLY_JUDGED = 50
"""Percent of the wire. With less, that no fracture was seen says little."""
ABOVE_NOISE = 3.0
"""Times the usual interval of a measure: the least that its colour scale spans."""


@dataclass(frozen=True, eq=False, repr=False)
class DeviceMeasures:
    """A device's figures, as `measure_device` gives them.

    A column `x_unit` has a partner `x_error_unit`, which is half its 95% interval. With one phase,
    the columns that describe motion hold NaN.
    """

    rings: pd.DataFrame
    """A row for each ring, in the device's order."""
    neighbours: pd.DataFrame
    """A row for each ring and the next one on its branch."""
    profile: pd.DataFrame
    """A row for each station of each branch."""
    branches: pd.DataFrame
    """A row for each branch."""
    ring_centres: np.ndarray
    """(phase, ring, 3)"""
    ring_axes: np.ndarray
    """(phase, ring, 3)"""
    ring_diameters: np.ndarray
    """(phase, ring)"""
    points: np.ndarray
    """(phase, point, 3): where `Device.points` are in each phase."""
    notes: tuple[str, ...] = ()
    """What limits the figures, such as a damaged phase or stair steps."""
    point_errors: np.ndarray | None = None
    """(phase, point): the root mean square error of each phase's `points`, as far as it changes
    from phase to phase. NaN where the phase is left out, and `points` are only interpolated. None
    in measures that an earlier version stored."""
    crowns: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each peak and valley, by ring and clockwise. Empty, like the next, in measures that
    an earlier version stored."""
    wire: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each of `Device.points`, with the wire's change of curvature."""
    gaps: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each possible fracture. It has no columns in measures that an earlier version
    stored, which never looked for any."""

    @property
    def curvature_changes(self) -> np.ndarray:
        """(point,): how much the wire bends in a beat. NaN where that is unknown or in doubt."""
        if self.wire.empty:
            return np.full(self.points.shape[1], np.nan)
        return self.wire["curvature_change_per_mm"].where(self.wire["doubt"] == "").to_numpy()

    @property
    def curvature_scale(self) -> float:
        """The top of a colour scale for `curvature_changes`, on which noise alone stays dark."""
        noise = self.wire["curvature_change_error_per_mm"].median()
        return float(max(np.nanmax(self.curvature_changes), ABOVE_NOISE * noise))

    @property
    def gap_points(self) -> np.ndarray:
        """For each of `gaps`, the index of the nearest of `Device.points`."""
        return np.array(self.gaps.get("point", []), int)

    @property
    def visible_gap(self) -> float:
        """The narrowest gap that would show in nine tenths of the wire that could be judged."""
        return float(self.wire.get("visible_gap_mm", pd.Series()).quantile(MOST_OF_THE_WIRE))

    @property
    def judged_percent(self) -> float:
        """The share of the device in which a gap could have been seen at all."""
        shares = self.branches.get("judged_percent", 0 * self.branches["length_mm"])
        return float(np.average(shares, weights=self.branches["length_mm"]))

    @property
    def is_mostly_judged(self) -> bool:
        """Whether enough of the wire is clear for an empty list of `gaps` to reassure."""
        return self.judged_percent >= MOSTLY_JUDGED

    def fracture_summary(self, units: str = "mm") -> str:
        """Say which fractures were found, and which could have been.

        Parameters
        ----------
        units
            Of the scan's lengths.

        Returns
        -------
        str
            A sentence or two.
        """
        if self.gaps.columns.empty:
            return "Fractures were not looked for in this study. Find the device again to do so."
        if len(self.gaps):
            finding = counted(len(self.gaps), "possible fracture")
        elif self.is_mostly_judged:
            finding = "No fracture was seen"
        else:
            finding = "This scan cannot rule out a fracture"
        if self.judged_percent < 1:
            return f"{finding}. Hardly any wire is clear enough to judge."
        return (
            f"{finding}. A gap of {np.ceil(10 * self.visible_gap) / 10:g} {units} would show, "
            f"in the {np.floor(self.judged_percent):.0f}% of the wire that could be judged."
        )
