"""The layers of one model at a time, kept for as long as the study holds that model."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject

from napari_shapemaps.plugin.layers import Key, LayerData
from napari_shapemaps.plugin.session import Connections, Session

Wanted = dict[str, tuple[Key, Callable[[], LayerData]]]
"""For each role, what the layer depends on and how to build it."""


class ShownModel(QObject):
    """Belongs to the session, so that stale layers go even after their dock was closed."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._roles: list[str] = []
        self._model: Any = None
        self._connections = Connections()
        self._connections.add(session.study_changed, self._drop_stale)
        self._connections.add(session.closed, self._connections.close)

    @staticmethod
    def of(session: Session) -> "ShownModel":
        return session.findChild(ShownModel) or ShownModel(session)

    def show(self, model: Any, wanted: Wanted) -> None:
        """Show these layers of one of the study's models, and no others."""
        layers, is_new = self._session.layers, model is not self._model
        for role in self._roles:
            if is_new or role not in wanted:
                layers.remove(role)
        appears = any(layers.get(role) is None for role in wanted)
        self._model, self._roles = model, list(wanted)
        for role, (key, build) in wanted.items():
            if layers.get(role) is None:
                layers.forget(role)
            layers.put(role, key, build).editable = False
        if appears:
            self._session.navigator.fit()

    def _drop_stale(self) -> None:
        if not any(self._model is kept for kept in vars(self._session.study.models).values()):
            self.show(None, {})
