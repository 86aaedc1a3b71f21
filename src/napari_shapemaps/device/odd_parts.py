"""The parts of a device that move unlike their neighbours, and how that is said."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_shapemaps.device.model import ON_WIRE
from napari_shapemaps.intervals import stated
from napari_shapemaps.vectors import XYZ
from napari_shapemaps.wording import capitalised, listed

FALSE_ALARMS = 0.05
"""The chance, at most, that anything stands out in a sound device."""
COLUMNS = ["kind", "name", *XYZ, "own_motion_mm", "own_motion_error_mm", "p_value", "stands_out"]
SMALLEST_P = 0.001
"""Further out in its tail, no model of noise is to be trusted."""
CROWN, BREAK, RING, JUNCTION = "loose crown", "broken ring", "loose ring", "slipping junction"
_DOES = {
    CROWN: "moves {} against the wire around it",
    BREAK: "parts by at least {}",
    RING: "moves {} against the rings beside it",
    JUNCTION: "moves {} against the part that holds it",
}


@dataclass(frozen=True, eq=False, repr=False)
class OddParts:
    """What moves unlike its neighbours, as `find_odd_parts` gives it."""

    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    """A row for each place that `stands_out`, the oddest first, and for the next that does not.

    `own_motion_mm` is its travel over the beat beyond its neighbours', and `p_value` the chance
    that a sound device has any place as odd.
    """
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """(sample, 3): the points of the wire that were compared, in the device's phase."""
    shares: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(row, sample): how far each takes part in a row's own motion, from 0 to 1."""
    least_motion: float = np.nan
    """Millimetres of its own motion from which a usual crown of this scan stands out."""
    is_partial: bool = False
    """Whether the scan shows no wire to compare on some of the device."""

    def __repr__(self) -> str:
        return f"OddParts({self.sentence()})"

    @property
    def found(self) -> pd.DataFrame:
        """The rows of `table` that stand out."""
        return self.table[self.table["stands_out"].astype(bool)]

    @property
    def positions(self) -> np.ndarray:
        """(found, 3), in the device's phase."""
        return self.found[XYZ].to_numpy(float)

    def sentence(
        self, units: str = "mm", link: Callable[[int, str], str] = lambda _, name: name
    ) -> str:
        """Say what stands out, how much and how surely, or that nothing does.

        Parameters
        ----------
        units
            Of the scan's lengths.
        link
            Gives the text for a row and its name.

        Returns
        -------
        str
            Empty if nothing could be compared.
        """
        if self.table.empty:
            return ""
        if self.found.empty:
            subject = "Where its wire shows, the device" if self.is_partial else "The device"
            return (
                f"{subject} bends and pulses as one: no crown, ring or junction moves unlike "
                f"its neighbours (in a crown, about {self.least_motion:.1f} {units} would show)."
            )
        first, *others = self.found.itertuples()
        motion = f"{stated(first.own_motion_mm, first.own_motion_error_mm)} {units}"
        sure = f"p under {SMALLEST_P}" if first.p_value < SMALLEST_P else f"p = {first.p_value:.1g}"
        name = link(0, capitalised(first.name)) + "," * ("," in first.name)
        names = [link(row, each.name) for row, each in enumerate(others, 1)]
        more = f"; see also {listed(names, 2, '; ')}" * bool(others)
        return f"{name} {_DOES[first.kind].format(motion)}, as a {first.kind} would ({sure}){more}."

    def shares_at(self, points: np.ndarray) -> np.ndarray:
        """How far landmarks take part in what stands out.

        Parameters
        ----------
        points
            (landmark, 3), in the device's phase.

        Returns
        -------
        numpy.ndarray
            (found, landmark), with 1 for the one that does most, and 0 for those off the wire.
        """
        if self.found.empty:
            return np.empty((0, len(points)))
        places = np.nan_to_num(points, nan=1e9)
        nearest = KDTree(self.samples).query(places, distance_upper_bound=2 * ON_WIRE)[1]
        shares = np.pad(self.shares[: len(self.found)], [(0, 0), (0, 1)])[:, nearest]
        most = shares.max(1, keepdims=True)
        return np.where(most > 0.25, shares / most.clip(0.25), 0)  # or no landmark lies there
