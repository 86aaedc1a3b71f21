"""All that belongs to one viewer, put together. Widgets talk to this, and its parts do not."""

import inspect
import re
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QCoreApplication, QObject, Signal

from napari_shapemaps.plugin.layers import Colours, Frame, ViewOptions, drawing, label_layers
from napari_shapemaps.plugin.session.annotator import Annotator
from napari_shapemaps.plugin.session.autosave import Autosave
from napari_shapemaps.plugin.session.background import Jobs
from napari_shapemaps.plugin.session.by_viewer import SESSIONS
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.plugin.session.exiting import close_at_exit
from napari_shapemaps.plugin.session.linked_points import LinkedPoints
from napari_shapemaps.plugin.session.messages import Messages
from napari_shapemaps.plugin.session.opener import Opener
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.plugin.session.selection import Selection
from napari_shapemaps.plugin.session.set_aside import swap_own_layers
from napari_shapemaps.plugin.session.user_labels import UserLabels
from napari_shapemaps.plugin.session.waiting import main_window
from napari_shapemaps.plugin.session.warm_up import compile_analysis, load_readers
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study
from napari_shapemaps.wording import capitalised, counted

RESTING_HEART_RATE = 70
"""Beats a minute, for a scan that does not state its own."""


def session_of(viewer: Any) -> "Session":
    """The one session of a viewer, made on first use."""
    viewer = inspect.unwrap(viewer)  # plugins get a new proxy of the viewer each time
    if viewer not in SESSIONS:
        SESSIONS[viewer] = Session(viewer)
    return SESSIONS[viewer]


class Session(QObject):
    """The document, the scene and the selection of one viewer. `session_of` makes it."""

    opened = Signal()
    study_changed = Signal()
    theme_changed = Signal()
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
        self.labels = UserLabels(document, scene)
        self._warming = Jobs(lambda _: None)  # the real run will report whatever is wrong
        self.loading = Jobs(messages.report)
        self._shown = (document.study, document.case)
        self._linked_points = LinkedPoints(scene, selection, self.annotator)
        self._autosave = Autosave(document)

        # What widgets use most, under short names.
        self.jobs, self.layers, self.navigator = document.jobs, scene.layers, scene.navigator
        self.say, self.reporting = messages.say, messages.reporting
        self.open, self.edit, self.run = document.open, document.edit, document.run
        self.undo, self.redo, self.choose = document.undo, document.redo, document.choose
        self.show, self.set_levels = scene.show, scene.set_levels
        self.select = selection.select
        self.go_to, self.look = self.navigator.go_to, self.navigator.look
        self.move_crosshair = self.navigator.move_crosshair
        self.settings_changed, self.selection_changed = document.settings_changed, selection.changed
        self.view_changed, self.levels_changed = scene.view_changed, scene.levels_changed
        self.labels_changed = self.labels.changed
        self.example_changed = self.navigator.example_changed
        self.crosshair_changed = self.navigator.crosshair_changed

        self._connections = Connections()
        self._connections.add(document.changed, self._follow_document)
        self._connections.add(selection.changed, self._follow_selection)
        self._connections.add(scene.pace_changed, self._hold_worker)
        self._connections.add(scene.emptied, self._close_study)
        self._connections.add(viewer.events.theme, self._follow_theme)
        if (window := main_window(viewer)) is not None:
            self._connections.add(window.destroyed, self.close)
            self._connections.add(QCoreApplication.instance().aboutToQuit, self.close)
        close_at_exit(self.close)
        self.opener.take_present_layers()

    def close(self) -> None:
        """Let go of the viewer. Saves that have been asked for are still finished."""
        if not self._connections:
            return  # closed already
        self.closed.emit()
        for part in (
            self._connections,
            self._autosave,
            self._linked_points,
            self._warming,
            self.loading,
            self.labels,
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
    def busy(self) -> bool:
        """Whether work is under way whose result has yet to reach the screen or the disk."""
        waits = (
            self.jobs.busy,
            self.document.saves.busy,
            self.loading.busy,
            self.opener.pending,
            self.scene.is_behind,
        )
        return any(waits)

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

    @property
    def cine_pace(self) -> str:
        """`cine_rate` in words."""
        volumes = self.study.volumes
        if volumes is None or volumes.ordering != "cycle":
            return f"{self.cine_rate:.0f} pictures a second"
        assumed = "" if volumes.heart_rate else ", since the scan states no rate"
        return f"{volumes.heart_rate or RESTING_HEART_RATE:.0f} beats a minute{assumed}"

    @property
    def example_name(self) -> str:
        """Such as "Phase 20%". It can come from a file's name, so it is for the screen alone."""
        study = self.study
        has_phases = study.volumes is not None and study.volumes.n_phases > 1
        if has_phases or not study.landmarks or (study.scan and study.landmarks.n_examples == 1):
            return f"Phase {study.need_scan().volumes.phases[self.example]}" if has_phases else ""
        return (
            f"{capitalised(self.frame.example_axis)} {study.landmarks.example_names[self.example]}"
        )

    @property
    def example_name_for_export(self) -> str:
        """`example_name`, with a number in place of what can come from a file's name."""
        name, landmarks = self.example_name, self.study.landmarks
        if not name or re.fullmatch(r"\w+ (\d{1,3}(\.\d+)? ?%|\d{1,4} ?ms)", name):
            return name
        if self.study.scan is None and landmarks is not None:
            return f"{name.split()[0]} {landmarks.without_file_names().example_names[self.example]}"
        return f"{name.split()[0]} {self.example + 1}"

    def select_rings(self, rings: Sequence[int], *, move: bool = True) -> None:
        """Select rings by number. With `move`, the crosshair goes to the last one."""
        with self.selection.announced_last():
            self.selection.select_rings(rings)
            if move and len(rings):
                self.move_crosshair(self.study.need_device().rings[rings[-1] - 1].centre)

    def select_ring(self, ring: int, *, move: bool = True) -> None:
        self.select_rings([ring], move=move)

    def select_place(self, branch: str, position_mm: float, *, move: bool = True) -> None:
        """Select a position along a branch. With `move`, the crosshair goes there."""
        with self.selection.announced_last():
            self.selection.select_place(branch, position_mm)
            if move and (point := self.selection.point) is not None:
                self.move_crosshair(point)

    def expect_a_file(self) -> None:
        """Load in the background what opening a scan takes, while the user is looking for one."""
        load_readers(self._warming)

    def warm_up(self) -> None:
        """Compile the analysis in the background, so that the first press need not wait for it."""
        compile_analysis(self._warming)

    def _prepare(self, study: Study, progress: Progress) -> None:
        drawing.prepare(study, self.scene.view_for(study), progress)
        label_layers.prepare_labels(study, self.study.label_volumes)

    def _follow_document(self, is_new: bool) -> None:
        left, self._shown = self._shown, (self.study, self.document.case)
        if is_new and (count := swap_own_layers(self.layers, left, *self._shown)):
            self.say(f"{counted(count, 'layer')} of yours left with the last scan. Undo goes back.")
        self.selection.follow(self.study, is_new=is_new)
        self.scene.show_study(self.study, is_new=is_new)
        for signal in (
            self.study_changed,
            self.settings_changed,
            self.selection_changed,
        ):
            signal.emit()
        if is_new:
            self.opened.emit()
            self.view_changed.emit()

    def _hold_worker(self) -> None:
        """While layers come and are first drawn, which takes all the processor has."""
        (self.jobs.may_run.clear if self.scene.is_behind else self.jobs.may_run.set)()

    def _follow_selection(self) -> None:
        selecting = bool(len(self.selection.landmarks)) and self.layers.get("mesh") is not None
        if selecting != self.view.selecting:
            self.scene.show(selecting=selecting)
        if len(self.selection.landmarks) == 1:
            self.scene.pick(int(self.selection.landmarks[0]))

    def _close_study(self) -> None:
        self.open(Study())

    def _follow_theme(self) -> None:
        self.theme_changed.emit()
