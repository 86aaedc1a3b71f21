"""What changed since the baseline: in words, in a table, and in a chart across the visits."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from napari_shapemaps.intervals import each_stated, exceeds_error, known_columns
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.visits.shown_visit import ShownVisit
from napari_shapemaps.plugin.widgets import (
    DeviceRows,
    Plot,
    Section,
    chooser,
    note,
    set_choices,
    set_note,
)
from napari_shapemaps.report import charts, heading, sac_summary, title_and_unit
from napari_shapemaps.study import ENDPOINTS, Study, VisitPair, visits_table
from napari_shapemaps.vectors import XYZ
from napari_shapemaps.visits import Change
from napari_shapemaps.wording import capitalised

TABLES = {
    "Rings: migration and widening": ("rings", "migration_mm", "diameter_change_mm"),
    "Rings: displacement and tilt": ("rings", "displacement_mm", "tilt_deg"),
    "Rings: ovality": ("rings", "ovality_change_percent"),
    "Rings: motion": ("rings", "pulsatility_change_mm", "amplitude_change_mm"),
    "Crowns: displacement and opening": ("crowns", "displacement_mm", "opening_deg"),
    "Crowns: motion": ("crowns", "amplitude_change_mm"),
    "Coupling of neighbours": ("coupling", "relative_motion_mm", "relative_motion_change_mm"),
    "Branches: migration and widening": ("branches", "migration_mm", "diameter_change_mm"),
    "Branches: shape": ("branches", "length_change_mm", "curvature_change_per_mm"),
    "Overlap of components": ("overlaps", "overlap_mm", "overlap_change_mm"),
    "Profile": ("profile", "migration_mm", "diameter_change_mm"),
}
ENDPOINT_TABLE = "Endpoints, landmarks and callipers"
FRACTURES = "Possible fractures"
GROWTH = "Where the outer wall moved"
CHARTED = (
    *("migration_mm", "diameter_change_mm", "displacement_mm", "tilt_deg"),
    *("ovality_change_percent", "pulsatility_change_mm", "amplitude_change_mm"),
)


class ChangeTab(Section):
    def __init__(self, session: Session) -> None:
        self.shown = ShownVisit.of(session)
        super().__init__(session, self.shown.changed)
        self._listed: tuple[object, ...] = ()
        self._summed_up: tuple[object, ...] = ()
        self.summary, self.notes = note(), note()
        self.table_kind = chooser(
            "After ± comes half the 95% interval. * marks a change that exceeds it.",
            self.request_refresh,
        )
        self.table = DeviceRows(session)
        self.add(self.summary)
        self.add(self.notes)
        self.add(self.table_kind)
        self.add(self.table, stretch=1)
        self.listen(session.selection_changed, self.table.follow_selection)
        self.table.rows_picked.connect(self._go_to_place)

    def refresh(self) -> None:
        change = self.shown.change
        if (key := (change, self._vessels)) != self._summed_up:
            self._summed_up = key
            said = (
                [sac_summary(self.session.study, self.shown.index + 2), change.summary]
                if change
                else []
            )
            set_note(self.summary, " ".join(filter(None, said)))
        set_note(self.notes, "\n".join(change.notes) if change else "", problem=True)
        self._fill_table(change)
        self.table.follow_selection()

    @property
    def _vessels(self) -> list[object]:
        return [each.vessel for each in self.session.study.studies_of_visits]

    def _fill_table(self, change: Change | None) -> None:
        marks = self.session.study.callipers, self.session.study.landmarks, self._vessels
        if (change, marks, self.table_kind.currentData()) == self._listed:
            return
        filled = [
            (name, name)
            for name, (source, *columns) in TABLES.items()
            if change and known_columns(getattr(change, source), columns)
        ]
        if filled:
            filled.insert(0 if _has_sac(self.session.study) else len(filled), (ENDPOINT_TABLE,) * 2)
        if change and len(change.gaps):
            filled.insert(0, (FRACTURES,) * 2)
        set_choices(self.table_kind, filled)
        self._listed = change, marks, self.table_kind.currentData()
        if not filled:
            self.table.show_other(pd.DataFrame())
            return
        if self.table_kind.currentData() == ENDPOINT_TABLE:
            self.table.show_other(_endpoints(self.session.study, self.shown.index + 2))
            return
        if change and self.table_kind.currentData() == FRACTURES:
            self.table.show_other(_fractures(change.gaps))
            return
        source, *columns = TABLES[self.table_kind.currentData()]
        columns = known_columns(getattr(change, source), columns)
        values, texts, colours = self.table.tabulate(source, getattr(change, source), columns)
        rows, units = self.table.rows, self.session.study.length_units
        for column in columns:
            title = heading(column, units)
            texts[title] = texts[title].mask(exceeds_error(rows, column), "* " + texts[title])
        if "migration_mm" in columns and rows["threshold_mm"].any():
            values["Threshold"] = rows["threshold_mm"]
            texts["Threshold"] = [f"≥ {mm:g} mm" if mm else "" for mm in rows["threshold_mm"]]
        self.table.show_table(values, texts, colours)

    def _go_to_place(self, places: list[int]) -> None:
        kind = self.table_kind.currentData()
        source = "gaps" if kind == FRACTURES else TABLES.get(kind, ("",))[0]
        if places and self.shown.change and source in ("gaps", "crowns"):
            rows = getattr(self.shown.change, source)
            self.session.move_crosshair(rows[XYZ].to_numpy(float)[places[-1]])


class ChangeCharts(Section):
    def __init__(self, session: Session) -> None:
        self.shown = ShownVisit.of(session)
        super().__init__(session, self.shown.changed, session.selection_changed)
        self._charted: tuple[object, ...] = ()
        self._growth = pd.DataFrame()
        self.chart_kind = chooser("Click in the chart to go there.", self.request_refresh)
        self.plot = Plot(session, height=150)
        self.add(self.chart_kind)
        self.add(self.plot, stretch=1)
        self.plot.ring_clicked.connect(self._select_ring)
        self.plot.clicked.connect(self._go_to_wall)

    def refresh(self) -> None:
        self._draw_chart(self.shown.change)
        self.plot.mark(None, self.session.selection.rings)

    def _draw_chart(self, change: Change | None) -> None:
        study = self.session.study
        if (study.visits, study.vessel, change, self.chart_kind.currentData()) == self._charted:
            return
        drawings = _charts_of(study, change) if change else {}
        later = self.shown.visit.study if self.shown.visit else study
        self._growth = VisitPair(study, later, change).growth
        if len(self._growth):
            growth = {GROWTH: partial(charts.draw_growth, table=self._growth)}
            drawings = growth | drawings if _has_sac(study) else drawings | growth
        set_choices(self.chart_kind, [(title, title) for title in drawings])
        self._charted = study.visits, study.vessel, change, (title := self.chart_kind.currentData())
        if drawings:
            self.plot.chart(drawings[title], title)
        else:
            self.plot.hint("")

    def _select_ring(self, ring: int) -> None:
        if ring in self.session.study.ring_names:  # without rings, a line is a branch
            self.session.select_ring(ring)

    def _go_to_wall(self, clock: float, along: float) -> None:
        if self.chart_kind.currentData() == GROWTH:
            at = self.plot.nearest(self._growth[["clock_deg", "along_mm"]].to_numpy(), clock, along)
            self.session.move_crosshair(self._growth[XYZ].to_numpy()[at])


def _has_sac(study: Study) -> bool:
    return study.vessel is not None and study.vessel.has_aneurysm


def _fractures(gaps: pd.DataFrame) -> pd.DataFrame:
    widths = each_stated(gaps, "width_mm", "–")
    return pd.DataFrame({"Where": gaps["name"], "Width (mm)": widths, "Status": gaps["status"]})


def _endpoints(study: Study, number: int) -> pd.DataFrame:
    rows = visits_table(study, "endpoints")
    rows = rows[rows["visit"] == number]
    marks = rows["exceeds_error"].map({True: "* ", False: ""})
    columns = {
        "Endpoint": [*map(_endpoint_title, rows["endpoint"], rows["part"], rows["unit"])],
        "Change": [*(marks + each_stated(rows, "change", "–"))],
        "Value": each_stated(rows, "value", ""),
        "Note": [*rows["note"]],
    }
    return pd.DataFrame({title: cells for title, cells in columns.items() if any(cells)})


def _endpoint_title(name: str, part: str, unit: str) -> str:
    """The part comes first, since a narrow dock cuts the rest off."""
    title = ENDPOINTS[name].title.lower() * ENDPOINTS[name].is_pooled
    words = ": ".join(filter(None, (part, title)))
    return f"{capitalised(words)} ({unit})"


def _charts_of(study: Study, change: Change) -> dict[str, Callable[..., None]]:
    """Each measure at this visit and across the visits. The more telling of the two comes first."""
    has_rings = not change.rings.empty
    course = visits_table(study, "rings" if has_rings else "branches")
    draw: Callable[..., None]
    way, draw, rows = "along the device", charts.draw_profile, change.profile
    if has_rings:
        way, draw, rows = "ring by ring", charts.draw_ring_measure, change.rings
    drawings: dict[str, Callable[..., None]] = {}
    for column in known_columns(rows, CHARTED):
        title = title_and_unit(column)[0]
        both = [(f"{title}, {way}", partial(draw, study=study, column=column, table=rows))]
        if column in course:
            across = partial(charts.draw_course, table=course, column=column)
            both.insert(len(study.visits) == 1, (f"{title}, across the visits", across))
        drawings.update(both)
    return drawings
