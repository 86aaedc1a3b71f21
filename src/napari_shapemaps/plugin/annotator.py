"""Turning edits of the landmarks layer into edits of the study."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.ct import snap_to_wire
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.geometry import present
from napari_shapemaps.plugin.placement import bounds
from napari_shapemaps.plugin.point_edits import PointEdits, find_edits
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, annotation

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session

NEXT_KEY = "N"


class Annotator(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._layer: Any = None
        self._watched: LandmarkSequence | None = None
        self._visited: set[tuple[int, str]] = set()
        self._copied: dict[str, np.ndarray] = {}
        self.rows = (np.empty(0, int), np.empty(0, int))
        """The example and the landmark of each row of the layer."""
        self.has_edits = False
        # Later, because napari goes on working on the layer after it has announced a change.
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self.take_edits)
        for key, action in (
            (NEXT_KEY, self.next_doubtful),
            ("Control-Z", session.undo),
            ("Control-Shift-Z", session.redo),
        ):
            session.viewer.bind_key(key, lambda _, action=action: action(), overwrite=True)
        session.opened.connect(self._forget)

    def watch(self) -> None:
        """Follow the landmarks layer as the scene has just written it."""
        session = self._session
        layer, landmarks = session.layers.get("landmarks"), session.study.landmarks
        if layer is not None and layer is not self._layer:
            layer.events.data.connect(self._data_changed)
            # napari's own paste knows no identities, and fails on a layer with a slider.
            layer.bind_key("Control-C", lambda _: self.copy(), overwrite=True)
            layer.bind_key("Control-V", lambda _: self.paste(), overwrite=True)
        self._layer = layer
        if landmarks is not self._watched:
            self._watched = landmarks
            self.rows = present(landmarks.coords if landmarks else np.empty((0, 0, 2)))

    def start(self, mode: str) -> None:
        """Hand the mouse to one of napari's tools on the landmarks layer."""
        session = self._session
        session.restore_layers()
        session.show(magnification=1.0)
        if (labels := session.layers.get("labels")) is not None:
            labels.visible = mode == "pan_zoom"  # they cover the wire that is to be clicked
        if self._layer is not None:
            self._layer.visible = True
            session.viewer.layers.selection.active = self._layer
            self._layer.mode = mode

    def take_edits(self) -> None:
        """Bring the study up to what the layer shows."""
        session, pending, self.has_edits = self._session, self.has_edits, False
        if not pending or session.layers.get("landmarks") is None:
            return
        before = session.study
        data = np.array(self._layer.data, dtype=float)
        edits = self._find(data)
        session.layers.forget("landmarks")
        if edits.added.size or edits.removed.size or edits.moved.size:
            session.edit(self._apply, edits, data)
        if session.study is before:
            session.redraw()
        elif edits.added.size:
            self._follow_added(before)

    def copy(self) -> None:
        session = self._session
        if (landmarks := session.study.landmarks) is not None:
            example = session.example
            members = session.selection[~landmarks.missing[example, session.selection]]
            points = session.frame.to_view(landmarks.coords[example, members], example)
            self._copied = {landmarks.names[n]: at for n, at in zip(members, points, strict=True)}
            session.say(f"Copied {len(members):,}. Paste in another {session.frame.example_axis}.")

    def paste(self) -> None:
        """Put the copied landmarks at the same place on screen in the example that is shown."""
        session, example = self._session, self._session.example
        names = session.study.landmarks.names if session.study.landmarks else ()
        if members := [n for n, name in enumerate(names) if name in self._copied]:
            shown = np.array([self._copied[names[n]] for n in members])
            points = session.frame.from_view(shown, example)
            session.edit(annotation.place, [example] * len(members), members, points)
            session.select(members)

    def next_doubtful(self) -> None:
        """Go to the least confident position that has not been looked at yet."""
        session = self._session
        with session.reporting():
            landmarks = session.study.need_landmarks()
            doubtful = annotation.least_confident(landmarks)
            keys = ((int(example), landmarks.names[member]) for example, member in doubtful)
            rank = next((n for n, key in enumerate(keys) if key not in self._visited), None)
            if rank is None:
                self._visited.clear()
                session.say("No doubtful position is left to look at.")
                return
            example, member = doubtful[rank].tolist()
            self._visited.add((example, landmarks.names[member]))
            session.go_to(example, member, close_up=True)
            session.select([member])
            where = f"Landmark {landmarks.names[member]}"
            if landmarks.missing[example, member] or landmarks.confidence is None:
                self.start("add")
                session.say(f"{where}: lost. Click where it is.")
            else:
                self.start("select")
                confidence = landmarks.confidence[example, member]
                session.say(f"{where}: confidence {confidence:.2f}. Drag it to correct it.")

    def _forget(self) -> None:
        self._visited, self._copied = set(), {}

    def _data_changed(self, event: Any) -> None:
        is_announcement = str(event.action).endswith("ing")
        if not (is_announcement or self._session.layers.writing):
            self.has_edits = True
            self._timer.start()

    def _find(self, data: np.ndarray) -> PointEdits:
        session, landmarks = self._session, self._session.study.landmarks
        old = session.frame.rows(landmarks.coords) if landmarks else data[:0]
        old_names = np.array(landmarks.names if landmarks else (), dtype=object)[self.rows[1]]
        names = np.asarray(self._layer.features.get("landmark", [""] * len(data)), dtype=object)
        return find_edits(old, old_names, data, names)

    def _apply(self, study: Study, edits: PointEdits, data: np.ndarray) -> Study:
        examples, members = self.rows
        frame = self._session.frame
        if edits.moved.size:
            old, new = edits.moved.T
            points = frame.from_view(data[new, 1:], examples[old])
            study = annotation.place(study, examples[old], members[old], points)
        for row in data[edits.added]:
            example = round(row[0])
            study = self._add(study, example, self._clicked_point(example, row[1:]))
        if edits.removed.size:
            study = annotation.delete_positions(
                study, examples[edits.removed], members[edits.removed]
            )
        return study

    def _add(self, study: Study, example: int, point: np.ndarray) -> Study:
        """A click gives the selected landmark its missing position, or else adds a landmark."""
        selection, landmarks = self._session.selection, study.landmarks
        count = landmarks.n_examples if landmarks else study.need_scan().volumes.n_phases
        if not 0 <= example < count:
            raise InputError(f"The landmarks have no {self._session.frame.example_axis} {example}.")
        if landmarks and len(selection) == 1 and landmarks.missing[example, selection[0]]:
            return annotation.place(study, [example], selection, point)
        return annotation.add(study, example, point)

    def _clicked_point(self, example: int, position: np.ndarray) -> np.ndarray:
        session, frame = self._session, self._session.frame
        volumes = session.study.volumes
        clicked_in_3d = (
            session.viewer.dims.ndisplay == frame.n_dims == 3 and self._layer.mode == "add"
        )
        if volumes is None or not clicked_in_3d:
            return frame.from_view(position, example)
        low, high = bounds(session.study, frame)
        reach = np.linalg.norm(high - low) + np.linalg.norm(position - low)
        ray = reach * np.array(session.viewer.scene.camera.view_direction)
        start, end = frame.from_view(np.stack([position - ray, position + ray]))
        point = snap_to_wire(volumes, min(example, volumes.n_phases - 1), start, end)
        if point is None:
            raise InputError("There is no wire under the cursor. Click on one, or add in a slice.")
        return point

    def _follow_added(self, before: Study) -> None:
        session = self._session
        landmarks, volumes = session.study.need_landmarks(), session.study.volumes
        known = set(before.landmarks.names if before.landmarks else ())
        new = [index for index, name in enumerate(landmarks.names) if name not in known]
        if not new:
            return
        tracks = volumes is not None and volumes.n_phases > 1
        # Without a scan it stays selected, so that clicks in the other examples place it there.
        session.select(() if tracks else new)
        if tracks:
            job = partial(_track_named, names=[landmarks.names[index] for index in new])
            session.run("Tracking the new landmark", job, own_step=False)


def _track_named(study: Study, progress: Progress, names: Sequence[str]) -> Study:
    only = np.flatnonzero(np.isin(study.need_landmarks().names, names))
    return annotation.tracked(study, progress, only) if only.size else study
