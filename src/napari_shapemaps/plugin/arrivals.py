"""Taking in the layers that our readers and samples add to the viewer."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.plugin.dialogs import read_asking
from napari_shapemaps.plugin.geometry import Frame
from napari_shapemaps.plugin.history import Case
from napari_shapemaps.plugin.layer_data import ROLE, STUDY, LayerData, input_layers, scan_layer
from napari_shapemaps.study import Study, combined

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session

JOIN_DELAY_MS = 300
SAME_DROP_SECONDS = 3.0
"""napari reads files that were dropped together one by one, well within this time of each other."""


@dataclass
class _Pieces:
    """Files of one phase or example each, from one drop."""

    paths: list[Path]
    options: dict[str, str]
    before: Study
    joined: int = 1
    seen_at: float = field(default_factory=time.monotonic)


class Arrivals(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._layers: dict[str, Any] = {}
        self._waiting: list[tuple[Study, dict[str, Any]]] = []
        self._pieces: _Pieces | None = None
        self._source: Path | None = None
        # Later, because napari has not finished adding a layer when it announces it.
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.take)
        session.viewer.layers.events.inserted.connect(self._inserted)
        for layer in session.viewer.layers:
            self._note(layer)

    @property
    def pending(self) -> bool:
        return self._timer.isActive()

    def read(self, paths: list[Path]) -> list[LayerData]:
        """The layers for napari to add. There are none for a file that joins those before it."""
        if len(paths) == 1 and self._gather(paths[0]):
            return []
        self.take()
        options: dict[str, str] = {}
        before, opened = self._session.study, read_asking(paths, options)
        layers = self.expect(opened, paths[0])
        is_piece = len(paths) == 1 and paths[0].is_file() and _example_count(opened) == 1
        if is_piece and STUDY in layers[-1][1].get("metadata", {}):
            self._pieces = _Pieces(paths, options, before)
        return layers

    def expect(self, opened: Study, source: Path | None = None) -> list[LayerData]:
        """Make room for something just read, and return the layers for napari to add."""
        self.take()
        session, self._pieces, self._source = self._session, None, source
        if session.layers.get("scan") is not None and _lies_on(opened, session.study):
            data, keywords, kind = scan_layer(opened, Frame.of(opened))
            return [(data, keywords | {"name": "Volume", "blending": "additive"}, kind)]
        study = combined(session.study, opened)
        session.clear_layers(for_study=study)
        session.viewer.scene.camera.orientation = Frame.of(study).orientation
        return input_layers(study, with_scan=session.layers.get("scan") is None)

    def take(self) -> None:
        """Make a study of what has arrived."""
        session, pieces = self._session, self._pieces
        waiting, self._waiting = self._waiting, []
        self._timer.stop()
        for study, arrived in waiting:
            present = {
                role: layer for role, layer in arrived.items() if layer in session.viewer.layers
            }
            if present:
                session.open(study, present, case=Case.read_from(self._source))
        if pieces is None or not (waiting or len(pieces.paths) > pieces.joined):
            return
        if len(pieces.paths) > pieces.joined:
            pieces.joined = len(pieces.paths)
            with session.reporting():
                session.open(
                    combined(pieces.before, read_asking(pieces.paths, pieces.options)),
                    own_step=False,
                )
        pieces.seen_at = time.monotonic()

    def receive(self, opened: Study, source: Path | None = None) -> None:
        """Go on with something just read, together with the present study if it belongs there."""
        self._pieces = None
        self._session.open(combined(self._session.study, opened), case=Case.read_from(source))

    def _gather(self, path: Path) -> bool:
        pieces = self._pieces
        if pieces is None or path in pieces.paths:
            return False
        first = pieces.paths[0]
        is_alike = (path.parent, path.suffix.lower()) == (first.parent, first.suffix.lower())
        if not is_alike or not (
            self.pending or time.monotonic() - pieces.seen_at < SAME_DROP_SECONDS
        ):
            return False
        pieces.paths.append(path)
        self._timer.start(JOIN_DELAY_MS)
        return True

    def _inserted(self, event: Any) -> None:
        if not self._session.layers.writing:
            self._note(event.value)

    def _note(self, layer: Any) -> None:
        if ROLE in layer.metadata:
            self._layers[layer.metadata[ROLE]] = layer
        if STUDY in layer.metadata:
            study, roles = layer.metadata.pop(STUDY)
            layers, self._layers = self._layers, {}
            self._waiting.append((study, {role: layers[role] for role in roles if role in layers}))
            self._timer.start(JOIN_DELAY_MS if self._pieces else 0)


def _example_count(study: Study) -> int:
    return (
        study.landmarks.n_examples
        if study.landmarks
        else study.volumes.n_phases
        if study.volumes
        else 0
    )


def _lies_on(opened: Study, present: Study) -> bool:
    """Whether this is a mask or an exported volume of the present scan, and not another case."""
    if opened.landmarks or opened.synthetic or not (opened.volumes and present.volumes):
        return False
    new, old = opened.volumes, present.volumes
    is_same_grid = new.voxels.shape[1:] == old.voxels.shape[1:] and np.allclose(
        new.affine, old.affine, atol=1e-3
    )
    return (
        is_same_grid and old.n_phases > 1 and (new.n_phases == 1 or present.shape_map is not None)
    )
