"""The study as the viewer shows it: its layers, their colours and the scan's window."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_shapemaps.plugin.layers import (
    CT_WINDOW,
    OVERLAYS,
    Frame,
    RoleLayers,
    ViewOptions,
    colours_of,
    drawing,
)
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.messages import Messages
from napari_shapemaps.plugin.session.navigator import Navigator
from napari_shapemaps.study import Study


class Scene(QObject):
    """Keeps the layers in step with the study and with how the user wants it shown."""

    drawn = Signal()
    """The layers have been brought up to date."""
    pace_changed = Signal()
    """`is_behind` may have changed."""
    view_changed = Signal()
    levels_changed = Signal()
    emptied = Signal()
    """The user has deleted the last of our layers."""

    def __init__(self, viewer: Any, messages: Messages) -> None:
        super().__init__()
        self.viewer, self._messages = viewer, messages
        self.layers, self.navigator = RoleLayers(viewer), Navigator(viewer)
        self.study, self.view = Study(), ViewOptions()
        self.colours = colours_of(self.study, self.view)
        self.from_reader: dict[str, Any] = {}
        """Layers, by role, that a reader has added for the study that is opened next."""
        self._steps: deque[Callable[[], object]] = deque()
        self._in_3d, self._watched = self.navigator.in_3d, (None, None)
        self._connections, self._to_layers = Connections(), Connections()
        # Later, because napari has not finished with a change of view when it announces it.
        self._moved = QTimer(self, singleShot=True, interval=0)
        self._behind = QTimer(self, singleShot=True, interval=20)  # after drawing and input
        for signal, slot in (
            (self._behind.timeout, self._catch_up),
            (self._moved.timeout, self._follow_camera),
            (viewer.layers.events.removed, self._follow_removal),
            (viewer.dims.events.point, self._slice_moved),
            (viewer.dims.events.order, self._view_moved),
            (viewer.dims.events.ndisplay, self._view_moved),
            (viewer.scene.camera.events.angles, self._view_moved),
            (self.navigator.turned, self._follow_camera),
            (self.navigator.mode_changed, self._follow_mode),
        ):
            self._connections.add(signal, slot)

    def close(self) -> None:
        self._behind.stop()
        for part in (self._connections, self._to_layers, self.navigator):
            part.close()

    @property
    def frame(self) -> Frame:
        return self.navigator.frame

    @property
    def levels(self) -> tuple[float, float]:
        """The values that the scan shows as black and as white."""
        layer = self.layers.get("scan")
        return CT_WINDOW if layer is None else tuple(layer.contrast_limits)

    @property
    def is_behind(self) -> bool:
        """Whether layers or steps are waiting for their turn."""
        return self._behind.isActive()

    def afterwards(self, *steps: Callable[[], object]) -> None:
        """Take steps once the layers are there, each in a turn of its own, unless the case goes."""
        self._steps += steps
        self._behind.start()
        self.pace_changed.emit()

    def set_levels(self, low: float, high: float) -> None:
        if (layer := self.layers.get("scan")) is not None and high > low:
            layer.contrast_limits = (low, high)

    def view_for(self, study: Study) -> ViewOptions:
        """As it would be for a study that is made from the one on show."""
        return self.view.following(self.study, study)

    def show_study(self, study: Study, *, is_new: bool) -> None:
        self.view = ViewOptions().following(Study(), study) if is_new else self.view_for(study)
        if is_new:
            self.clear(for_study=study)
        while self.from_reader:
            self.layers.adopt(*self.from_reader.popitem())
        self.study = study
        self.navigator.follow(study)
        self.redraw(inf if study.scan is None else int(is_new))
        if is_new and (study.landmarks or study.scan):
            self.navigator.start()
            self.activate_scan()

    def show(self, **changes: Any) -> None:
        """Change fields of the view."""
        self.view = replace(self.view, **changes)
        self.redraw()
        self.view_changed.emit()

    def pick(self, landmark: int) -> None:
        """Name the landmark that distances are coloured from."""
        self.view = replace(self.view, picked=landmark)
        if self.view.colouring == "Distance from picked":
            self.show()

    def redraw(self, room: float = inf) -> None:
        """Add at most so many layers now. The rest come one by one, and the window answers."""
        with self._messages.reporting(), self.layers.turn(room):
            self.colours = colours_of(self.study, self.view)
            drawing.show_mode(self.layers, self.study, self.view, self.colours, in_3d=self._in_3d)
            drawing.show_study(self.layers, self.study, self.frame, self.view, self.colours)
            self._follow_camera()
        if (watched := (self.layers.get("scan"), self.layers.get("map"))) != self._watched:
            self._watched = scan, shape_map = watched
            self._to_layers.close()
            if scan is not None:
                self._to_layers.add(scan.events.contrast_limits, self._follow_levels)
            if shape_map is not None:
                self._to_layers.add(shape_map.events.visible, self._view_moved)
            self.levels_changed.emit()
        self.drawn.emit()
        if self.layers.is_behind:
            self.afterwards()

    def activate_scan(self) -> None:
        """Make the scan the active layer: napari reads out its values, and highlights no points."""
        if (scan := self.layers.get("scan")) is not None:
            self.viewer.layers.selection.active = scan

    def restore_layers(self) -> None:
        """Bring back the landmarks if the user deleted their layer."""
        if self.layers.get("landmarks") is None:
            self.layers.forget("landmarks")
            self.redraw()

    def clear(self, for_study: Study) -> None:
        """Remove our layers, except for a scan that the next study shares."""
        self._steps.clear()
        self.layers.is_behind = False  # or the old study's layers would come back
        same_scan = for_study.scan is not None and for_study.scan is self.study.scan
        for role in self.layers.known_roles:
            if role != "scan" or not same_scan or self.layers.get(role) is None:
                self.layers.remove(role)
        if for_study.scan is not None and not same_scan:
            self.navigator.leave_3d()  # or napari would read and render the whole of the new scan

    def _catch_up(self) -> None:
        if self.layers.is_behind:
            self.redraw(1)
            if not self.layers.is_behind:
                self.navigator.fit()
        elif self._steps:
            with self._messages.reporting():
                self._steps.popleft()()
        else:
            self.pace_changed.emit()
            return
        self._behind.start()

    def _view_moved(self) -> None:
        self._moved.start()

    def _slice_moved(self) -> None:
        shape_map = self.layers.get("map")
        if shape_map is not None and shape_map.visible and not self._in_3d:
            self._moved.start()

    def _follow_camera(self) -> None:
        with self.navigator.keeping_place():
            drawing.follow_camera(self.layers, self.study, self.frame, self.view)

    def _follow_mode(self, in_3d: bool) -> None:
        self._in_3d = in_3d
        drawing.show_mode(self.layers, self.study, self.view, self.colours, in_3d=in_3d)

    def _follow_levels(self) -> None:
        self.levels_changed.emit()

    def _follow_removal(self, event: Any) -> None:
        role = self.layers.role_of(event.value)
        if role is None or self.layers.writing:
            return
        if not self.layers.roles:
            self.emptied.emit()
        elif role in OVERLAYS:
            self.layers.forget(role)
            self.view = replace(self.view, overlays=self.view.overlays - {role})
            self.view_changed.emit()
