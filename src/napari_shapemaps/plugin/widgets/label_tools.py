"""What can be done with the user's own label volumes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QInputDialog, QMenu, QSpinBox

from napari_shapemaps.colours import segment_colour
from napari_shapemaps.io import write_labels
from napari_shapemaps.plugin.layers import label_layers
from napari_shapemaps.plugin.session import TITLE, Session, ask_where, carried_labels, renamed_label
from napari_shapemaps.plugin.widgets.controls import (
    button,
    chooser,
    section_title,
    set_choices,
    set_silently,
    swatch,
    toggle,
)
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.stages import run_with_settings
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, annotation, detected, mask_on

LABEL_FILES = "Slicer segmentation (*.seg.nrrd);;NRRD (*.nrrd);;NIfTI (*.nii.gz *.nii)"


class LabelTools(Section):
    """A choice of the user's labels, with New, Paint and a menu of their uses."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed, session.labels_changed)
        self.listen(session.viewer.layers.selection.events.active, self.request_refresh)
        self.choice = chooser("Drop a label file on the scan to add it.", self.request_refresh)
        self.new = button("New", "Start empty labels on the scan.", session.labels.add_empty)
        self.paint = toggle("Paint", "With napari's brush. Undo takes strokes back.", self._paint)
        self.value = chooser("What the brush paints.", self._choose_value)
        self.brush = QSpinBox(
            minimum=1, maximum=200, prefix="Brush ", toolTip="Its width in voxels."
        )
        self.brush.valueChanged.connect(self._set_brush)
        self.use = button("Use", "Put the labels to work.")
        self.use.setMenu(menu := QMenu(self.use))
        edit = partial(partial, self._edit)
        self.naming = menu.addAction("Name the landmarks", edit(annotation.name_from_labels))
        self.comparing = menu.addAction("Compare the segments with them", self._compare)
        self.limiting = menu.addAction("Detect inside them only", self._detect)
        self.carrying = menu.addAction("Carry them from this phase to all", self._carry)
        menu.addSeparator()
        self.renaming = menu.addAction("Rename a label…", self._rename)
        menu.addAction("Save as a file…", self._save)
        menu.addAction("Remove", edit(Study.without_label_volume))
        for widget in (self.new, self.paint, self.use):
            widget.setFixedWidth(58)
        self.add(section_title("Your labels"))
        self.add(self.choice, self.new, self.use)
        self._painting = self.add(self.value, self.brush, self.paint)

    def refresh(self) -> None:
        study, count = self.session.study, self.choice.count()
        titles = [(label_layers.label_title(v, n), n) for n, v in enumerate(study.label_volumes)]
        newest = len(titles) - 1 if len(titles) > count else self.choice.currentData()
        set_choices(self.choice, titles or [("None yet", None)], newest)
        self.new.setEnabled(study.scan is not None)
        for widget in (self.choice, self._painting, self.use):
            widget.setEnabled(bool(titles) and not self.session.jobs.busy)
        for action in (self.naming, self.comparing):
            action.setEnabled(study.has_landmarks)
        self.limiting.setEnabled(study.scan is not None)
        self.carrying.setEnabled(study.volumes is not None and study.volumes.n_phases > 1)
        self.renaming.setEnabled(bool(titles and study.label_volumes[self._index].legend))
        layer = self.session.labels.layer(self._index) if titles else None
        self._painting.setVisible(layer is not None)
        if layer is not None:
            self._show_brush(layer)

    def _show_brush(self, layer: Any) -> None:
        legend = self.session.study.label_volumes[self._index].legend
        new = max(legend, default=0) + 1
        names = {value: label.name for value, label in legend.items()}
        names |= {new: "A new label", 0: "Erase"}
        names.setdefault(layer.selected_label, f"Label {layer.selected_label}")
        set_choices(self.value, [(name, n) for n, name in names.items()], layer.selected_label)
        for place, value in enumerate(names):
            colour = legend[value].colour if value in legend else segment_colour(value)
            self.value.setItemIcon(place, swatch(colour))
        set_silently(self.brush, round(layer.brush_size))
        self.paint.setChecked(
            layer.mode == "paint" and layer in self.session.viewer.layers.selection
        )

    @property
    def _index(self) -> int:
        return self.choice.currentData()

    def _edit(self, change: Callable[[Study, int], Study]) -> None:
        self.session.document.collect_edits()
        self.session.edit(change, self._index)

    def _paint(self) -> None:
        if self.paint.isChecked():
            self._choose_value()
        else:
            self.session.scene.activate_scan()
        self.request_refresh()

    def _choose_value(self) -> None:
        with self.session.reporting():
            self.session.labels.paint(self._index, self.value.currentData())

    def _set_brush(self, size: int) -> None:
        self.session.labels.layer(self._index).brush_size = size

    def _compare(self) -> None:
        self._edit(annotation.reference_from_labels)
        self.session.show(colouring="Reference label")

    def _detect(self) -> None:
        index = self._index

        def job(study: Study, progress: Progress) -> Study:
            volumes = study.need_scan().volumes
            mask = mask_on(volumes, study.label_volumes[index])
            if volumes.n_phases == 1:
                return study.with_device(None).with_device_found(progress, mask).measured(progress)
            return detected(study.with_device(None), progress, mask).analysed(progress)

        run_with_settings(self.session, "Detecting", job)

    def _carry(self) -> None:
        session, index, phase = self.session, self._index, self.session.example
        session.document.collect_edits()
        session.run(
            "Carrying the labels",
            lambda study, progress: carried_labels(study, index, phase, progress),
            lambda: session.say(" ".join(session.study.label_volumes[index].volumes.notes)),
            is_edit=True,
        )

    def _rename(self) -> None:
        legend = self.session.study.label_volumes[self._index].legend
        items = {f"{value}: {label.name}": value for value, label in legend.items()}
        item, accepted = QInputDialog.getItem(self, TITLE, "The label", list(items), 0, False)
        if accepted:
            old = legend[items[item]].name
            name, accepted = QInputDialog.getText(self, TITLE, "Its name", text=old)
        if accepted:
            self._edit(partial(renamed_label, value=items[item], name=name))

    def _save(self) -> None:
        session = self.session
        session.document.collect_edits()
        study, labels = session.study, session.study.label_volumes[self._index]
        name = "labels.seg.nrrd" if labels.volumes.n_phases == 1 else "labels.seq.nrrd"
        if (path := ask_where(self, "Save the labels", name, LABEL_FILES)) is None:
            return

        def write(progress: Progress) -> str:
            whole = labels.on_grid_of(study.scan.whole) if study.scan else labels
            write_labels(whole, path, progress=progress)
            return f"Wrote {path.name}."

        session.jobs.start("Saving the labels", write, session.say, keep=True)
