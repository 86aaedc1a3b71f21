"""The selection of landmarks, shown in and taken from every Points layer of a study."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.plugin.session.annotator import Annotator
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.plugin.session.selection import Selection

ROLES = ("landmarks", "map")


class LinkedPoints(QObject):
    """Keeps napari's selected points and the session's selection the same."""

    def __init__(self, scene: Scene, selection: Selection, annotator: Annotator) -> None:
        super().__init__()
        self._scene, self._selection, self._annotator = scene, selection, annotator
        self._layers: dict[str, Any] = {}
        self._changed_role: str | None = None
        self._rows_then = annotator.rows
        # Later, because napari also changes its selection in the middle of an edit.
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._connections, self._to_layers = Connections(), Connections()
        self._connections.add(self._timer.timeout, self._take)
        for signal in (selection.changed, scene.drawn, scene.navigator.example_changed):
            self._connections.add(signal, self._show)
        self._connections.add(scene.viewer.layers.selection.events.active, self._follow_active)

    def close(self) -> None:
        self._connections.close()
        self._to_layers.close()

    def _show(self) -> None:
        if self._changed_role is not None or self._annotator.has_edits:
            return
        kept = self._scene.layers
        layers = {role: layer for role in ROLES if (layer := kept.get(role)) is not None}
        if layers != self._layers:
            self._layers = layers
            self._to_layers.close()
            for role, layer in layers.items():
                changed = layer.selected_data.events.items_changed
                self._to_layers.add(changed, partial(self._note, role))
        for role, layer in layers.items():
            # Whole rings are marked on the wire, so napari need not know until a tool may act.
            is_needed = not self._selection.rings or layer in kept.viewer.layers.selection
            rows = self._rows(role).tolist() if is_needed else []
            if set(rows) != set(layer.selected_data):
                with kept.changing():
                    layer.selected_data = rows

    def _follow_active(self) -> None:
        if self._selection.rings and not self._scene.layers.writing:
            self._show()

    def _rows(self, role: str) -> np.ndarray:
        """Only those of the example on screen, since napari's tools act on all selected rows."""
        chosen, example = self._selection.landmarks, self._scene.navigator.example
        if role == "map" or not chosen.size:
            return chosen
        examples, members = self._annotator.rows
        start, stop = np.searchsorted(examples, [example, example + 1])
        return start + np.flatnonzero(np.isin(members[start:stop], chosen))

    def _note(self, role: str, *_: Any) -> None:
        if not self._scene.layers.writing:
            self._changed_role, self._rows_then = role, self._annotator.rows
            self._timer.start()

    def _take(self) -> None:
        role, self._changed_role = self._changed_role, None
        self._annotator.take_edits()
        layer = self._scene.layers.get(role or "")
        if self._annotator.rows is not self._rows_then:
            self._show()  # after an edit, the rows that napari selected are other landmarks
        elif layer is not None:
            rows = np.fromiter(layer.selected_data, int)
            self._selection.select(rows if role == "map" else self._annotator.rows[1][rows])
