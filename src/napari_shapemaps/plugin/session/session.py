"""All that belongs to one viewer, put together. Widgets talk to this, and its parts do not."""

import inspect
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.plugin.layers import Colours, Frame, ViewOptions, drawing
from napari_shapemaps.plugin.session.annotator import Annotator
from napari_shapemaps.plugin.session.autosave import Autosave
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.dialogs import main_window
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.plugin.session.linked_points import LinkedPoints
from napari_shapemaps.plugin.session.messages import Messages
from napari_shapemaps.plugin.session.opener import Opener
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.plugin.session.selection import Selection
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study

RESTING_HEART_RATE = 70
"""Beats a minute, for a scan that does not state its own."""

_sessions: "weakref.WeakKeyDictionary[Any, Session]" = weakref.WeakKeyDictionary()


def session_of(viewer: Any) -> "Session":
    """The one session of a viewer, made on first use."""
    viewer = inspect.unwrap(viewer)  # plugins get a new proxy of the viewer each time
    if viewer not in _sessions:
        _sessions[viewer] = Session(viewer)
    return _sessions[viewer]


class Session(QObject):
    opened = Signal()
    study_changed = Signal()
    theme_changed = Signal()
    labels_changed = Signal()
    closed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = weakref.proxy(viewer)
        self.messages = messages = Messages()
        self.document = document = Document(messages, self._prepare)
        self.scene = scene = Scene(self.viewer, messages)
        self.selection = selection = Selection()
        self.annotator = Annotator(document, scene, selection)
        self.opener = Opener(document, scene)
        self._linked_points = LinkedPoints(scene, selection, self.annotator)
        self._autosave = Autosave(document)

        # What widgets use most, under short names.
        self.jobs, self.layers, self.navigator = document.jobs, scene.layers, scene.navigator
        self.say, self.reporting = messages.say, messages.reporting
        self.open, self.edit, self.run = document.open, document.edit, document.run
        self.undo, self.redo, self.choose = document.undo, document.redo, document.choose
        self.show, self.set_levels = scene.show, scene.set_levels
        self.select, self.select_near = selection.select, selection.select_near
        self.go_to, self.look = self.navigator.go_to, self.navigator.look
        self.move_crosshair = self.navigator.move_crosshair
        self.settings_changed, self.selection_changed = document.settings_changed, selection.changed
        self.view_changed, self.levels_changed = scene.view_changed, scene.levels_changed
        self.example_changed = self.navigator.example_changed
        self.crosshair_changed = self.navigator.crosshair_changed

        self._connections = Connections()
        self._connections.add(document.changed, self._follow_document)
        self._connections.add(selection.changed, self._follow_selection)
        self._connections.add(scene.emptied, self._close_study)
        self._connections.add(viewer.events.theme, self._follow_theme)
        if (window := main_window(viewer)) is not None:
            self._connections.add(window.destroyed, self.close)
        self.opener.take_present_layers()

    def close(self) -> None:
        """Let go of the viewer. Saves that have been asked for are still finished."""
        self.closed.emit()
        for part in (
            self._connections,
            self._autosave,
            self._linked_points,
            self.opener,
            self.annotator,
            self.scene,
            self.document,
        ):
            part.close()

    @property
    def study(self) -> Study:
        return self.document.study

    @property
    def view(self) -> ViewOptions:
        return self.scene.view

    @property
    def colours(self) -> Colours:
        return self.scene.colours

    @property
    def levels(self) -> tuple[float, float]:
        return self.scene.levels

    @property
    def frame(self) -> Frame:
        return self.navigator.frame

    @property
    def example(self) -> int:
        return self.navigator.example

    @property
    def crosshair(self) -> np.ndarray | None:
        return self.navigator.crosshair

    @property
    def relative_to(self) -> int | None:
        segments = self.study.segment_names if self.study.segmentation else {}
        return self.view.relative_to if self.view.relative_to in segments else None

    @property
    def cine_rate(self) -> float:
        """Examples a second: for a heartbeat, as many as make it last as long as it did."""
        volumes = self.study.volumes
        if volumes is None:
            return 15.0
        return volumes.n_phases * (volumes.heart_rate or RESTING_HEART_RATE) / 60

    def user_labels(self) -> tuple[LabelVolume, ...]:
        """The user's label volumes that are visible."""
        return self.study.label_volumes

    def select_rings(self, rings: Sequence[int], *, move: bool = True) -> None:
        """Select rings by number. With `move`, the crosshair goes to the last one."""
        self.selection.select_rings(rings)
        if move and len(rings):
            self.move_crosshair(self.study.need_device().rings[rings[-1] - 1].centre)

    def select_ring(self, ring: int, *, move: bool = True) -> None:
        self.select_rings([ring], move=move)

    def select_place(self, branch: str, position_mm: float, *, move: bool = True) -> None:
        """Select a position along a branch. With `move`, the crosshair goes there."""
        self.selection.select_place(branch, position_mm)
        if move and (point := self.selection.point) is not None:
            self.move_crosshair(point)

    def _prepare(self, study: Study, progress: Progress) -> None:
        drawing.prepare(study, self.view, progress)

    def _follow_document(self, is_new: bool) -> None:
        self.selection.follow(self.study, is_new=is_new)
        self.scene.show_study(self.study, is_new=is_new)
        for signal in (
            self.study_changed,
            self.labels_changed,
            self.settings_changed,
            self.selection_changed,
        ):
            signal.emit()
        if is_new:
            self.opened.emit()
            self.view_changed.emit()

    def _follow_selection(self) -> None:
        if len(self.selection.landmarks) == 1:
            self.scene.pick(int(self.selection.landmarks[0]))

    def _close_study(self) -> None:
        self.open(Study())

    def _follow_theme(self) -> None:
        self.theme_changed.emit()
