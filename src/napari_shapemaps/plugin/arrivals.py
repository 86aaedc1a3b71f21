"""Taking in the layers that our readers and samples add to the viewer."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.plugin.dialogs import read_asking
from napari_shapemaps.plugin.layer_data import ROLE, STUDY
from napari_shapemaps.study.opening import combined
from napari_shapemaps.study.study import Study

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session

GATHERING_MS = 400
"""napari reads files that were dropped together one by one, well within this time of each other."""


@dataclass
class Pieces:
    """Files of one phase or example each, from one drop."""

    paths: list[Path]
    options: dict[str, str]


class Arrivals(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._layers: dict[str, Any] = {}
        self._waiting: list[tuple[Study, dict[str, Any], Pieces | None]] = []
        self.pieces: Pieces | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.take)
        session.viewer.layers.events.inserted.connect(self._inserted)
        for layer in session.viewer.layers:
            self._note(layer)

    def gather(self, path: Path) -> bool:
        """Add a file to the pieces that are arriving, if it is one of them."""
        first = self.pieces.paths[0] if self.pieces else None
        if self.pieces is None or first is None or path in self.pieces.paths:
            return False
        if (path.parent, path.suffix.lower()) != (first.parent, first.suffix.lower()):
            return False
        self.pieces.paths.append(path)
        self._timer.start(GATHERING_MS)
        return True

    def take(self) -> None:
        """Make a study of what has arrived."""
        waiting, self._waiting, self.pieces = self._waiting, [], None
        for study, layers, pieces in waiting:
            layers = {
                role: layer
                for role, layer in layers.items()
                if layer in self._session.viewer.layers
            }
            if not layers:
                continue
            with self._session.reporting():
                if pieces is not None and len(pieces.paths) > 1:
                    for layer in layers.values():
                        self._session.viewer.layers.remove(layer)
                    study, layers = read_asking(pieces.paths, pieces.options), {}
                self.receive(study, layers)

    def receive(self, opened: Study, layers: dict[str, Any] | None = None) -> None:
        """Go on with something just read, together with the present study if it belongs there."""
        session, present = self._session, self._session.study
        if layers and session.layers.get("scan") is not None and _lies_on(opened, present):
            return  # a mask or an exported volume: an ordinary layer
        study = combined(present, opened)
        unsaved = session.unsaved and study.landmarks is present.landmarks
        if unsaved:
            session.autosave.discard()
        session.open(study, layers)
        session.unsaved = unsaved
        session.autosave.keep()
        if present.landmarks is not None and study.landmarks is not present.landmarks:
            said = f"Opened a new study. Undo returns to the one before.\n{session.message[0]}"
            session.say(said.strip())

    def _inserted(self, event: Any) -> None:
        if not self._session.layers.writing:
            self._note(event.value)

    def _note(self, layer: Any) -> None:
        if ROLE in layer.metadata:
            self._layers[layer.metadata[ROLE]] = layer
        if STUDY in layer.metadata:
            study, roles = layer.metadata.pop(STUDY)
            layers, self._layers = (
                {role: self._layers[role] for role in roles if role in self._layers},
                {},
            )
            self._waiting.append((study, layers, self.pieces))
            # Later, because napari has not finished adding the layer.
            self._timer.start(GATHERING_MS if self.pieces else 0)


def _lies_on(opened: Study, present: Study) -> bool:
    if opened.landmarks is not None or opened.volumes is None or present.volumes is None:
        return False
    new, old = opened.volumes, present.volumes
    is_same_grid = new.voxels.shape[1:] == old.voxels.shape[1:] and np.allclose(
        new.affine, old.affine, atol=1e-3
    )
    return (
        is_same_grid and old.n_phases > 1 and (new.n_phases == 1 or present.shape_map is not None)
    )
