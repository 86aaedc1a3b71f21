"""The study of one viewer, with its history, view and selection. Every widget talks to this."""

import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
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
from napari_shapemaps.plugin.history import Case, History
from napari_shapemaps.plugin.jobs import Jobs
from napari_shapemaps.plugin.layers import KeptLayers
from napari_shapemaps.plugin.placement import go_to, look, name_specimen, prepare_viewer, zoom_in
from napari_shapemaps.plugin.selection import LinkedSelection
from napari_shapemaps.plugin.view import OVERLAYS, View
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study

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
        self.history, self.case = History(), Case()
        self.jobs, self.layers = Jobs(), KeptLayers(self.viewer)
        self._slice: tuple[Any, ...] = ()
        self._example = 0
        self.jobs.failed.connect(self.report)
        for signal in (self.study_changed, self.example_changed):
            signal.connect(self._name_specimen)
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
    def unsaved(self) -> bool:
        return self.case.edited and self.study is not self.case.saved

    def open(
        self,
        study: Study,
        arrived: dict[str, Any] | None = None,
        *,
        case: Case | None = None,
        own_step: bool = True,
    ) -> None:
        """Start on a study, in the layers that `arrived` with it. Undo goes back."""
        before, notes = self.study, [*(study.landmarks.notes if study.landmarks else ())]
        self.jobs.cancel()
        if own_step and (before.landmarks or before.scan):
            self.history.leave((before, self.case))
        if before.landmarks is not None and study.landmarks is before.landmarks:
            case = self.case  # it has only gained a scan
        elif own_step and before.landmarks is not None:
            notes.append("Undo returns to the study that was open before.")
        self._enter(study, case or Case(), arrived or {})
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
            self.case.edited = True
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
        view, example = self.view, self.example

        def work(progress: Progress) -> tuple[Study, Study]:
            start = self.study
            result = job(start, progress)
            scene.prepare(result, view, example, progress)
            return start, result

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
        self._travel(back=True)

    def redo(self) -> None:
        self._travel(back=False)

    def save(self, title: str, write: Callable[[Study, Progress], str]) -> None:
        """Run `write`, which stores the study and returns what to tell the user, in the worker."""
        study, case = self.study, self.case

        def written(message: str) -> None:
            case.saved = study
            self.autosave.keep()
            self.say(message)

        self.jobs.start(title, lambda progress: write(study, progress), written)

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

    def go_to(self, example: int, landmark: int | None = None, *, close_up: bool = False) -> None:
        """Move the sliders to an example, and to the slice where a landmark is or is nearest."""
        if close_up and self.study.volumes is not None:
            zoom_in(self.viewer, self.study.volumes)
        go_to(self.viewer, self.study, self.frame, example, landmark)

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
            self.history.leave((self.study, self.case))
        self._show(study)

    def _travel(self, *, back: bool) -> None:
        self.annotator.take_edits()
        step = self.history.travel((self.study, self.case), back=back)
        if step is None:
            return
        self.jobs.cancel()
        self.say("")
        study, case = step
        if case is self.case:
            self.settings = study.settings
            self._show(study)
        else:
            self._enter(study, case, {})

    def _enter(self, study: Study, case: Case, arrived: dict[str, Any]) -> None:
        self.case = case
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
        self._example = self.example  # new layers move the sliders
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

    def _name_specimen(self) -> None:
        name_specimen(self.viewer, self.study, self.example)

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
