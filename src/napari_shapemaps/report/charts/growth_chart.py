"""Where the aorta's outer wall moved between two visits."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_shapemaps.report.charts.chart_axes import ink, label_axes
from napari_shapemaps.visits import SAC_THRESHOLD

SIDES = {-180: "back", -90: "right", 0: "front", 90: "left", 180: "back"}


def draw_growth(ax: Axes, table: pd.DataFrame) -> None:
    """The outer wall, slit along its back and seen from outside, coloured by how far it moved.

    Parameters
    ----------
    ax
        Its x is `clock_deg`, and its y `along_mm`.
    table
        One visit's rows of `visits_table(study, "growth")`. A line runs around the places that
        moved by more than their error, and dots mark a wall that was bridged at either visit.
    """
    grid = table.pivot(index="along_mm", columns="clock_deg")
    growth = grid["growth_mm"]
    # One more column at each side, so that the map reaches the slit.
    around = np.r_[-1, : growth.shape[1], 0]
    x, y = growth.columns.to_numpy()[around], growth.index.to_numpy()
    x[[0, -1]] += -360, 360
    values = growth.to_numpy(float)[:, around]
    reach = max(SAC_THRESHOLD, table["growth_mm"].abs().quantile(0.995))
    mesh = ax.pcolormesh(x, y, values, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True)
    excess = np.abs(values) - grid["growth_error_mm"].to_numpy(float)[:, around]
    if (excess > 0).any() and (excess < 0).any():
        ax.contour(x, y, excess, [0], colors="#202020", linewidths=0.5)
    bridged = table[table["bridged"] & table["growth_mm"].notna()]
    ax.plot(bridged["clock_deg"], bridged["along_mm"], ".", color="#606060", ms=1.5, mew=0)
    shared = y[growth.notna().any(axis=1)]
    ax.set(xlim=(-180, 180), ylim=(shared if len(shared) > 1 else y)[[-1, 0]])
    label_axes(ax, "", "Below the fabric (mm)")
    ax.set_xticks([*SIDES], [*SIDES.values()])
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.05, pad=0.03)
    bar.set_label("Outwards (mm)", color=ink(ax), size=9)
    bar.ax.tick_params(color=ink(ax), labelcolor=ink(ax), labelsize=8)
    bar.outline.set_visible(False)
