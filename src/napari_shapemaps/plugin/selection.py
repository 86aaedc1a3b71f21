"""One selection of landmarks, shown in and taken from every Points layer of a study."""

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session


class LinkedSelection(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._layers: dict[str, Any] = {}
        self._changed_role: str | None = None
        self._rows_then = session.annotator.rows
        # Later, because napari also changes its selection in the middle of an edit.
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._take)
        session.selection_changed.connect(self.show)
        session.example_changed.connect(self.show)

    def show(self) -> None:
        session = self._session
        if self._changed_role is not None or session.annotator.has_edits:
            return
        for role, slot in (("landmarks", self._landmarks_changed), ("map", self._map_changed)):
            layer = session.layers.get(role)
            if layer is None:
                continue
            if layer is not self._layers.get(role):
                self._layers[role] = layer
                layer.selected_data.events.items_changed.connect(slot)
            rows = set(self._rows(role).tolist())
            if rows != set(layer.selected_data):
                with session.layers.changing():
                    layer.selected_data = rows

    def _rows(self, role: str) -> np.ndarray:
        """Only those of the example on screen, since napari's tools act on all selected rows."""
        session, selection = self._session, self._session.selection
        if role == "map" or not selection.size:
            return selection
        examples, members = session.annotator.rows
        start, stop = np.searchsorted(examples, [session.example, session.example + 1])
        return start + np.flatnonzero(np.isin(members[start:stop], selection))

    def _landmarks_changed(self) -> None:
        self._note("landmarks")

    def _map_changed(self) -> None:
        self._note("map")

    def _note(self, role: str) -> None:
        if not self._session.layers.writing:
            self._changed_role, self._rows_then = role, self._session.annotator.rows
            self._timer.start()

    def _take(self) -> None:
        session, role = self._session, self._changed_role
        self._changed_role = None
        session.annotator.take_edits()
        layer = session.layers.get(role or "")
        if session.annotator.rows is not self._rows_then:
            self.show()  # after an edit, the rows that napari selected are other landmarks
        elif layer is not None:
            rows = np.fromiter(layer.selected_data, int)
            session.select(rows if role == "map" else session.annotator.rows[1][rows])
