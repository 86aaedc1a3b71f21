"""The row of tools that repair a device or its vessel, and the line that says what to do next."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QVBoxLayout, QWidget

from napari_shapemaps.errors import InputError
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.views.removal_tool import REMOVALS, RemovalTool
from napari_shapemaps.plugin.views.repair_tools import (
    CentrelineTool,
    Pointed,
    RepairTool,
    VesselTool,
    study_of,
)
from napari_shapemaps.plugin.views.ring_tool import RingTool
from napari_shapemaps.plugin.views.vessel_marks import ARTERIES
from napari_shapemaps.plugin.views.vessel_tools import (
    FabricEdgeTool,
    OstiumTool,
    OutlineTool,
)
from napari_shapemaps.plugin.widgets import (
    button,
    chooser,
    note,
    row,
    set_choices,
    set_note,
    toggle,
)

NO_DEVICE = "If the scan has a stent, press Vessel and click inside it."
KEYS_HINT = "Escape puts the tool down."
OF_THE_VESSEL = ("Outline", "Ostium", "Fabric edge")
HINT_LINES = 3.7
"""Kept free, also for two buttons, so that the pictures stay still under the pointer."""


class RepairBar(QWidget):
    """While a tool is chosen, this is the `PaneTool` of every pane."""

    chosen = Signal()

    def __init__(self, session: Session, panes: Sequence[Pane]) -> None:
        super().__init__()
        self._session, self._panes = session, panes
        self.ring, self.removal = RingTool(session), RemovalTool(session)
        self.outline, self.ostium = OutlineTool(session), OstiumTool(session)
        self.tools: dict[str, RepairTool] = {
            "Ring": self.ring,
            "Vessel": VesselTool(session),
            "Centreline": CentrelineTool(session),
            "Remove": self.removal,
            **dict(
                zip(
                    OF_THE_VESSEL, (self.outline, self.ostium, FabricEdgeTool(session)), strict=True
                )
            ),
        }
        self.tool: RepairTool | None = None
        self.toggles = {
            name: toggle(name, tool.tooltip, partial(self._toggle, name))
            for name, tool in self.tools.items()
        }
        self.hint = note()
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.keep = button("Keep", "Or press Enter. Delete takes a click back.", self._keep)
        self.keep_both = button(
            "Keep both",
            "Add this ring, and keep the one at its level too, as where components overlap.",
            partial(self.ring.keep, as_new=True),
        )
        self.kind = chooser("What a click removes.", self._choose_kind)
        self.kind.addItems(REMOVALS)
        self.kind.setMinimumWidth(120)
        self.subject = chooser("What the tools beside this repair.", self._choose_subject)
        self.subject.setFixedWidth(78)
        self.artery = chooser("The artery that a click places.", self._choose_artery)
        self.artery.setMinimumWidth(150)
        self.no_artery = button("Remove it", "There is no such artery.", self.ostium.remove)
        self._details = QWidget()
        grid, rows = QGridLayout(self._details), QVBoxLayout(self)
        grid.addWidget(self.hint, 0, 0, 2, 1)
        grid.setColumnStretch(0, 1)
        for place, widget in (
            (0, self.keep),
            (1, self.keep_both),
            (0, self.kind),
            (0, self.artery),
            (1, self.no_artery),
        ):
            grid.addWidget(widget, place, 1, Qt.AlignmentFlag.AlignTop)
        rows.addWidget(row(QLabel("Repair"), self.subject, *self.toggles.values()))
        rows.addWidget(self._details)
        for layout in (grid, rows):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)
        for tool in self.tools.values():
            tool.changed.connect(self._show)
        self._followed: object = None
        self._show()

    def choose(self, name: str | None) -> None:
        """Take up a tool, or put it down with None."""
        if self.tool is not None:
            self.tool.reset()
        self.tool = self.tools[name] if name else None
        if name:
            set_choices(self.subject, self._subjects, name in OF_THE_VESSEL)
        for each, own in self.toggles.items():
            own.setChecked(each == name)
        for pane in self._panes:
            pane.give_to(self if name else None, KEYS_HINT if name else "")
        self._show()
        self.chosen.emit()

    @property
    def is_on_vessel(self) -> bool:
        """Whether the vessel's tools are offered, in place of the device's."""
        return bool(self.subject.currentData())

    def turn_to(self, *, vessel: bool) -> None:
        self.subject.setCurrentIndex(max(self.subject.findData(vessel), 0))

    def follow_study(self) -> None:
        study = self._session.study
        followed: list[object] = [
            study.volumes,
            study.device,
            *(it.study.device for it in study.visits),
        ]
        followed += [each.vessel for each in study.studies_of_visits]
        set_choices(self.subject, self._subjects)
        self.subject.setVisible(study.vessel is not None)
        is_volume = study.volumes is not None and min(study.volumes.grid_size) > 1
        self.setVisible(is_volume and bool(study.device or study.no_device))
        for name, own in self.toggles.items():
            needed = study.vessel if name in OF_THE_VESSEL else study.device
            own.setEnabled(needed is not None or name == "Vessel")
            if own.isChecked() and (self.isHidden() or not own.isEnabled()):
                self.choose(None)
        if followed != self._followed and self.tool is not None:
            self.tool.follow_study()
        self._followed = followed
        self._show()

    def use(self, pane: Pane, action: str, x: float, y: float) -> None:
        if self.tool is None or pane.content is None:
            return
        found = study_of(self._session, pane.content)
        try:
            if found is not None and pane.content.overlaid is None:
                getattr(self.tool, action)(pane, Pointed(*found, pane.content, x, y))
            elif action == "press":
                raise InputError(
                    "This picture shows two visits. Choose Side by side or Rings."
                    if found
                    else "This visit is not part of the study. Open its scan alone to repair it."
                )
        except InputError as error:
            self.tool.report(error)

    def take_key(self, key: Qt.Key) -> None:
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._keep()
        elif key != Qt.Key.Key_Escape:
            self._drawing.take_back()
        elif self._drawing.has_clicks:
            self._drawing.reset()
        else:
            self.choose(None)

    def marks_on(self, pane: Pane) -> list[marks.Mark]:
        found = pane.content and not pane.content.overlaid and study_of(self._session, pane.content)
        return self.tool.marks_on(pane, found[0]) if self.tool and found else []

    @property
    def _drawing(self) -> RingTool | OutlineTool:
        return self.outline if self.tool is self.outline else self.ring

    @property
    def _subjects(self) -> list[tuple[str, bool]]:
        return [("graft", False), ("aorta", True)][: 1 + (self._session.study.vessel is not None)]

    def _keep(self) -> None:
        self._drawing.keep()

    def _choose_subject(self) -> None:
        self.choose(None)

    def _choose_artery(self) -> None:
        self.ostium.artery = self.artery.currentData()

    def _toggle(self, name: str) -> None:
        self.choose(name if self.toggles[name].isChecked() else None)

    def _choose_kind(self) -> None:
        self.removal.kind = self.kind.currentText()
        self.removal.reset()

    def _show(self) -> None:
        tool = self.tool
        idle = NO_DEVICE * (self._session.study.device is None)
        text = (tool.said or tool.hint) if tool else idle
        set_note(self.hint, text, problem=tool is not None and tool.is_problem)
        self._details.setVisible(bool(text))
        self._details.setFixedHeight(round(HINT_LINES * self.hint.fontMetrics().lineSpacing()))
        offered = {name: (name in OF_THE_VESSEL) == self.is_on_vessel for name in self.toggles}
        for name in sorted(offered, key=offered.__getitem__):  # all at once would widen the dock
            self.toggles[name].setVisible(offered[name])
        arteries = dict.fromkeys([*ARTERIES, self.ostium.artery])
        set_choices(self.artery, [(name, name) for name in arteries], self.ostium.artery)
        for widget in (self.artery, self.no_artery):
            widget.setVisible(tool is self.ostium)
        self.keep.setVisible(tool is self._drawing)
        self.keep.setEnabled(self._drawing.drawn is not None)
        self.keep.setText("Replace" if self.ring.replaced else "Keep")
        self.keep_both.setVisible(bool(self.ring.replaced))
        self.kind.setVisible(tool is self.removal)
        for pane in self._panes:
            pane.update()
