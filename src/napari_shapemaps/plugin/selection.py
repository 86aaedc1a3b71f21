"""One selection of landmarks, shown in and taken from every Points layer of a study."""

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.settings import get_settings
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.plugin.layer_data import landmark_borders

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session


class LinkedSelection(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._layers: dict[str, Any] = {}
        self._outlined: dict[str, bool] = {}
        self._changed_role: str | None = None
        self._rows_then = session.annotator.rows
        # Later, because napari also changes its selection in the middle of an edit.
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._take)
        session.selection_changed.connect(self.show)
        session.example_changed.connect(self.show)
        session.viewer.layers.selection.events.changed.connect(self._follow_active_layer)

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
            rows = self._rows(role)
            with session.layers.changing():
                if set(rows.tolist()) != set(layer.selected_data):
                    layer.selected_data = rows.tolist()
                self._outline(role, layer, rows)

    def _outline(self, role: str, layer: Any, rows: np.ndarray) -> None:
        """napari draws the selection of the active layer only, so in the other we do."""
        session = self._session
        outlined = bool(rows.size) and layer not in session.viewer.layers.selection
        if not len(layer.data) or not (outlined or self._outlined.get(role)):
            return
        self._outlined[role] = outlined
        borders = np.zeros((len(layer.data), 4))
        if role == "landmarks":
            borders = landmark_borders(session.study, session.annotator.rows)
        if outlined:
            borders[rows] = get_settings().appearance.highlight.highlight_color
        if not np.allclose(borders, layer.border_color):
            layer.border_color = borders
            if role == "map":  # its points overlap, so even clear borders would darken them
                layer.border_width = 0.2 * borders[:, 3]

    def _rows(self, role: str) -> np.ndarray:
        """Only those of the example on screen, since napari's tools act on all selected rows."""
        session, selection = self._session, self._session.selection
        if role == "map" or not selection.size:
            return selection
        examples, members = session.annotator.rows
        start, stop = np.searchsorted(examples, [session.example, session.example + 1])
        return start + np.flatnonzero(np.isin(members[start:stop], selection))

    def _follow_active_layer(self) -> None:
        if not self._session.layers.writing and self._session.selection.size:
            self.show()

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
