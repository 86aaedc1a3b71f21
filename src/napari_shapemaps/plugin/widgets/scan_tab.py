"""The scan: its phases, its crop box, and finding landmarks in it."""

from functools import partial
from typing import Any

from napari.layers import Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QDialogButtonBox,
    QInputDialog,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
)
from superqt import QRangeSlider

from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.plugin.layers import crop_layer, label_layers
from napari_shapemaps.plugin.session import TITLE, Session
from napari_shapemaps.plugin.widgets.controls import (
    button,
    chooser,
    note,
    row,
    section_title,
    set_choices,
    set_note,
    set_silently,
)
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.stages import Stage, run_with_settings
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, detected, mask_on
from napari_shapemaps.volumes import Index


class Phases(Section):
    """The order of the scan's phases, and what its reader remarked."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.order, self.notes = note(), note()
        self.change = button("Change order…", "Correct the order of the phases.", self._ask_order)
        self.add(section_title("Phases"), note(), self.change)
        self.add(self.order)
        self.add(self.notes)
        self.voxel_size = button(
            "Set the voxel size…", "Open the scan again, in millimetres.", self._ask_size
        )
        self.add(self.voxel_size)

    def refresh(self) -> None:
        volumes = self.session.study.volumes
        self.change.setEnabled(volumes is not None and volumes.n_phases > 1)
        notes = list(volumes.notes if volumes else ())
        self.voxel_size.setVisible(volumes is not None and volumes.voxel_size_unknown)
        set_note(self.notes, "\n".join(notes), problem=not self.session.study.synthetic)
        if volumes is None:
            self.order.setText("Drop a DICOM folder or volume files on the viewer.")
        else:
            source = f"\nOrder: {volumes.phase_source}" * bool(volumes.phase_source)
            is_still = volumes.n_phases == 1
            self.order.setText(
                "One phase, so no motion." if is_still else ", ".join(volumes.phases) + source
            )

    def _ask_size(self) -> None:
        question = "Millimetres along x, y and z, such as 0.8,0.8,1"
        size, accepted = QInputDialog.getText(self, TITLE, question)
        if accepted:
            whole = self.session.study.need_scan().whole
            self.session.opener.open_paths(
                whole.paths, **{**whole.read_options, "voxel_size": size}
            )

    def _ask_order(self) -> None:
        dialog = PhaseOrderDialog(self, self.session.study.need_scan().volumes.phases)
        if dialog.exec() and dialog.order != sorted(dialog.order):
            self.session.edit(Study.reordered, dialog.order)


class PhaseOrderDialog(QDialog):
    def __init__(self, parent: Section, phases: Any) -> None:
        super().__init__(parent)
        self.setWindowTitle("Phase order")
        self.list = QListWidget()
        self.list.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        for index, name in enumerate(phases):
            QListWidgetItem(name, self.list).setData(Qt.ItemDataRole.UserRole, index)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (note("Drag the phases into the order of the cycle."), self.list, buttons):
            layout.addWidget(widget)

    @property
    def order(self) -> list[int]:
        items = map(self.list.item, range(self.list.count()))
        return [item.data(Qt.ItemDataRole.UserRole) for item in items]


class Crop(Section):
    """Sliders for a box of the scan, which is tinted while they move."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sliders = [QRangeSlider(Qt.Orientation.Horizontal) for _ in range(3)]
        self.apply = button("Crop", "Work on the box only. The files stay as they are.", self._crop)
        self.whole = button("Show all", "Go back to the whole scan.", self._uncrop)
        self.fit = button("To landmarks", "Crop to the landmarks and a margin.", self._fit)
        self.add(section_title("Crop box"), self.apply, self.fit, self.whole)
        for name, slider in zip(("Columns", "Rows", "Slices"), self.sliders, strict=True):
            label = QLabel(name)
            label.setFixedWidth(66)
            slider.valueChanged.connect(self._preview)
            self.add(label, slider)

    @property
    def box(self) -> tuple[Index, Index]:
        start, stop = zip(*(slider.value() for slider in self.sliders), strict=True)
        return start, stop

    def refresh(self) -> None:
        scan = self.session.study.scan
        self.setEnabled(scan is not None)
        self.whole.setEnabled(scan is not None and scan.crop is not None)
        self.apply.setEnabled(False)
        self.fit.setEnabled(self.session.study.landmarks is not None)
        self.session.layers.remove("crop")
        size = scan.whole.grid_size if scan else (1, 1, 1)
        start, stop = scan.crop if scan and scan.crop else ((0, 0, 0), size)
        for slider, length, *ends in zip(self.sliders, size, start, stop, strict=True):
            set_silently(slider, tuple(ends), limits=(0, length))

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self.session.layers.remove("crop")

    def _preview(self) -> None:
        session = self.session
        self.apply.setEnabled(True)
        with session.reporting():
            build = partial(crop_layer, session.study, session.frame, self.box)
            session.layers.put("crop", (self.box,), build).bounding_box.visible = True

    def _crop(self) -> None:
        self.session.edit(Study.cropped, self.box)
        self.session.navigator.fit()

    def _fit(self) -> None:
        self.session.edit(Study.cropped_to_landmarks)
        self.session.navigator.look_at_all()

    def _uncrop(self) -> None:
        self.session.edit(Study.cropped, None)
        self.session.navigator.fit()


def _detected_inside(
    study: Study, progress: Progress, labels: LabelVolume | None, phase: int
) -> Study:
    if labels is None:
        return detected(study, progress)
    if labels.volumes.n_phases > 1:
        labels = labels.of_phase(study.need_scan().phase_order[phase])
    return detected(study, progress, mask_on(study.need_scan().volumes, labels))


class DetectStage(Stage):
    """Places landmarks on the wire, and tracks them."""

    title = "Detect and track"
    action = ("Detect", "Find landmarks on the wire and track them. Those you worked on stay.")
    main, expert = ("count", "bone"), ("threshold",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.inside = chooser("A Labels layer, to detect only where it is painted.")
        self.fold.rows.addWidget(row(QLabel("Inside"), self.inside))
        self.fold.toggle.toggled.connect(self.request_refresh)

    def refresh(self) -> None:
        super().refresh()
        session = self.session
        self.setEnabled(session.study.scan is not None)
        masks = [
            (layer.name, layer.name)
            for layer in session.viewer.layers
            if isinstance(layer, Labels) and session.layers.role_of(layer) != "labels"
        ]
        set_choices(self.inside, [("Whole scan", None), *masks])

    def run(self) -> None:
        session, name = self.session, self.inside.currentData()
        with session.reporting():
            labels = None
            if name and name in session.viewer.layers:
                labels = label_layers.labels_from_layer(session.viewer.layers[name], session.study)
            job = partial(_detected_inside, labels=labels, phase=session.example)
            run_with_settings(session, self.title, job)

    def describe(self, study: Study) -> str:
        landmarks = study.landmarks
        if landmarks is None or landmarks.noise_floor is None:
            return ""
        floor = f"{landmarks.noise_floor:.2g} {landmarks.units}"
        said = f"Noise floor {floor}: smaller motion cannot be told from error."
        return "\n".join([said, *landmarks.notes])
