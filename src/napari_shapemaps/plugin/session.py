"""The study of one viewer, with its history, view and selection. Every widget talks to this."""

import inspect
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.errors import Cancelled, ShapeMapsError
from napari_shapemaps.plugin import scene
from napari_shapemaps.plugin.annotator import Annotator
from napari_shapemaps.plugin.arrivals import Arrivals
from napari_shapemaps.plugin.autosave import Autosave
from napari_shapemaps.plugin.geometry import Frame
from napari_shapemaps.plugin.jobs import Jobs
from napari_shapemaps.plugin.layers import KeptLayers
from napari_shapemaps.plugin.placement import look, prepare_viewer
from napari_shapemaps.plugin.selection import LinkedSelection
from napari_shapemaps.plugin.view import OVERLAYS, View
from napari_shapemaps.progress import Progress
from napari_shapemaps.study.study import Study

UNDO_STEPS = 200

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
    settings_changed = Signal()
    view_changed = Signal()
    selection_changed = Signal()
    example_changed = Signal()
    theme_changed = Signal()
    said = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = weakref.proxy(viewer)
        self.study, self.view = Study(), View()
        self.frame = Frame.of(self.study)
        self.settings = self.study.settings
        """As the forms show them. They reach the study with the next run."""
        self.selection = np.empty(0, int)
        """Indices of landmarks."""
        self.message: tuple[str, bool] = ("", False)
        """The latest thing to tell the user, and whether it is a problem."""
        self.unsaved = False
        self.jobs, self.layers = Jobs(), KeptLayers(self.viewer)
        self._past: deque[tuple[Study, object]] = deque(maxlen=UNDO_STEPS)
        self._future: list[tuple[Study, object]] = []
        self._case = object()
        """Tells the steps of one case from those of another in the history."""
        self._slice: tuple[Any, ...] = ()
        self._example = 0
        self.jobs.failed.connect(self.report)
        self.autosave = Autosave(self)
        self.annotator = Annotator(self)
        self.linked_selection = LinkedSelection(self)
        self.arrivals = Arrivals(self)
        for event in (
            viewer.dims.events.point,
            viewer.dims.events.ndisplay,
            viewer.dims.events.order,
        ):
            event.connect(self._follow_dims)
        viewer.layers.events.removed.connect(self._follow_removal)
        viewer.events.theme.connect(self._follow_theme)

    @property
    def example(self) -> int:
        """The phase, frame or specimen that the slider shows."""
        dims, landmarks = self.viewer.dims, self.study.landmarks
        axis = dims.ndim - self.frame.n_dims - 1
        example = max(0, round(dims.point[axis])) if axis >= 0 else 0
        return min(example, landmarks.n_examples - 1) if landmarks else example

    @property
    def relative_to(self) -> int | None:
        segments = self.study.segment_names if self.study.segmentation else {}
        return self.view.relative_to if self.view.relative_to in segments else None

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def open(
        self, study: Study, arrived: dict[str, Any] | None = None, *, amend: bool = False
    ) -> None:
        """Start on a study, in the layers that `arrived` with it. Undo goes back."""
        before = self.study
        self.jobs.cancel()
        if (before.landmarks or before.scan) and not amend:
            self._past.append((before, self._case))
        self._future.clear()
        is_another_case = study.landmarks is None or study.landmarks is not before.landmarks
        self._enter(study, object() if is_another_case else self._case, arrived or {})
        notes = [*(study.landmarks.notes if study.landmarks else ())]
        if is_another_case and before.landmarks is not None and not amend:
            notes.append("Undo returns to the study that was open before.")
        self.say("\n".join(notes))

    def clear_layers(self, for_study: Study) -> None:
        """Remove our layers, except for a scan that the next study shares."""
        same_scan = for_study.scan is not None and for_study.scan is self.study.scan
        for role in self.layers.known_roles:
            if role != "scan" or not same_scan or self.layers.get(role) is None:
                self.layers.remove(role)

    def edit(self, change: Callable[..., Study], *arguments: Any) -> None:
        """Apply a quick change of the user's, `change(study, *arguments)`, as one undo step."""
        with self.reporting():
            study = change(self.study, *arguments)
            self.unsaved = True
            self.say("")
            self._commit(study)

    def run(
        self,
        title: str,
        job: Callable[[Study, Progress], Study],
        then: Callable[[], None] | None = None,
        *,
        own_step: bool = True,
    ) -> None:
        """Replace the study by what `job` makes of it in the worker, then call `then`."""

        def work(progress: Progress) -> tuple[Study, Study]:
            start = self.study
            return start, job(start, progress)

        def finish(outcome: tuple[Study, Study]) -> None:
            start, result = outcome
            if start is not self.study:  # edited meanwhile; the edit must not be overwritten
                self.jobs.start(title, work, finish)
                return
            with self.reporting():
                self._commit(result, own_step=own_step)
                if then is not None:
                    then()

        self.say("")
        self.jobs.start(title, work, finish)

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def save(self, path: Path) -> None:
        study = self.study

        saved = f"Saved {path.name}."
        self.jobs.start(
            "Saving", lambda _: study.save(path), lambda _: self.mark_saved(study, saved)
        )

    def mark_saved(self, study: Study, message: str) -> None:
        if study is self.study:
            self.unsaved = False
            self.autosave.discard()
        self.say(message)

    def choose(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)
        self.settings_changed.emit()

    def show(self, **changes: Any) -> None:
        """Change fields of the view."""
        magnified, self.view = self.view.magnification != 1, replace(self.view, **changes)
        self.redraw()
        layer = self.layers.get("landmarks")
        if layer is not None and magnified != (self.view.magnification != 1):
            layer.visible = magnified  # two sets of points would only confuse
        self.view_changed.emit()

    def select(self, landmarks: Sequence[int] | np.ndarray) -> None:
        selection = np.unique(np.asarray(landmarks, dtype=int))
        if np.array_equal(selection, self.selection):
            return
        self.selection = selection
        if len(selection) == 1:
            self.view = replace(self.view, picked=int(selection[0]))
            if self.view.colouring == "Distance from picked":
                self.show()
        self.selection_changed.emit()

    def go_to(self, example: int, landmark: int | None = None) -> None:
        """Move the sliders to an example, and to the slice where a landmark is or is nearest."""
        dims = self.viewer.dims
        axis = dims.ndim - self.frame.n_dims - 1
        point = [*dims.point[:axis], example, *dims.point[axis + 1 :]]
        if landmark is not None:
            track = self.study.need_landmarks().coords[:, landmark]
            seen = np.flatnonzero(~np.isnan(track[:, 0]))
            if seen.size:
                nearest = seen[np.abs(seen - example).argmin()]
                point[axis + 1 :] = self.frame.to_view(track[nearest], nearest)
                self.viewer.scene.camera.center = tuple(point[shown] for shown in dims.displayed)
        dims.point = tuple(point)

    def look(self, *, in_3d: bool) -> None:
        look(self.viewer, self.study, self.frame, in_3d=in_3d)

    def redraw(self) -> None:
        with self.reporting():
            scene.show_study(self.layers, self.study, self.frame, self.view, self.viewer.dims)
        self.annotator.watch()
        self.linked_selection.show()

    def restore_layers(self) -> None:
        """Bring back the landmarks if the user deleted their layer."""
        if self.layers.get("landmarks") is None:
            self.layers.forget("landmarks")
            self.redraw()

    def say(self, text: str, *, problem: bool = False) -> None:
        self.message = (text, problem)
        self.said.emit()

    def report(self, error: Exception) -> None:
        if isinstance(error, ShapeMapsError):
            self.say(str(error), problem=not isinstance(error, Cancelled))
        else:
            self.say(f"Something went wrong in the plugin: {error!r}", problem=True)
            notification_manager.receive_error(type(error), error, error.__traceback__)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show errors meant for the user in the panel, rather than as a traceback."""
        try:
            yield
        except ShapeMapsError as error:
            self.report(error)

    def _commit(self, study: Study, *, own_step: bool = True) -> None:
        if study is not self.study and own_step:
            self._past.append((self.study, self._case))
            self._future.clear()
        self._show(study)

    def _travel(self, source: Any, target: Any) -> None:
        self.annotator.take_edits()
        if not source:
            return
        self.jobs.cancel()
        target.append((self.study, self._case))
        study, case = source.pop()
        if case is not self._case:
            self._enter(study, case, {})
        self.unsaved, self.settings = True, study.settings
        self.say("")
        self._show(study)

    def _enter(self, study: Study, case: object, arrived: dict[str, Any]) -> None:
        if case is not self._case:
            self.autosave.set_aside()
            self._case, self.unsaved = case, False
        self.view, self.selection, self.settings = View(), np.empty(0, int), study.settings
        self.clear_layers(for_study=study)
        for role, layer in arrived.items():
            self.layers.adopt(role, layer)
        self._show(study)
        if study.landmarks or study.scan:
            prepare_viewer(self.viewer, study, self.frame)
        self.opened.emit()
        self.view_changed.emit()

    def _show(self, study: Study) -> None:
        before, self.study = self.study, study
        if not (frame := Frame.of(study)).same_as(self.frame):
            self.frame = frame
        if study.segmentation not in (None, before.segmentation):
            self.view = replace(self.view, hidden=frozenset(), relative_to=None)
        if study.landmarks is not before.landmarks:
            self._carry_selection(before)
        self.redraw()
        for signal in (self.study_changed, self.settings_changed, self.selection_changed):
            signal.emit()

    def _carry_selection(self, before: Study) -> None:
        """Indices shift when landmarks come and go, so go by name."""
        old, new = (
            study.landmarks.names if study.landmarks else () for study in (before, self.study)
        )
        if len(old) != len(new):
            self.selection = np.flatnonzero(np.isin(new, [old[i] for i in self.selection]))
            self.view = replace(self.view, picked=None)

    def _follow_dims(self) -> None:
        dims = self.viewer.dims
        if self.layers.writing or dims.ndim <= self.frame.n_dims:
            return
        sliced = [
            dims.point[axis] for axis in dims.not_displayed if axis >= dims.ndim - self.frame.n_dims
        ]
        if (shown := (dims.displayed, *sliced)) != self._slice:
            self._slice = shown
            scene.follow_slice(self.layers, self.study, self.frame, self.view, dims)
        if self.example != self._example:
            self._example = self.example
            self.example_changed.emit()

    def _follow_theme(self) -> None:
        self.theme_changed.emit()

    def _follow_removal(self, event: Any) -> None:
        role = self.layers.role_of(event.value)
        if role is None or self.layers.writing:
            return
        if not self.layers.roles:
            self.open(Study())
        elif role in OVERLAYS:
            self.layers.forget(role)
            self.view = replace(self.view, overlays=self.view.overlays - {role})
            self.view_changed.emit()
