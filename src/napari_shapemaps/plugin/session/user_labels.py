"""The user's label volumes in the viewer, and what is painted into them back in the study."""

from dataclasses import replace
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_shapemaps.ct import tracking
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.plugin.layers import label_layers
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.plugin.session.scene import Scene
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study

PAUSE_MS = 400
"""Strokes that follow each other more quickly are one step for undo."""


class UserLabels(QObject):
    """A Labels layer for each of the study's label volumes."""

    changed = Signal()

    def __init__(self, document: Document, scene: Scene) -> None:
        super().__init__()
        self._document, self._scene, self._roles = document, scene, scene.layers
        self._layers: list[Any] = []
        self._painted: set[int] = set()
        self._timer = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._connections, self._to_layers = Connections(), Connections()
        self._connections.add(self._timer.timeout, self._take)
        self._connections.add(document.collecting, self._take)
        self._connections.add(scene.drawn, self._show)
        self._connections.add(scene.viewer.layers.events.removed, self._follow_removal)

    def close(self) -> None:
        self._connections.close()
        self._to_layers.close()

    @property
    def visible(self) -> tuple[LabelVolume, ...]:
        pairs = zip(self._scene.study.label_volumes, self._layers, strict=False)
        return tuple(labels for labels, layer in pairs if layer is not None and layer.visible)

    def add_empty(self) -> None:
        """Start new labels on the scan, and hand over the brush."""
        self._document.run(
            "Making labels",
            lambda study, _: study.with_label_volume(label_layers.empty_labels(study)),
            self._paint_newest,
        )

    def layer(self, index: int) -> Any:
        """Of one of the study's label volumes, or None while it is still to come."""
        return self._layers[index] if index < len(self._layers) else None

    def paint(self, index: int, value: int = 1) -> None:
        """Hand the mouse to napari's brush, in a slice. The value 0 erases."""
        layer, navigator = self._layers[index], self._scene.navigator
        if layer.data.size > label_layers.MOST_PAINTABLE_VOXELS:
            raise InputError("These labels are too large to paint. Paint one phase, and carry it.")
        if navigator.in_3d:
            navigator.look(in_3d=False)
        layer.visible = True
        layer.mode, layer.selected_label = "paint", value
        self._scene.viewer.layers.selection.active = layer

    def _paint_newest(self) -> None:
        self._scene.redraw()  # all at once, since the layer is needed now
        self.paint(len(self._layers) - 1)

    def _show(self) -> None:
        study, layers = self._scene.study, []
        for index, labels in enumerate(study.label_volumes):
            build = partial(label_layers.user_labels_layer, study, index)
            layers.append(
                self._roles.put(label_layers.label_role(index), _key(study, labels), build)
            )
        for index in range(len(layers), len(self._layers)):
            self._roles.remove(label_layers.label_role(index))
        if layers != self._layers:
            self._layers, self._painted = layers, set()
            self._to_layers.close()
            for index, layer in enumerate(layers):
                if layer is not None:
                    self._watch(index, layer)
        self.changed.emit()

    def _watch(self, index: int, layer: Any) -> None:
        for event in (layer.events.paint, layer.events.data):
            self._to_layers.add(event, partial(self._note, index))
        for event in (layer.events.visible, layer.events.mode, layer.events.selected_label):
            self._to_layers.add(event, self._announce)
        # napari's own undo would change the layer without telling anyone.
        layer.bind_key("Control-Z", lambda _: self._document.undo(), overwrite=True)
        layer.bind_key("Control-Shift-Z", lambda _: self._document.redo(), overwrite=True)

    def _announce(self) -> None:
        self.changed.emit()

    def _note(self, index: int, _: Any) -> None:
        if not self._roles.writing:
            self._painted.add(index)
            self._timer.start()

    def _take(self) -> None:
        while self._painted:
            index, study = self._painted.pop(), self._document.study
            labels = label_layers.painted_labels(study, index, self._layers[index].data)
            self._roles.count_as_shown(label_layers.label_role(index), _key(study, labels))
            self._document.edit(Study.with_label_volume, labels, index)

    def _follow_removal(self, event: Any) -> None:
        if not self._roles.writing and event.value in self._layers:
            index = self._layers.index(event.value)
            self._take()
            for later in range(index, len(self._layers)):
                self._roles.forget(label_layers.label_role(later))
            # Later, because napari may be in the middle of deleting every layer.
            QTimer.singleShot(0, partial(self._remove, self._document.study.label_volumes[index]))

    def _remove(self, labels: LabelVolume) -> None:
        if labels in (present := self._document.study.label_volumes):
            self._document.edit(Study.without_label_volume, present.index(labels))


def renamed_label(study: Study, index: int, value: int, name: str) -> Study:
    """With another name for one value of the label volume with this index."""
    if not name.strip():
        raise InputError("A label's name cannot be empty.")
    labels = study.label_volumes[index]
    legend = {**labels.legend, value: labels.legend[value]._replace(name=name.strip())}
    return study.with_label_volume(replace(labels, legend=legend), index)


def carried_labels(study: Study, index: int, phase: int, progress: Progress) -> Study:
    """With one of its label volumes following the scan's motion, from the phase on screen."""
    scan, labels = study.need_scan(), study.label_volumes[index]
    phase = scan.phase_order[phase]
    if labels.volumes.n_phases > 1:
        labels = labels.of_phase(phase)
    carried = tracking.carry_labels(scan.whole, labels, phase, progress=progress)
    return study.with_label_volume(carried, index)


def _key(study: Study, labels: LabelVolume) -> tuple[Any, ...]:
    return labels, study.scan and study.scan.whole, study.scan and study.scan.order
