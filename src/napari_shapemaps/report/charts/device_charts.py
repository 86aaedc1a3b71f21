"""Charts of a device: along it, over the cycle, and from visit to visit.

Bands and bars are 95% intervals. A ring has its own colour, and `selected` rings stand out.
"""

from collections.abc import Collection
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from napari_shapemaps.colours import ring_colour
from napari_shapemaps.device import Device
from napari_shapemaps.intervals import errors_of
from napari_shapemaps.report.charts.chart_axes import (
    add_legend,
    drawable_names,
    ink,
    label_axes,
    label_examples,
    name_ticks,
    of_ring,
)
from napari_shapemaps.report.headings import heading
from napari_shapemaps.report.result_tables import RING_CURVES, RingCurve, phase_labels, ring_curves
from napari_shapemaps.study import Study
from napari_shapemaps.vectors import arc_lengths
from napari_shapemaps.visits import MIGRATION_THRESHOLDS

_BRANCH_STYLES = (("-", "o"), ("--", "^"), (":", "v"), ("-.", "D"))


def branch_starts(device: Device) -> dict[str, float]:
    """How far from the device's top each branch starts, along the centreline.

    Parameters
    ----------
    device
        A branch starts where it leaves its parent, or at 0 if it has none.

    Returns
    -------
    dict
        Millimetres by branch name, to add to a `position_mm`.
    """
    branches = {branch.name: branch for branch in device.branches}

    def start(name: str) -> float:
        if (parent := branches.get(branches[name].parent)) is None:
            return 0.0
        gaps = np.linalg.norm(parent.centreline - branches[name].centreline[0], axis=1)
        along_parent = arc_lengths(parent.centreline)[gaps.argmin()]
        return start(parent.name) + float(along_parent + gaps.min())

    return {name: start(name) for name in branches}


def draw_profile(
    ax: Axes,
    study: Study,
    column: str = "diameter_mm",
    selected: Collection[int] = (),
    table: pd.DataFrame | None = None,
    ring_table: pd.DataFrame | None = None,
) -> None:
    """A measure along each branch, with a mark for each ring at its own value, if it has one.

    Parameters
    ----------
    ax
        Its x is the distance from the device's top. See `branch_starts`.
    study
        With the device's measures.
    column
        Of the table.
    selected
        Ring numbers.
    table
        By default `DeviceMeasures.profile`. It may be `Change.profile`.
    ring_table
        The rings' values that go with `table`, such as `Change.rings`.
    """
    measures, starts = study.need_device_measures(), branch_starts(study.need_device())
    profile, keys = measures.profile if table is None else table, {}
    for (branch, start), (dashes, marker) in zip(starts.items(), cycle(_BRANCH_STYLES)):
        stations = profile[profile["branch"] == branch]
        if stations.empty:
            continue
        x, y = start + stations["position_mm"], stations[column]
        error = errors_of(stations, column)
        ax.fill_between(x, y - error, y + error, color=ink(ax), alpha=0.14, linewidth=0)
        ax.plot(x, y, dashes, color=ink(ax), linewidth=1.1)
        rings = measures.rings[measures.rings["branch"] == branch]
        places = start + rings["position_mm"]
        own = rings if table is None else ring_table
        if own is not None and column in own:
            own = own.drop_duplicates("ring").set_index("ring").reindex(rings["ring"])
            values = own[column].to_numpy()
            ax.errorbar(places, values, errors_of(own, column), fmt="none", color=ink(ax), lw=0.9)
        else:
            values = np.interp(places, x, y, np.nan, np.nan)
        for ring, place, value in zip(rings["ring"], places, values, strict=True):
            _mark(ax, place, value, ring, selected, marker)
        key = marker if len(rings) else ""
        keys[branch] = Line2D([], [], ls=dashes, marker=key, color=ink(ax), lw=1.1, markersize=4)
    if table is not None:
        _draw_references(ax, column)
    units = study.length_units
    label_axes(ax, f"Along the device, from its top ({units})", heading(column, units))
    ax.ticklabel_format(axis="y", useOffset=False)
    if len(keys) > 1:
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        style = {
            "ncols": 3,
            "frameon": False,
            "fontsize": 8,
            "handlelength": 2.6,
            "columnspacing": 1,
        }
        add_legend(ax, [*keys.values()], [*keys], **above, **style)


def draw_ring_measure(
    ax: Axes,
    study: Study,
    column: str = "diameter_mm",
    selected: Collection[int] = (),
    table: pd.DataFrame | None = None,
) -> None:
    """One measure of every ring.

    Parameters
    ----------
    ax
        Its x is the ring's number.
    study
        With the device's measures.
    column
        Of the table.
    selected
        Ring numbers.
    table
        With a column `ring`. By default, `DeviceMeasures.rings`.
    """
    rings = study.need_device_measures().rings if table is None else table
    numbers, values = rings["ring"], rings[column]
    ax.errorbar(numbers, values, errors_of(rings, column), fmt="none", color=ink(ax), lw=0.9)
    for ring, value in zip(numbers, values, strict=True):
        _mark(ax, ring, value, ring, selected)
    if table is not None:
        _draw_references(ax, column)
    label_axes(ax, "", heading(column, study.length_units))
    names = drawable_names(study.ring_names, "Ring")
    name_ticks(ax, "x", [*names], [*names.values()])


def draw_ring_curves(
    ax: Axes, study: Study, measure: RingCurve = "diameter", selected: Collection[int] = ()
) -> None:
    """How each ring departs from the first phase over the cycle.

    Parameters
    ----------
    ax
        Its x is the phase's index from 0.
    study
        With the device's measures.
    measure
        "diameter", "displacement" or "tilt".
    selected
        Ring numbers.
    """
    curves = ring_curves(study.need_device_measures(), measure)
    for ring, values in enumerate((curves - curves[:1]).T, 1):
        ax.plot(values, ".-", markersize=4, **_line_style(ring, selected))
    title = heading(RING_CURVES[measure], study.length_units)
    title = f"Change of {title.lower()}" if measure == "diameter" else title
    label_examples(ax, "phase", phase_labels(study), title)


def draw_course(
    ax: Axes, table: pd.DataFrame, column: str = "migration_mm", selected: Collection[int] = ()
) -> None:
    """How each ring has changed since the baseline, from visit to visit.

    Parameters
    ----------
    ax
        Its x is days since the baseline if all are known, or else the visit's number.
    table
        As `visits_table` gives it: a row for each later `visit` and `ring`, with `days`. The
        baseline is visit 1. Without a column `ring`, each `branch` gets a line.
    column
        The change to draw. Migration and displacement get the literature's thresholds.
    selected
        Ring numbers.
    """
    by_days = "days" in table and not table.empty and table["days"].notna().all()
    time, baseline = ("days", 0) if by_days else ("visit", 1)
    if "ring" not in table:
        pieces = table.groupby(["visit", "branch"]).cumcount()  # a scan may cut a branch in two
        table = table.assign(ring=table.groupby(["branch", pieces], sort=False).ngroup() + 1)
    for ring, rows in table.sort_values(time).groupby("ring"):
        x, y = np.r_[baseline, rows[time]], np.r_[0, rows[column]]
        style = _line_style(int(ring), selected)
        ax.plot(x, y, "o-", markersize=4, **style)
        bar = {name: style[name] for name in ("color", "alpha", "zorder")}
        ax.errorbar(x[1:], y[1:], errors_of(rows, column), fmt="none", lw=0.9, capsize=2, **bar)
    _draw_references(ax, column)
    label_axes(ax, "Days since the baseline" if by_days else "Visit", heading(column))


def _draw_references(ax: Axes, column: str) -> None:
    """No change, and for a shift the thresholds up to the first that nothing passes."""
    ax.axhline(0, color=ink(ax), linewidth=0.5, alpha=0.5, zorder=0)
    if column not in ("migration_mm", "displacement_mm"):
        return
    low, high = ax.dataLim.intervaly
    sign, reach = (1, high) if high >= -low else (-1, -low)
    for threshold in MIGRATION_THRESHOLDS:
        ax.axhline(sign * threshold, color=ink(ax), linewidth=0.8, linestyle=":", zorder=0)
        label = ax.text(0.01, sign * threshold, f"{threshold} mm", color=ink(ax), size=8)
        label.set(transform=ax.get_yaxis_transform(), va="bottom")
        if reach < threshold:
            break
    ax.margins(y=0.08)


def _mark(
    ax: Axes, x: float, y: float, ring: int, selected: Collection[int], marker: str = "o"
) -> None:
    size, edge = (11, 1.6) if ring in selected else (6.5, 0.5)
    style: dict = {"markersize": size, "markeredgewidth": edge, "markeredgecolor": ink(ax)}
    ax.plot(x, y, marker, color=ring_colour(ring), zorder=3, **style, **of_ring(ring))


def _line_style(ring: int, selected: Collection[int]) -> dict:
    is_chosen = ring in selected
    return {
        "color": ring_colour(ring),
        "linewidth": 2.4 if is_chosen else 1.2,
        "alpha": 0.3 if len(selected) and not is_chosen else 1.0,
        "zorder": 3 if is_chosen else 2,
        **of_ring(ring),
    }
