"""Pointing napari's camera, and finding where on the screen it shows a point."""

from typing import Any

import numpy as np
from napari.layers import Points

from napari_shapemaps.plugin.layers.arrangement import bounds, first_points, screen_axes
from napari_shapemaps.plugin.layers.geometry import Frame
from napari_shapemaps.study import Study
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import VolumeSequence

SLICE_MARGIN_VOXELS = 2.5
"""A landmark shows in the slices this near to it."""
CLOSE_UP_PIXELS_PER_VOXEL = 8
FILLED = 0.9
"""The share of the canvas that fitted data takes."""


def set_sliders(viewer: Any, study: Study, frame: Frame) -> np.ndarray:
    """Set the sliders for a newly opened study, and return its middle in the viewer."""
    dims = viewer.dims
    viewer.scene.camera.orientation = frame.orientation
    dims.order = tuple(range(dims.ndim))
    low, high = bounds(study, frame)
    points = first_points(study, frame)
    middle = np.median(points, axis=0) if len(points) else (low + high) / 2
    if (leading := dims.ndim - frame.n_dims) <= 0:
        return middle
    dims.point = (*[0] * leading, *middle)
    dims.rollable = (*[False] * leading, *[True] * frame.n_dims)
    reach = high - low
    if study.volumes is not None:
        reach = np.full(frame.n_dims, SLICE_MARGIN_VOXELS * study.volumes.spacing.min())
        reach = np.maximum(reach, study.volumes.spacing.max() / 2)
    dims.margin_left = dims.margin_right = (*[0.0] * leading, *reach)
    return middle


def face(viewer: Any, study: Study, frame: Frame) -> None:
    """Turn the camera to the side from which the data is seen best."""
    if viewer.dims.ndisplay == 3:
        _, up, into = screen_axes(study, frame)
        viewer.scene.camera.set_view_direction(tuple(into), tuple(up))
    else:
        viewer.scene.camera.angles = (0, 0, 0)


def fit(viewer: Any) -> None:
    """Fill the canvas with what is visible. napari's own fit counts hidden layers too."""
    dims, camera = viewer.dims, viewer.scene.camera
    displayed = np.array(dims.displayed) - dims.ndim
    outlines = [
        _outline(layer)[:, displayed]
        for layer in viewer.layers
        if layer.visible and layer.ndim >= -displayed.min()
    ]
    points = np.concatenate([np.empty((0, len(displayed))), *outlines])
    points = points[np.isfinite(points).all(1)]
    if len(points) < 2:
        return
    axes = camera_axes(viewer)
    seen = points @ axes.T
    camera.center = tuple((seen.min(0) + seen.max(0)) / 2 @ axes)
    size = np.ptp(seen[:, :2], axis=0).clip(1e-9)
    camera.zoom = FILLED * (np.array(viewer.canvas.size[::-1]) / size).min()


def zoom_in(viewer: Any, volumes: VolumeSequence) -> None:
    """Come near enough to place a landmark within a voxel."""
    camera = viewer.scene.camera
    camera.zoom = max(camera.zoom, CLOSE_UP_PIXELS_PER_VOXEL / volumes.spacing.min())


def camera_axes(viewer: Any) -> np.ndarray:
    """The directions across, up and, in 3D, into the screen, along the displayed axes."""
    camera = viewer.scene.camera
    if viewer.dims.ndisplay == 3 and viewer.dims.ndim >= 3:
        up, into = np.array(camera.up_direction), np.array(camera.view_direction)
        handed = 1 if str(camera.handedness) == "left" else -1
        return np.stack([handed * np.cross(up, into), up, into])
    vertical, horizontal = map(str, camera.orientation2d)
    return np.array([[0, 1 if horizontal == "right" else -1], [1 if vertical == "up" else -1, 0]])


def project(viewer: Any, points: np.ndarray) -> np.ndarray:
    """Where points (..., [z] y x) of the viewer's world are on the canvas.

    Returns
    -------
    numpy.ndarray
        (..., 3): pixels from the left and from the top, and the depth in world units, which is
        behind the camera's centre in 3D and from the slice otherwise.
    """
    dims, camera, axes = viewer.dims, viewer.scene.camera, camera_axes(viewer)
    displayed = np.array(dims.displayed[-points.shape[-1] :]) - dims.ndim
    axes, centre = axes[:, -len(displayed) :], camera.center[-len(displayed) :]
    seen = (points[..., displayed] - centre) @ axes.T
    height, width = viewer.canvas.size
    pixels = seen[..., :2] * (camera.zoom, -camera.zoom)
    depth = np.zeros(points.shape[:-1])
    if len(axes) == 3:
        depth = seen[..., 2]
        spread = 2 * np.tan(np.radians(camera.perspective) / 2) * camera.zoom / min(height, width)
        pixels /= 1 + spread * depth[..., None]
    elif points.shape[-1] == 3:
        depth = points[..., dims.order[-3] - dims.ndim] - dims.point[dims.order[-3]]
    return np.concatenate([pixels + np.divide((width, height), 2), depth[..., None]], axis=-1)


def _outline(layer: Any) -> np.ndarray:
    if isinstance(layer, Points) and len(layer.data) and (np.array(layer.scale) == 1).all():
        return layer.data + layer.translate
    return box_corners(*layer.extent.world)
