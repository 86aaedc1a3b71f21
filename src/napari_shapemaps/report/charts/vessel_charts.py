"""The vessel along its length."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from napari_shapemaps.colours import segment_colour
from napari_shapemaps.report.charts.chart_axes import (
    ACCENT,
    MATCH_COLOUR,
    add_legend,
    ink,
    label_axes,
)

if TYPE_CHECKING:
    from napari_shapemaps.vessel import VesselMeasures


def draw_vessel_profile(ax: Axes, vessel: "VesselMeasures") -> None:
    """The outer wall's largest diameter with its interval, the proximal seal, and the ostia.

    Parameters
    ----------
    ax
        Its x is millimetres below the fabric's edge.
    vessel
        From `measure_vessel`.
    """
    profile, edge = vessel.profile, vessel.neck["along_mm"][0]
    x, y = profile["along_mm"] - edge, profile["outer_diameter_mm"]
    error = profile["outer_diameter_error_mm"]
    ax.axvspan(0, vessel.seals["length_mm"][0], color=MATCH_COLOUR, alpha=0.15, linewidth=0)
    ax.fill_between(x, y - error, y + error, color=ink(ax), alpha=0.14, linewidth=0)
    ax.plot(x, y, color=ink(ax), linewidth=1.1)
    levels = (vessel.ostia["along_mm"] - edge).to_numpy(float)
    ax.plot(levels, np.interp(levels, x, y), "o", color=ACCENT, markersize=4)
    label_axes(ax, "Along the vessel, from the fabric’s edge (mm)", "Diameter (mm)")
    ax.set_ylim(bottom=0)


def draw_lumen(ax: Axes, vessel: "VesselMeasures") -> None:
    """The share of each branch of the graft that blood fills, with its interval.

    Parameters
    ----------
    ax
        Its x is millimetres from the start of each branch.
    vessel
        From `measure_vessel`, of a scan with contrast.
    """
    lines = {}
    for number, (branch, rows) in enumerate(vessel.lumen.groupby("branch", sort=False), 1):
        x, y, error = rows[["along_mm", "share_percent", "share_error_percent"]].to_numpy(float).T
        colour = segment_colour(number)
        ax.fill_between(x, y - error, y + error, color=colour, alpha=0.12, linewidth=0)
        (lines[str(branch)],) = ax.plot(x, y, color=colour, linewidth=1.2)
    label_axes(ax, "Along each branch (mm)", "Lumen (%)")
    ax.set_ylim(0, 105)
    add_legend(
        ax, [*lines.values()], [*lines], ncols=3, fontsize=8, frameon=False, loc="lower left"
    )
