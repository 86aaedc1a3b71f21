"""Where the camera looks, and where the shape map lies beside the data."""

from typing import Any

import numpy as np

from napari_shapemaps.plugin.geometry import Frame
from napari_shapemaps.plugin.pictures import picture_size
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence

SLICE_MARGIN_VOXELS = 2.5
"""A landmark shows in the slices this near to it."""
CLOSE_UP_PIXELS_PER_VOXEL = 8


def bounds(study: Study, frame: Frame) -> np.ndarray:
    """The lowest and the highest corner of a study's data in the viewer."""
    if study.volumes is not None:
        last = np.array(study.volumes.voxels.shape[:0:-1]) - 1
        points = frame.to_view(study.volumes.to_world(np.stack([0 * last, last])))
    else:
        landmarks = study.need_landmarks()
        points = frame.rows(landmarks.coords)[:, 1:]
        if any(landmarks.images):
            points = np.vstack([points, (0, 0), picture_size(landmarks.images)])
    return np.stack([points.min(0), points.max(0)]) if len(points) else np.zeros((2, frame.n_dims))


def first_points(study: Study, frame: Frame) -> np.ndarray:
    """The first example's landmarks in the viewer."""
    coords = study.landmarks.coords[:1] if study.landmarks else np.empty((1, 0, 3))
    return frame.rows(coords)[:, 1:]


def screen_axes(study: Study, frame: Frame) -> np.ndarray:
    """The directions across, up and into the screen from which the data is seen best in 3D."""
    points = first_points(study, frame)
    up, across = np.eye(3)[[0, 2]]  # a patient, from the front
    if len(points) > 2 and np.ptp(points, axis=0).any():
        extent = np.ptp(points, axis=0)
        if study.scan is None and study.need_landmarks().ordering != "cycle":
            up = np.eye(3)[extent.argmax()]
        other, right = np.eye(3)[up == 0]
        turns = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
        candidates = np.outer(np.cos(turns), right) + np.outer(np.sin(turns), other)
        cells = points[:: len(points) // 500 + 1] * 20 / extent.max()
        # The turn in which the landmarks cover most of the screen hides the fewest.
        covered = [len(np.unique(np.round(cells @ c + 1j * cells @ up))) for c in candidates]
        across = candidates[np.argmax(covered)]
    return np.stack([across, up, np.cross(across, up)])  # in z, y, x order, cross products flip


def beside_the_data(coords: np.ndarray, study: Study, frame: Frame, dims: Any) -> np.ndarray:
    """Map coordinates within -1 to 1, placed next to the data and in any slice that is shown."""
    low, high = bounds(study, frame)
    first = dims.ndim - frame.n_dims
    displayed = [axis - first for axis in dims.displayed[::-1] if axis >= first]
    centre = (low + high) / 2
    if len(displayed) == 3:
        axes = screen_axes(study, frame)
    else:
        axes = np.eye(frame.n_dims)[displayed]
        axes[1:] *= 1 if frame.y_up else -1
        centre = np.where(axes.any(0), centre, dims.point[first:])
    sizes = np.abs(axes[:2]) @ (high - low)
    half = 0.3 * max(sizes.min(), sizes.max() / 2) or 1.0
    is_wide = sizes[0] > 1.2 * sizes[-1]
    side, size = (-axes[1], sizes[1]) if is_wide else (axes[0], sizes[0])
    return centre + (size / 2 + 1.15 * half) * side + half * coords[:, : len(axes)] @ axes


def prepare_viewer(viewer: Any, study: Study, frame: Frame) -> None:
    """Show a newly opened study from its first example, unmirrored."""
    dims = viewer.dims
    viewer.scene.camera.orientation = frame.orientation
    dims.order = tuple(range(dims.ndim))
    if dims.ndim <= frame.n_dims:
        return
    low, high = bounds(study, frame)
    points = first_points(study, frame)
    middle = np.median(points, axis=0) if len(points) else (low + high) / 2
    dims.point = (*[0] * (dims.ndim - frame.n_dims), *middle)
    reach = high - low
    if study.volumes is not None:
        reach = np.full(frame.n_dims, SLICE_MARGIN_VOXELS * study.volumes.spacing.min())
        reach = np.maximum(reach, study.volumes.spacing.max() / 2)
        dims.current_step = dims.current_step  # onto the nearest slice
    dims.margin_left = dims.margin_right = (*[0.0] * (dims.ndim - frame.n_dims), *reach)
    viewer.canvas.overlays.scale_bar.visible = frame.units != "pixel"
    look(viewer, study, frame, in_3d=frame.n_dims == 3 and study.scan is None)


def name_specimen(viewer: Any, study: Study, example: int) -> None:
    """In a corner of the canvas. Not for phases: changing the text draws the whole scan again."""
    landmarks, text = study.landmarks, viewer.canvas.overlays.text
    text.visible = landmarks is not None and landmarks.ordering == "specimens"
    if landmarks is not None and text.visible:
        text.text = f"Specimen {landmarks.example_names[example]}"


def look(viewer: Any, study: Study, frame: Frame, *, in_3d: bool) -> None:
    viewer.dims.ndisplay = 3 if in_3d else 2
    if in_3d:
        _, up, into = screen_axes(study, frame)
        viewer.scene.camera.set_view_direction(tuple(into), tuple(up))
    else:
        viewer.scene.camera.angles = (0, 0, 0)
    viewer.fit_to_view()


def zoom_in(viewer: Any, volumes: VolumeSequence) -> None:
    """Show a slice, near enough to place a landmark within a voxel."""
    viewer.dims.ndisplay = 2
    camera = viewer.scene.camera
    camera.zoom = max(camera.zoom, CLOSE_UP_PIXELS_PER_VOXEL / volumes.spacing.min())


def go_to(viewer: Any, study: Study, frame: Frame, example: int, landmark: int | None) -> None:
    dims = viewer.dims
    axis = dims.ndim - frame.n_dims - 1
    point = [*dims.point[:axis], example, *dims.point[axis + 1 :]]
    if landmark is not None:
        track = study.need_landmarks().coords[:, landmark]
        seen = np.flatnonzero(~np.isnan(track[:, 0]))
        if seen.size:
            nearest = seen[np.abs(seen - example).argmin()]
            point[axis + 1 :] = frame.to_view(track[nearest], nearest)
            viewer.scene.camera.center = tuple(point[shown] for shown in dims.displayed)
    dims.point = tuple(point)
