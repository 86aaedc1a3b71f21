"""Where the camera looks, and where the shape map lies beside the data."""

from typing import Any

import numpy as np

from napari_shapemaps.plugin.geometry import Frame
from napari_shapemaps.study.study import Study

SLICE_MARGIN_VOXELS = 2.5
"""A landmark shows in the slices this near to it."""


def bounds(study: Study, frame: Frame) -> np.ndarray:
    """The lowest and the highest corner of a study's data in the viewer."""
    if study.volumes is not None:
        last = np.array(study.volumes.voxels.shape[:0:-1]) - 1
        points = frame.to_view(study.volumes.to_world(np.stack([0 * last, last])))
    else:
        points = frame.rows(study.need_landmarks().coords)[:, 1:]
    return np.stack([points.min(0), points.max(0)]) if len(points) else np.zeros((2, frame.n_dims))


def upright_axes(study: Study, frame: Frame) -> tuple[int, int, int]:
    """The viewer's spatial axes that run across, up and into the screen in 3D."""
    if study.scan is not None or study.need_landmarks().ordering == "cycle":
        return 2, 0, 1  # the patient from the front
    first = frame.rows(study.need_landmarks().coords[:1])[:, 1:]
    into, across, up = np.argsort(np.ptp(first, axis=0)) if len(first) else (1, 2, 0)
    return int(across), int(up), int(into)


def beside_the_data(coords: np.ndarray, study: Study, frame: Frame, dims: Any) -> np.ndarray:
    """Map coordinates within -1 to 1, placed to the right of the data and in any slice shown."""
    low, high = bounds(study, frame)
    first = dims.ndim - frame.n_dims
    displayed = [axis - first for axis in dims.displayed[::-1] if axis >= first]
    axes = upright_axes(study, frame) if len(displayed) == 3 else displayed
    half = 0.3 * (high - low).max() or 1.0
    centre = (low + high) / 2
    if frame.n_dims == 3 and len(axes) < 3:
        centre = np.where(np.isin(range(3), axes), centre, dims.point[first:])
    right = high[axes[0]]
    if study.scan is None and any(study.need_landmarks().images):
        right += low[axes[0]]  # pictures have about as much margin on the right as on the left
    centre[axes[0]] = right + 1.2 * half
    placed = np.tile(centre, (len(coords), 1))
    placed[:, axes] += half * coords[:, : len(axes)]
    return placed


def prepare_viewer(viewer: Any, study: Study, frame: Frame) -> None:
    """Show a newly opened study from its first example, unmirrored."""
    dims = viewer.dims
    viewer.scene.camera.orientation = frame.orientation
    dims.order = tuple(range(dims.ndim))
    if dims.ndim <= frame.n_dims:
        return
    low, high = bounds(study, frame)
    dims.point = (*[0] * (dims.ndim - frame.n_dims), *(low + high) / 2)
    reach = high - low
    if study.volumes is not None:
        reach = np.full(frame.n_dims, SLICE_MARGIN_VOXELS * study.volumes.spacing.min())
        reach = np.maximum(reach, study.volumes.spacing.max() / 2)
        dims.current_step = dims.current_step  # onto the nearest slice
    dims.margin_left = dims.margin_right = (*[0.0] * (dims.ndim - frame.n_dims), *reach)
    viewer.canvas.overlays.scale_bar.visible = frame.units != "pixel"
    look(viewer, study, frame, in_3d=frame.n_dims == 3 and study.scan is None)


def look(viewer: Any, study: Study, frame: Frame, *, in_3d: bool) -> None:
    viewer.dims.ndisplay = 3 if in_3d else 2
    if in_3d:
        across, up, into = np.eye(3)[list(upright_axes(study, frame))]
        # From the side that has the map on the right. In z, y, x order, cross products flip.
        sense = -np.cross(into, up) @ across
        viewer.scene.camera.set_view_direction(tuple(sense * into), tuple(up))
    else:
        viewer.scene.camera.angles = (0, 0, 0)
    viewer.fit_to_view()
