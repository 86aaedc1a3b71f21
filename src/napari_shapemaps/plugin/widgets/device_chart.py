"""The device's measures along it, ring by ring and over the cycle."""

from functools import partial
from typing import Any

import numpy as np

from napari_shapemaps.intervals import known_columns
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import chooser, set_choices
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.report import charts, title_and_unit
from napari_shapemaps.study import Study
from napari_shapemaps.wording import capitalised

PROFILED = ("diameter_mm", "pulsatility_mm", "amplitude_mm", "area_mm2", "curvature_per_mm")
BY_RING = (*PROFILED[:3], "largest_pulsatility_mm", "ovality_percent", "tilt_deg")
CURVES = ("diameter", "displacement", "tilt")


class DeviceChart(Section):
    """A chart in which a click goes to that ring, place or phase."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._shown: tuple[Any, ...] = ()
        self._choice = None
        self.kind = chooser("Click in the chart to go there.", self.request_refresh)
        self.plot = Plot(session, height=150)
        self.add(self.kind)
        self.add(self.plot, stretch=2)
        self.plot.ring_clicked.connect(session.select_ring)
        self.plot.clicked.connect(self._go_to)
        self.listen(session.selection_changed, self._show_selection)
        self.listen(session.example_changed, self._show_selection)

    def refresh(self) -> None:
        study = self.session.study
        if (shown := (study.device_measures, self.kind.currentData())) != self._shown:
            self._choice = self.kind.currentData() or self._choice
            set_choices(self.kind, _charts_of(study), self._choice)
            self._shown = (shown[0], kind := self.kind.currentData())
            if kind is None:
                self.plot.hint("")
            else:
                self.plot.chart(partial(_draw, study, *kind), self.kind.currentText())
        self._show_selection()

    @property
    def _style(self) -> str:
        return (self.kind.currentData() or ("",))[0]

    def _show_selection(self) -> None:
        session, place = self.session, self.session.selection.place
        x: float | None = session.example if self._style == "curves" else None
        if self._style == "profile" and place is not None:
            x = charts.branch_starts(session.study.need_device())[place.branch] + place.position_mm
        self.plot.mark(x, session.selection.rings)

    def _go_to(self, x: float, y: float) -> None:
        session = self.session
        if self._style == "curves":
            session.go_to(int(np.clip(round(x), 0, session.navigator.example_count - 1)))
        elif self._style == "profile":
            rows = session.study.need_device_measures().profile
            starts = rows["branch"].map(charts.branch_starts(session.study.need_device()))
            points = np.column_stack(
                [starts + rows["position_mm"], rows[self.kind.currentData()[1]]]
            )
            nearest = rows.iloc[self.plot.nearest(points, x, y)]
            session.select_place(nearest["branch"], nearest["position_mm"])


def _charts_of(study: Study) -> list[tuple[str, tuple[str, str]]]:
    if (measures := study.device_measures) is None:
        return []
    choices = [
        (f"{title_and_unit(column)[0]} {words}", (style, column))
        for style, words, table, columns in (
            ("profile", "along the device", measures.profile, PROFILED),
            ("rings", "of each ring", measures.rings, BY_RING),
        )
        for column in known_columns(table, columns)
    ]
    curves = CURVES if len(measures.points) > 1 and len(measures.rings) else ()
    return choices + [(f"{capitalised(name)} over the cycle", ("curves", name)) for name in curves]


def _draw(study: Study, style: str, measure: Any, axes: Any) -> None:
    if style == "curves":
        charts.draw_ring_curves(axes, study, measure)
    else:
        (charts.draw_profile if style == "profile" else charts.draw_ring_measure)(
            axes, study, measure
        )
