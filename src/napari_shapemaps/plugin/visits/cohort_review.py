"""The results of `shapemaps batch`, opened one case after another."""

from functools import partial
from pathlib import Path

import pandas as pd
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QFileDialog

from napari_shapemaps.cohort import (
    SHAPES,
    CaseResult,
    read_results,
    read_shape_summary,
    read_shapes,
)
from napari_shapemaps.plugin.session import Session, confirm
from napari_shapemaps.plugin.widgets import (
    Dock,
    Files,
    Section,
    Table,
    button,
    chooser,
    fixed,
    models,
    note,
    open_dock,
    set_choices,
    set_note,
)
from napari_shapemaps.study import Study
from napari_shapemaps.wording import capitalised, counted

STATUS_COLOURS = {"incomplete": "#e69f00", "failed": "#d55e00"}
"""Of the cases that need a look."""
FINE = "#009e73"
NO_COHORT = "Choose the folder that “shapemaps batch” wrote."


class CohortReview(Section):
    """A list of cases with their status, in which a click opens one."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.document.saved)
        self.cases: list[CaseResult] = []
        self.current: CaseResult | None = None
        self._listed: list[CaseResult] = []
        self.choose = button("Cohort results…", NO_COHORT, self.open_cohort)
        self.doubtful = QCheckBox("Only those that need a look")
        self.doubtful.toggled.connect(self._list_cases)
        self.summary, self.notes, self.table = note(), note(), Table()
        self.previous = button("Previous", "Open the case before.", partial(self._step, -1))
        self.next = button("Next", "Open the next case.", partial(self._step, 1))
        self.compare = button(
            "All visits", "Open this patient's comparison.", self._open_comparison
        )
        self.report = button(
            "Report", "Open this case's report in your browser.", self._open_report
        )
        self.relations, self.model = note(), chooser("The patients' shapes at the baseline.")
        self.shapes = button(
            "Shapes", "Show how these vary, and test them against any change.", self._open_shapes
        )
        self._folder, self._models = Path(), dict[str, Study]()
        self.add(self.choose, self.doubtful)
        self.add(self.summary)
        self.add(self.table, stretch=1)
        self.add(self.notes)
        self.add(self.previous, self.next, self.compare, self.report)
        self.add(self.relations)
        self._shapes_row = self.add(self.model, fixed(self.shapes))
        self.table.clicked.connect(self._open_picked)
        self.table.activated.connect(self._open_picked)

    def open_cohort(self, folder: Path | None = None) -> None:
        """Read the results in a folder. Without one, ask for it."""
        if name := folder or QFileDialog.getExistingDirectory(
            self, "The folder of a cohort's results"
        ):
            with self.session.reporting():
                self.cases, self.current = read_results(Path(name)), None
                self._folder, self._models = Path(name), read_shapes(name)
                set_choices(self.model, [(capitalised(it), it) for it in self._models])
                self.relations.setText(read_shape_summary(name) * bool(self._models))
                self._list_cases()

    def open_case(self, case: CaseResult) -> None:
        """A case without a study empties the viewer, lest the one before be taken for it."""
        if self._open(case.study):
            self.current = case
        self.request_refresh()

    def refresh(self) -> None:
        case, place = self.current, self._place()
        doubtful = sum(each.status in STATUS_COLOURS for each in self.cases)
        summary = f"{counted(len(self.cases), 'case')}, {doubtful or 'none'} incomplete or failed."
        set_note(self.summary, summary if self.cases else NO_COHORT)
        self.table.show_picked([] if place is None else [place])
        text = f"{case.name}: {case.notes or case.status}" if case else ""
        set_note(self.notes, text, problem=bool(case and case.status in STATUS_COLOURS))
        for widget in (self.relations, self._shapes_row):
            widget.setVisible(bool(self._models))
        self.previous.setEnabled(bool(place))
        self.next.setEnabled((-1 if place is None else place) + 1 < len(self._listed))
        self.compare.setEnabled(bool(case and case.comparison))
        self.report.setEnabled(bool(case and case.report))

    def _place(self) -> int | None:
        return self._listed.index(self.current) if self.current in self._listed else None

    def _list_cases(self) -> None:
        wants_all = not self.doubtful.isChecked()
        self._listed = cases = [it for it in self.cases if wants_all or it.status in STATUS_COLOURS]
        fields = {"Case": "name", "Patient": "patient", "Visit": "visit", "Status": "status"}
        columns = {title: [getattr(it, field) for it in cases] for title, field in fields.items()}
        table = pd.DataFrame({title: cells for title, cells in columns.items() if any(cells)})
        table = table.replace({"Status": {"static": "one phase"}})
        self.table.show_table(table, None, [STATUS_COLOURS.get(it.status, FINE) for it in cases])
        self.request_refresh()

    def _step(self, step: int) -> None:
        place = self._place()
        self.open_case(self._listed[0 if place is None else place + step])

    def _open_picked(self) -> None:
        if (picked := self.table.picked) and self._listed[picked[0]] is not self.current:
            self.open_case(self._listed[picked[0]])

    def _open(self, what: Path | Study | None) -> bool:
        document = self.session.document
        if document.unsaved and not confirm(self, "Leave this case without saving your changes?"):
            return False
        before = document.case
        if isinstance(what, Path):
            self.session.opener.open_paths([what])
        else:
            self.session.open(what or Study())
        return document.case is not before

    def _open_comparison(self) -> None:
        if self.current and self.current.comparison:
            self._open(self.current.comparison)

    def _open_shapes(self) -> None:
        if self._open(self._models[self.model.currentData()]):
            self.current, panel = None, open_dock(self.session.viewer)
            panel.show_tab("Modes")
            panel.part(models.RelationSection).use_table(self._folder / SHAPES)
            self.request_refresh()

    def _open_report(self) -> None:
        if self.current and self.current.report:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.current.report.resolve())))


class CohortReviewDock(Dock):
    """The list under the file bar, so that corrections can be saved."""

    sections = (Files, CohortReview)

    def open_cohort(self, folder: Path | None = None) -> None:
        self.part(CohortReview).open_cohort(folder)
