"""Where the user is looking: the phase, the crosshair, the plane and the camera."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.plugin.layers import Frame, camera, expected_position
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.study import Study

PLANES: dict[str, tuple[int, ...]] = {
    "Axial": (0, 1, 2),
    "Coronal": (1, 0, 2),
    "Sagittal": (2, 0, 1),
}
"""napari's order of z, y and x for each: the sliced axis, the vertical and the horizontal."""


class Navigator(QObject):
    """Moves napari's sliders and camera, and follows when the user does."""

    example_changed = Signal()
    crosshair_changed = Signal()
    mode_changed = Signal(bool)
    """Between slices and 3D (True). Sent before the change wherever napari allows."""
    turned = Signal()
    """The camera looks another way, and is about to be fitted to what it sees."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer, self._study = viewer, Study()
        self.frame = Frame.of(self._study)
        self.crosshair: np.ndarray | None = None
        """In patient coordinates. napari's slices go through it."""
        self.plane = "Axial"
        """What napari shows of a 3D scan, when it shows a slice."""
        self._example, self._order, self._steering = 0, PLANES["Axial"], False
        self._was_in_3d = self.in_3d
        self._connections, events = Connections(), viewer.dims.events
        self._fitted: tuple[float, ...] | None = None
        self._connections.add(viewer.canvas.events.size, self._follow_canvas)
        self._connections.add(events.point, self._follow_point)
        self._connections.add(events.order, self._follow_order)
        self._connections.add(events.ndisplay, self._follow_mode)

    def close(self) -> None:
        self._connections.close()

    @property
    def example(self) -> int:
        """The phase, frame or specimen that the slider shows."""
        dims, landmarks = self._viewer.dims, self._study.landmarks
        axis = dims.ndim - self.frame.n_dims - 1
        example = max(0, round(dims.point[axis])) if axis >= 0 else 0
        return min(example, self.example_count - 1) if landmarks or self._study.scan else example

    @property
    def example_count(self) -> int:
        landmarks, volumes = self._study.landmarks, self._study.volumes
        return max(landmarks.n_examples if landmarks else 1, volumes.n_phases if volumes else 1)

    @property
    def in_3d(self) -> bool:
        return self._viewer.dims.ndisplay == 3

    def follow(self, study: Study) -> None:
        self._study = study
        if not (frame := Frame.of(study)).same_as(self.frame):
            self.frame = frame
        if not self._has_volume:
            self.crosshair = None

    def start(self) -> None:
        """Show a newly opened study from its first example."""
        self.plane, self.crosshair, self._steering = "Axial", None, True
        middle = camera.set_sliders(self._viewer, self._study, self.frame)
        self._steering = False
        if self._has_volume and self._study.device is not None:
            self.look_at_device()
        else:
            if self._has_volume:
                self.move_crosshair(self.frame.from_view(middle))
            self.look(in_3d=self._study.scan is None and self.frame.n_dims == 3)
        self._follow_point()

    def go_to(self, example: int, landmark: int | None = None, *, close_up: bool = False) -> None:
        """Move the sliders to an example, and to where a landmark is or is expected."""
        viewer, volumes = self._viewer, self._study.volumes
        if close_up and volumes is not None:
            self._set_mode(in_3d=False)
            camera.zoom_in(viewer, volumes)
        point = list(viewer.dims.point)
        axis = len(point) - self.frame.n_dims - 1
        point[axis] = example
        if landmark is not None:
            position = expected_position(self._study.need_landmarks(), example, landmark)
            if position is not None:
                point[axis + 1 :] = self.frame.to_view(position, example)
                viewer.scene.camera.center = tuple(point[n] for n in viewer.dims.displayed)
                if self._has_volume:
                    self.move_crosshair(position)
        viewer.dims.point = tuple(point)

    def move_crosshair(self, point: np.ndarray) -> None:
        self.crosshair = np.array(point, dtype=float)
        self.crosshair_changed.emit()  # first, so that the views are cut while napari slices
        self._slice_at_crosshair()

    @contextmanager
    def keeping_place(self) -> Iterator[None]:
        """For changes after which napari moves its sliders, though the user has not."""
        before, self._steering = self._steering, True
        try:
            yield
        finally:
            self._steering = before
            self._slice_at_crosshair()

    def look(self, *, in_3d: bool) -> None:
        """Show the whole of the data, in 3D from its best side or in a slice."""
        self._set_mode(in_3d=in_3d)
        self._show_all()

    def look_at_all(self) -> None:
        """Show the whole of the data, in 3D if it has three axes."""
        self.look(in_3d=self.frame.n_dims == 3)

    def look_at_device(self) -> None:
        """Show it in 3D, with the crosshair on a middle ring, so that the section cuts wire."""
        if (device := self._study.device) is not None:
            branch = device.branches[0]
            centres = [ring.centre for ring in device.rings if ring.branch == branch.name]
            places = centres or branch.centreline
            self.look(in_3d=True)
            self.move_crosshair(places[len(places) // 2])

    def leave_3d(self) -> None:
        self._set_mode(in_3d=False)

    def fit(self) -> None:
        """Fill the canvas with what is visible, from the side that the camera is on."""
        self.turned.emit()
        self._fill_canvas()

    def _fill_canvas(self) -> None:
        camera.fit(self._viewer)
        self._fitted = self._viewpoint

    @property
    def _viewpoint(self) -> tuple[float, ...]:
        return *self._viewer.scene.camera.center, self._viewer.scene.camera.zoom

    def _follow_canvas(self) -> None:
        """Docks and windows resize it. What filled it still does, unless the user has moved on."""
        if self._fitted is not None and np.allclose(self._fitted, self._viewpoint):
            self._fill_canvas()

    def show_plane(self, plane: str) -> None:
        """Show an axial, coronal or sagittal slice through the crosshair."""
        self.plane = plane
        self._set_mode(in_3d=False)
        self._orient(PLANES[plane])
        self._show_all()

    @property
    def _has_volume(self) -> bool:
        return self._study.scan is not None and self.frame.n_dims == 3

    def _show_all(self) -> None:
        camera.face(self._viewer, self._study, self.frame)
        self.fit()

    def _set_mode(self, *, in_3d: bool) -> None:
        if in_3d != self.in_3d:
            self.mode_changed.emit(in_3d)
            with self.keeping_place():
                self._viewer.dims.ndisplay = 3 if in_3d else 2

    @property
    def _sliced_axis(self) -> int | None:
        """Which of z, y and x the crosshair shares with a slider, counted from the end."""
        dims = self._viewer.dims
        if self.crosshair is None or self.in_3d or dims.ndim < 4:
            return None  # in 3D, napari would load the whole volume again for nothing
        return axis if (axis := dims.order[-3] - dims.ndim) >= -3 else None

    def _slice_at_crosshair(self) -> None:
        if self.crosshair is not None and (axis := self._sliced_axis) is not None:
            dims, wanted = self._viewer.dims, self.frame.to_view(self.crosshair)[axis]
            before, self._steering = self._steering, True
            start, _, step = dims.range[axis]
            # On the slider's own steps, or it would move there and have every layer sliced twice.
            wanted = start + step * round((wanted - start) / step)
            if abs(wanted - dims.point[axis]) > 1e-3 * step:
                dims.set_point(axis, wanted)
            self._steering = before

    def _orient(self, order: tuple[int, ...]) -> None:
        """Put the head up and the patient's left or back to the right."""
        dims, (depth, vertical, across) = self._viewer.dims, self.frame.orientation
        first, self._order = dims.ndim - 3, order
        with self.keeping_place():
            dims.order = (*range(first), *(first + axis for axis in order))
            vertical = "up" if order[1] == 0 else vertical
            self._viewer.scene.camera.orientation = (depth, vertical, across)

    def _follow_point(self) -> None:
        dims = self._viewer.dims
        if dims.ndim <= self.frame.n_dims:
            return
        axis = None if self._was_in_3d or self._steering else self._sliced_axis
        if self.crosshair is not None and axis is not None:
            shown = self.frame.to_view(self.crosshair)
            if abs(shown[axis] - dims.point[axis]) > 0.501 * dims.range[axis].step:
                shown[axis] = dims.point[axis]
                self.crosshair = self.frame.from_view(shown)
                self.crosshair_changed.emit()
        if self.example != self._example:
            self._example = self.example
            self.example_changed.emit()

    def _follow_order(self) -> None:
        """napari's roll would show a plane on its side, so take it to mean the next plane."""
        dims = self._viewer.dims
        if self._steering or self.in_3d or not self._has_volume or dims.ndim < 4:
            return
        order = tuple(axis - (dims.ndim - 3) for axis in dims.order[-3:])
        if min(order) < 0:
            return  # the user wants the phases along an axis of the screen
        if order == (self._order[-1], *self._order[:-1]):
            order = list(PLANES.values())[(self._order[0] + 1) % 3]
        self.plane = list(PLANES)[order[0]]
        self._orient(order)
        self._show_all()

    def _follow_mode(self) -> None:
        self._was_in_3d = self.in_3d  # until now, napari has moved the slice to the camera's centre
        self.mode_changed.emit(self.in_3d)
        if self._has_volume and self._viewer.dims.ndim > 3:
            self._orient(PLANES["Axial" if self.in_3d else self.plane])
            if not self._steering and (self.in_3d or self.plane != "Axial"):
                self._show_all()
