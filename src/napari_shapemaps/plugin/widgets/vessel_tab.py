"""The vessel's figures and charts, and the menu of its corrections."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QMenu

from napari_shapemaps.intervals import each_stated
from napari_shapemaps.plugin.layers import label_layers
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import (
    add_entry,
    button,
    chooser,
    fill_when_opened,
    fixed,
    note,
    set_choices,
    set_note,
)
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.plugin.widgets.sections import Section, open_dock
from napari_shapemaps.plugin.widgets.table_view import Table
from napari_shapemaps.plugin.widgets.vessel_jobs import correct_vessel
from napari_shapemaps.report import charts, title_and_unit
from napari_shapemaps.study import Study, vessel_editing
from napari_shapemaps.vectors import XYZ
from napari_shapemaps.vessel import VesselMeasures
from napari_shapemaps.wording import capitalised

BY_HAND = {
    "Redraw the outer wall…": "Outline",
    "Move or add an ostium…": "Ostium",
    "Place the fabric's edge…": "Fabric edge",
}
"""The tools above the views."""
PROFILE, LUMEN = "Outer diameter along the aorta", "Lumen along the graft"


class VesselTab(Section):
    """A click on a figure, or in the chart, goes to where it was measured."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self._shown: tuple[Any, ...] = ()
        self._places = np.empty((0, 3))
        self.notes, self.table, self.plot = note(), Table(), Plot(session, height=130)
        self.measure = button("Measure the vessel", "Its sac, seals and lumen.", self._measure)
        self.kind = chooser("Click in the chart to go there.", self.request_refresh)
        self.correct = button("Correct", "Change what was found. Undo takes it back.")
        fill_when_opened(self.correct, self._fill_menu)
        self.table.setToolTip("Each figure has half its 95% interval after ±. Click one to see it.")
        self.add(self.notes)
        self.add(self.measure)
        self.add(self.table, stretch=3)
        self.add(self.kind, fixed(self.correct, 84))
        self.add(self.plot, stretch=2)
        self.table.row_picked.connect(self._go_to_row)
        self.plot.clicked.connect(self._go_to_chart)
        self.listen(session.crosshair_changed, self._mark_level)

    def refresh(self) -> None:
        study, vessel = self.session.study, self.session.study.vessel
        failure = f"The vessel was not measured. {study.no_vessel}" * bool(study.no_vessel)
        set_note(self.notes, "\n".join(vessel.notes) if vessel else failure, problem=True)
        self.measure.setVisible(not (vessel or failure) and study.scan is not None)
        for tool in (self.measure, self.correct):
            tool.setEnabled(study.scan is not None and not self.session.jobs.busy)
        titles = [PROFILE, *[LUMEN] * (not vessel.lumen.empty)] if vessel else []
        set_choices(self.kind, [(title, title) for title in titles])
        if (shown := (vessel, self.kind.currentData())) != self._shown:
            self._shown = shown
            self._fill(vessel)
        self._mark_level()

    def _fill(self, vessel: VesselMeasures | None) -> None:
        if vessel is None:
            self.table.show_table(pd.DataFrame())
            self.plot.hint("")
            return
        figures = _figures(vessel)
        self._places = figures[XYZ].to_numpy(float)
        values = pd.DataFrame({"Figure": range(len(figures)), "Value": figures["value"], "": ""})
        self.table.show_table(values, figures[["title", "text", "unit"]])
        title = self.kind.currentData()
        draw = charts.draw_lumen if title == LUMEN else charts.draw_vessel_profile
        self.plot.chart(partial(draw, vessel=vessel), title)

    def _mark_level(self) -> None:
        vessel, crosshair, x = self.session.study.vessel, self.session.crosshair, None
        if vessel is not None and crosshair is not None and self.kind.currentData() == PROFILE:
            x = vessel.walls[0].along_of(crosshair).item() - vessel.neck["along_mm"][0]
        self.plot.mark(x)

    def _go_to_row(self, row: int) -> None:
        self._go_to(self._places[row])

    def _go_to_chart(self, x: float, y: float) -> None:
        vessel = self.session.study.need_vessel()
        if self.kind.currentData() == LUMEN:
            rows = vessel.lumen
            at = self.plot.nearest(rows[["along_mm", "share_percent"]].to_numpy(float), x, y)
        else:
            rows, at = (
                vessel.profile,
                vessel.walls[0].axis.station_at(x + vessel.neck["along_mm"][0]),
            )
        self._go_to(rows[XYZ].to_numpy(float)[at])

    def _go_to(self, point: np.ndarray) -> None:
        """In a limb below the aorta's end, the views along the graft show it."""
        wall = self.session.study.need_vessel().walls[0]
        self._views("Aorta" if wall.along_of(point) < wall.axis.along[-1] else "Graft")
        self.session.move_crosshair(point)

    def _views(self, mode: str) -> Any:
        (views,) = open_dock(self.session.viewer, "Views").parts
        if views.mode != mode:
            views.modes[mode].click()
        return views

    def _measure(self) -> None:
        self.session.run("Measuring the vessel", Study.measured)

    def _fill_menu(self, menu: QMenu) -> None:
        session, study = self.session, self.session.study
        fix, has_vessel = partial(partial, correct_vessel, session, None), study.vessel is not None
        for text, tool in BY_HAND.items():
            add_entry(menu, text, partial(self._take_up, tool), enabled=has_vessel)
        menu.addSeparator()
        add_entry(menu, "Copy the outline to labels, to paint it", self._copy, enabled=has_vessel)
        for index, labels in enumerate(study.label_volumes):
            title = label_layers.label_title(labels, index)
            add_entry(menu, f"Take the outline from “{title}”", partial(self._use_labels, index))
        if study.vessel_outline is not None:
            add_entry(
                menu, "Go back to the proposed outline", fix(vessel_editing.use_own_outline, None)
            )
        menu.addSeparator()
        for line in study.vessel_edits.descriptions:
            add_entry(menu, line)
        is_edited = bool(study.vessel_edits.descriptions or study.vessel_outline)
        add_entry(
            menu, "Discard the corrections", fix(vessel_editing.reset_vessel), enabled=is_edited
        )

    def _take_up(self, tool: str) -> None:
        self._views("Aorta").repair.choose(tool)

    def _use_labels(self, index: int) -> None:
        self.session.document.collect_edits()
        correct_vessel(self.session, None, vessel_editing.use_own_outline, index)

    def _copy(self) -> None:
        def copied(study: Study, _: object) -> Study:
            whole = study.need_scan().whole
            return study.with_label_volume(study.need_vessel().label_volume(whole))

        said = "Paint the labels under Tools ▸ Annotate. Then use them with Vessel ▸ Correct."
        self.session.run("Making labels", copied, partial(self.session.say, said))


def _figures(vessel: VesselMeasures) -> pd.DataFrame:
    """A row for each that is known: its title, its value, its text and unit, and its place."""
    sac, artery = "Sac" if vessel.has_aneurysm else "Vessel", vessel.neck["artery"][0]
    lumens = vessel.narrowest_lumens
    ostia = vessel.ostia.assign(
        above_mm=vessel.neck["along_mm"][0] - vessel.ostia["along_mm"],
        above_error_mm=vessel.ostia["position_error_mm"],
    )
    parts = [
        ([f"{sac} diameter"], vessel.sac, "diameter_mm"),
        ([f"{sac} volume"], vessel.sac, "volume_ml"),
        ([f"Seal: {end}" for end in vessel.seals["end"]], vessel.seals, "length_mm"),
        ([f"{capitalised(artery)} to fabric"], vessel.neck, "artery_to_fabric_mm"),
        (["Outer neck diameter"], vessel.neck, "diameter_mm"),
        (["Neck angle"], vessel.neck, "angle_deg"),
        ([f"Least lumen: {name}" for name in lumens["branch"]], lumens, "share_percent"),
        (
            [f"{capitalised(name)}: centre above fabric" for name in ostia["name"]],
            ostia,
            "above_mm",
        ),
    ]
    tables = [
        rows[XYZ].assign(
            title=titles,
            value=rows[column].astype(float),
            text=each_stated(rows, column),
            unit=title_and_unit(column)[1],
        )
        for titles, rows, column in parts
        if len(rows)
    ]
    return pd.concat(tables).dropna(subset="value").reset_index(drop=True)
