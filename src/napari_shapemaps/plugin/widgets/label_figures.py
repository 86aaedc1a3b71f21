"""The measures of the user's own labels, in the phase that is shown."""

from functools import partial

import pandas as pd
from qtpy.compat import isalive

from napari_shapemaps import vessel
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import button, note, set_note
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.table_view import Table, with_intervals
from napari_shapemaps.progress import Progress, part
from napari_shapemaps.report import measurable_labels

COLUMNS = ("volume_ml", "mean_hu", "diameter_mm")


class LabelFigures(Section):
    """Measured when asked, since a segmentation may have a hundred labels."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed, session.example_changed)
        self._figures = pd.DataFrame()
        self._of: tuple[object, ...] = ()
        self._shown: tuple[object, ...] = ()
        self.measure = button(
            "Measure the labels",
            "Volume, mean value, and the largest diameter across each one's own centreline.",
            self._measure,
        )
        self.table, self.remark = Table(), note()
        for widget in (self.measure, self.table, self.remark):
            self.add(widget)

    @property
    def _inputs(self) -> tuple:
        study = self.session.study
        return study.scan and study.scan.whole, *study.label_volumes

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        is_known = self._of == self._inputs
        self.measure.setVisible(not is_known and bool(measurable_labels(study)))
        self.measure.setEnabled(not session.jobs.busy)
        self.table.setVisible(is_known)
        set_note(self.remark, "The intervals take the labels as right." * is_known)
        if is_known:
            phase = study.need_scan().phase_order[session.example]
            if (shown := (*self._of, phase)) != self._shown:
                self._shown = shown
                rows = self._figures[
                    self._figures["phase"] == study.need_scan().whole.phases[phase]
                ]
                names = rows["name"].rename("Label")
                self.table.show_table(*with_intervals(names, rows, COLUMNS, "mm"))

    def _measure(self) -> None:
        self.session.document.collect_edits()
        study = self.session.study
        whole, volumes = study.need_scan().whole, measurable_labels(study)

        def measure(progress: Progress) -> pd.DataFrame:
            count = len(volumes)
            return pd.concat(
                vessel.measure_labels(
                    whole, each, part(progress, n / count, (n + 1) / count)
                ).labels
                for n, each in enumerate(volumes)
            )

        self.session.jobs.start("Measuring labels", measure, partial(self._show, self._inputs))

    def _show(self, inputs: tuple, figures: pd.DataFrame) -> None:
        if isalive(self):  # the dock may have been closed meanwhile
            self._figures, self._of = figures, inputs
            self.request_refresh()
