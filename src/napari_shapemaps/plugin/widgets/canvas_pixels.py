"""Where on napari's canvas the wire and the landmarks are drawn."""

import numpy as np

from napari_shapemaps.plugin.layers import (
    camera,
    shown_positions,
    wire_positions,
)
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.sketch import STROKE_PIXELS
from napari_shapemaps.reformat import Plane, WireStrokes, wire_strokes


def wire_colours(session: Session) -> np.ndarray:
    return np.asarray(session.colours.wire)


def wire_pixels(session: Session) -> np.ndarray:
    """(point, 3) as `pixels_of` gives them, NaN also where the wire is hidden."""
    magnification = session.view.magnification if session.navigator.in_3d else 1.0
    points = wire_positions(session.study, magnification)[session.example]
    pixels = pixels_of(session, session.frame.to_view(points))
    pixels[wire_colours(session)[:, 3] == 0] = np.nan
    return pixels


def strokes_in_slice(session: Session) -> WireStrokes | None:
    """The wire where it passes through napari's slice, in pixels."""
    dims = session.viewer.dims
    study, view, axes = session.scene.study, session.view, np.array(dims.order[-3:]) - dims.ndim
    is_wanted = "wire" in view.overlays and not (view.editing or session.navigator.in_3d)
    if not is_wanted or study.device is None or study.volumes is None or axes.min() < -3:
        return None
    middle, right, down = np.zeros((3, 3))
    middle[axes] = dims.point[axes[0]], *session.viewer.scene.camera.center[-2:]
    right[axes[1:]], down[axes[1:]] = camera.camera_axes(session.viewer) * [[1], [-1]]
    zoom, reach = session.viewer.scene.camera.zoom, float(study.volumes.spacing.min())
    strokes = wire_strokes(
        study.device,
        Plane.of(middle, right, down),
        points=session.frame.to_view(wire_positions(study)[session.example]),
        depths=(-reach, reach),
        step=STROKE_PIXELS / zoom,
    )
    centre = np.divide(session.viewer.canvas.size[::-1], 2)
    strokes = WireStrokes(strokes.ends * zoom + centre, strokes.points)
    return strokes.where(wire_colours(session)[strokes.points, 3] > 0)


def landmark_pixels(session: Session) -> list[np.ndarray]:
    """(landmark, 3) on the data and, if it is shown, in the shape map."""
    shape_map = session.layers.get("map")
    coords = shown_positions(session.study, session.view)
    example = min(session.example, len(coords) - 1)
    places = [session.frame.to_view(coords[example], example)]
    if shape_map is not None and shape_map.visible and len(shape_map.data) == coords.shape[1]:
        places.append(shape_map.data)
    return [pixels_of(session, points) for points in places]


def pixels_of(session: Session, points: np.ndarray) -> np.ndarray:
    """As `camera.project`, but NaN for points that are not in the slice."""
    viewer = session.viewer
    pixels, dims = camera.project(viewer, points), viewer.dims
    if dims.ndisplay == 2 and points.shape[-1] == 3:
        pixels[np.abs(pixels[:, 2]) > dims.margin_left[dims.order[-3]]] = np.nan
    return pixels
