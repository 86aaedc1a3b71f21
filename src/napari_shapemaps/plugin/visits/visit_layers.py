"""A later visit in the main view: its wire on the baseline's, and an arrow for each ring."""

from functools import partial

import numpy as np

from napari_shapemaps.plugin.layers import Frame, LayerData
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.study import Visit
from napari_shapemaps.visits import Change

LATER_WIRE, ARROWS = "later wire", "ring arrows"
"""The layers' roles."""
ARROW_SPACING = 10
"""Millimetres between the arrows of a device without rings."""


def arrows_of(change: Change) -> np.ndarray:
    """(arrow, start and tip, 3): from each ring at the baseline to where it is later."""
    rows = change.rings
    if rows.empty:
        profile = change.profile
        rows = profile.groupby(["branch", profile["position_mm"] // ARROW_SPACING]).head(1)
    starts = rows[["x_mm", "y_mm", "z_mm"]].to_numpy(float)
    steps = rows[[f"displacement_{axis}_mm" for axis in ("lr", "ap", "si")]].to_numpy(float)
    return np.stack([starts, starts + steps], axis=1)[~np.isnan(steps).any(1)]


def show_visit_layers(session: Session, visit: Visit | None) -> None:
    for role, build in ((LATER_WIRE, _wire_layer), (ARROWS, _arrows_layer)):
        if visit is None or visit.change is None:
            session.layers.remove(role)
        else:
            key = (visit.change, session.frame)
            if (
                layer := session.layers.put(role, key, partial(build, visit, session.frame))
            ) is not None:
                layer.editable = False


def _wire_layer(visit: Visit, frame: Frame) -> LayerData:
    device = visit.study.need_device()
    lines = [visit.change.registration.to_first(wire) for wire in device.wires]
    ends = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
    style = {"name": "Later visit", "edge_color": "white", "vector_style": "line", "opacity": 0.75}
    return _vectors(ends, frame, style | {"edge_width": _radius(visit) / 45})


def _arrows_layer(visit: Visit, frame: Frame) -> LayerData:
    style = {"name": "Ring displacements", "edge_color": marks.CALLIPER, "vector_style": "arrow"}
    style |= {"edge_width": _radius(visit) / 14, "blending": "translucent_no_depth", "opacity": 1}
    return _vectors(arrows_of(visit.change), frame, style)


def _vectors(ends: np.ndarray, frame: Frame, style: dict) -> LayerData:
    starts, tips = frame.to_view(ends).swapaxes(0, 1)
    return np.stack([starts, tips - starts], 1), style | frame.axes(per_example=False), "vectors"


def _radius(visit: Visit) -> float:
    return float(max(np.median(branch.radii) for branch in visit.study.need_device().branches))
