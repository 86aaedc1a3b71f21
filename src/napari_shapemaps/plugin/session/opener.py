"""Opening files, from the panel or through napari's readers and samples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.plugin.layers import ROLE, STUDY, Frame, LayerData, input_layers, scan_layer
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.dialogs import read_asking
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.plugin.session.history import OpenCase
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.study import Study, combined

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


class Opener(QObject):
    def __init__(self, document: Document, scene: Scene) -> None:
        super().__init__()
        self._document, self._scene = document, scene
        self._layers: dict[str, Any] = {}
        self._waiting: list[tuple[Study, dict[str, Any]]] = []
        self._pieces: _Pieces | None = None
        self._source: Path | None = None
        # Later, because napari has not finished adding a layer when it announces it.
        self._timer = QTimer(self, singleShot=True)
        self._connections = Connections()
        self._connections.add(self._timer.timeout, self.take)
        self._connections.add(document.collecting, self.take)
        self._connections.add(scene.viewer.layers.events.inserted, self._inserted)

    def close(self) -> None:
        self._connections.close()

    def take_present_layers(self) -> None:
        """Notice what our readers added before there was a session."""
        for layer in self._scene.viewer.layers:
            self._note(layer)

    @property
    def pending(self) -> bool:
        return self._timer.isActive()

    def open_paths(self, paths: Sequence[Path], **options: str) -> None:
        """Files of one kind that follow each other are the examples of one sequence."""
        with self._document.messages.reporting():
            for _, group in groupby(
                map(Path, paths), key=lambda path: path if path.is_dir() else path.suffix.lower()
            ):
                files = list(group)
                self.receive(read_asking(files, dict(options)), files[0])

    def read(self, paths: list[Path]) -> list[LayerData]:
        """The layers for napari to add. There are none for a file that joins those before it."""
        if len(paths) == 1 and self._gather(paths[0]):
            return []
        self.take()
        options: dict[str, str] = {}
        before, opened = self._document.study, read_asking(paths, options)
        layers = self.expect(opened, paths[0])
        is_piece = len(paths) == 1 and paths[0].is_file() and _example_count(opened) == 1
        if is_piece and STUDY in layers[-1][1].get("metadata", {}):
            self._pieces = _Pieces(paths, options, before)
        return layers

    def expect(self, opened: Study, source: Path | None = None) -> list[LayerData]:
        """Make room for something just read, and return the layers for napari to add."""
        self.take()
        self._pieces, self._source = None, source
        if self._scene.layers.get("scan") is not None and _lies_on(opened, self._document.study):
            data, keywords, kind = scan_layer(opened, Frame.of(opened))
            return [(data, keywords | {"name": "Volume", "blending": "additive"}, kind)]
        study = combined(self._document.study, opened)
        self._scene.clear(for_study=study)
        self._scene.viewer.scene.camera.orientation = Frame.of(study).orientation
        return input_layers(study, with_scan=self._scene.layers.get("scan") is None)

    def take(self) -> None:
        """Make a study of what has arrived."""
        pieces = self._pieces
        waiting, self._waiting = self._waiting, []
        self._timer.stop()
        for study, arrived in waiting:
            present = {
                role: layer for role, layer in arrived.items() if layer in self._scene.viewer.layers
            }
            if present:
                self._scene.arrived = present
                self._document.open(study, OpenCase.read_from(self._source))
        if pieces is None or not (waiting or len(pieces.paths) > pieces.joined):
            return
        if len(pieces.paths) > pieces.joined:
            pieces.joined = len(pieces.paths)
            with self._document.messages.reporting():
                self._document.open(
                    combined(pieces.before, read_asking(pieces.paths, pieces.options)),
                    self._document.case,
                    own_step=False,
                )
        pieces.seen_at = time.monotonic()

    def receive(self, opened: Study, source: Path | None = None) -> None:
        """Go on with something just read, together with the present study if it belongs there."""
        self._pieces = None
        self._document.open(combined(self._document.study, opened), OpenCase.read_from(source))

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
        if not self._scene.layers.writing:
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
