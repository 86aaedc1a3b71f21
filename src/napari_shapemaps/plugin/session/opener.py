"""Opening files, from the panel or through napari's readers and samples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QObject, QTimer

from napari_shapemaps.io import is_label_file, is_volume_file
from napari_shapemaps.plugin.layers import (
    ROLE,
    SCAN,
    STUDY,
    Frame,
    LayerData,
    input_layers,
    label_layers,
    scan_layer,
)
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.dialogs import read_asking
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.plugin.session.history import OpenCase
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.plugin.session.waiting import wait_for
from napari_shapemaps.study import Study, combined, read_study

JOIN_DELAY_MS = 300
SAME_DROP_SECONDS = 3.0
"""napari reads files that were dropped together one by one, well within this time of each other."""


@dataclass
class _ExampleFiles:
    """Files of one phase or example each, from one drop."""

    paths: list[Path]
    options: dict[str, str]
    before: Study
    joined: int = 1
    seen_at: float = field(default_factory=time.monotonic)


class Opener(QObject):
    """Makes a study of what was read, or joins it to the one that is open."""

    def __init__(self, document: Document, scene: Scene) -> None:
        super().__init__()
        self._document, self._scene = document, scene
        self._layers: dict[str, Any] = {}
        self._waiting: list[tuple[Study, dict[str, Any]]] = []
        self._dropped: _ExampleFiles | None = None
        self._source: Path | None = None
        self._only_labels = False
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
                self._document.collect_edits()
                for each in _openable(files):
                    self.receive(read_asking(each, dict(options), self._document.study), each[0])

    def read(self, paths: list[Path]) -> list[LayerData]:
        """The layers for napari to add. There are none for a file that joins those before it."""
        if len(paths) == 1 and self._gather(paths[0]):
            return []
        self._document.collect_edits()
        options: dict[str, str] = {}
        before = self._document.study
        opened = read_asking(paths, options, before)
        layers = self.expect(opened, paths[0])
        if _is_one_example(paths, opened) and STUDY in layers[-1][1].get("metadata", {}):
            self._dropped = _ExampleFiles(paths, options, before)
        return layers

    def expect(self, opened: Study, source: Path | None = None) -> list[LayerData]:
        """Make room for something just read, and return the layers for napari to add."""
        self._document.collect_edits()
        scene, present = self._scene, self._document.study
        self._dropped, self._source, self._only_labels = None, source, _is_labels(opened)
        if scene.layers.get("scan") is not None and _lies_on(opened, present):
            data, keywords, kind = scan_layer(
                whole := opened.need_scan().whole, whole, Frame.of_scan(whole)
            )
            return [(data, keywords | {"name": "Volume", "blending": "additive"}, kind)]
        study = combined(present, opened)
        if self._only_labels:
            return input_layers(study, only_labels=len(opened.label_volumes))
        scene.clear(for_study=study)
        scene.viewer.scene.camera.orientation = Frame.of(study).orientation
        return input_layers(study, with_scan=scene.layers.get("scan") is None)

    def take(self) -> None:
        """Make a study of what has arrived."""
        document, dropped = self._document, self._dropped
        waiting, self._waiting = self._waiting, []
        self._timer.stop()
        for study, added in waiting:
            layers = self._scene.viewer.layers
            self._scene.from_reader = {role: each for role, each in added.items() if each in layers}
            if self._scene.from_reader:
                self._go_on_with(study, self._source, only_labels=self._only_labels)
        if dropped is None or not (waiting or len(dropped.paths) > dropped.joined):
            return
        if len(dropped.paths) > dropped.joined:
            dropped.joined = len(dropped.paths)
            with document.messages.reporting():
                study = combined(dropped.before, read_asking(dropped.paths, dropped.options))
                document.open(study, document.case, own_step=False)
        dropped.seen_at = time.monotonic()

    def receive(self, opened: Study, source: Path | None = None) -> None:
        """Go on with something just read, together with the present study if it belongs there."""
        self._dropped = None
        study = combined(self._document.study, opened)
        self._go_on_with(study, source, only_labels=_is_labels(opened))

    def _go_on_with(self, study: Study, source: Path | None, *, only_labels: bool) -> None:
        document = self._document
        if only_labels and (study.scan or study.landmarks):
            document.edit(lambda _: study)
            document.messages.say("\n".join(study.label_volumes[-1].volumes.notes))
            return
        case = OpenCase.read_from(source)
        if study.scan is not None and study.scan is document.study.scan:
            case.title = document.case.title
        document.open(study, case)

    def _gather(self, path: Path) -> bool:
        dropped = self._dropped
        if dropped is None or path in dropped.paths:
            return False
        first = dropped.paths[0]
        is_alike = (path.parent, path.suffix.lower()) == (first.parent, first.suffix.lower())
        is_soon = self.pending or time.monotonic() - dropped.seen_at < SAME_DROP_SECONDS
        if not (is_alike and is_soon) or wait_for(lambda _: is_label_file(path)):
            return False
        dropped.paths.append(path)
        self._timer.start(JOIN_DELAY_MS)
        return True

    def _inserted(self, event: Any) -> None:
        if not self._scene.layers.writing:
            self._note(event.value)
            self._check_for_labels(event.value)

    def _note(self, layer: Any) -> None:
        if SCAN in layer.metadata:
            volumes, paths = layer.metadata.pop(SCAN)
            study, self._source = Study.of(volumes=volumes), paths[0]
            layer.metadata[STUDY] = study, ("scan",)
            if _is_one_example(paths, study):
                self._dropped = _ExampleFiles(paths, {}, Study())
        if ROLE in layer.metadata:
            self._layers[layer.metadata[ROLE]] = layer
        if STUDY in layer.metadata:
            study, roles = layer.metadata.pop(STUDY)
            layers, self._layers = self._layers, {}
            self._waiting.append((study, {role: layers[role] for role in roles if role in layers}))
            self._timer.start(JOIN_DELAY_MS if self._dropped else 0)

    def _check_for_labels(self, layer: Any) -> None:
        """napari's own reader knows no label file's place, names or colours, so read it again."""
        source, study = layer.source, self._document.study
        if source.reader_plugin != "napari" or not isinstance(layer, Image | Labels):
            return
        if study.scan is not None and is_volume_file(path := Path(source.path)):

            def read(progress: Any) -> Study | None:
                opened = read_study([path], progress) if is_label_file(path) else None
                if opened is not None:
                    label_layers.prepare_labels(combined(study, opened), study.label_volumes)
                return opened

            self._document.jobs.start("Looking for labels", read, partial(self._replace, layer))

    def _replace(self, layer: Any, opened: Study | None) -> None:
        if opened is not None and layer in self._scene.viewer.layers:
            self._scene.viewer.layers.remove(layer)
            self.receive(opened)


def _openable(files: list[Path]) -> list[list[Path]]:
    """The files together, but labels after the scan that they were chosen with."""
    if len(files) == 1:
        return [files]
    labels = wait_for(lambda _: list(filter(is_label_file, files)))
    others = [path for path in files if path not in labels]
    return list(filter(None, [others, labels]))


def _is_labels(opened: Study) -> bool:
    return bool(opened.label_volumes) and not (opened.scan or opened.lost_scan or opened.landmarks)


def _is_one_example(paths: list[Path], study: Study) -> bool:
    """Whether more files of this kind may follow, with the other phases or examples."""
    count = study.volumes.n_phases if study.volumes else 0
    count = count if study.landmarks is None else study.landmarks.n_examples
    return count == len(paths) == 1 and paths[0].is_file()


def _lies_on(opened: Study, present: Study) -> bool:
    """Whether this is a map painted on the present scan, or a part of it, and not another case."""
    is_case = opened.landmarks or opened.synthetic or opened.has_work_on_scan
    if is_case or not (opened.scan and present.scan):
        return False
    new, old = opened.scan.whole, present.scan.volumes
    if new.paths and set(new.paths) < set(old.paths):
        return True
    if new.voxels.shape[1:] != old.voxels.shape[1:]:
        return False
    middle = np.asarray(new.voxels[0, new.voxels.shape[1] // 2])
    is_painted = middle.min() >= 0 and (middle == 0).mean() > 0.8  # no scan is that empty
    return bool(is_painted and np.allclose(new.affine, old.affine, atol=1e-3))
