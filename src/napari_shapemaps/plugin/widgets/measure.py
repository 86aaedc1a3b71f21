"""Tables and curves of motion, linked to the phase slider and the selection."""

from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from qtpy.compat import isalive
from qtpy.QtWidgets import QLabel

from napari_shapemaps.colours import segment_colour
from napari_shapemaps.measures import Motion, distance_curve
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import chooser, note, set_choices, set_note
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.table_view import Table
from napari_shapemaps.report import charts, heading
from napari_shapemaps.study import Study

DISTANCE = "Distance between two picked landmarks"
TABLES = {"Segments": "segments", "Neighbours": "neighbours", "Landmarks": "landmarks"}
NAMES = ("landmark", "segment", "neighbour")
COLUMNS = 4
"""That many fit on a small screen."""


class Measure(Section):
    """The motion of segments and landmarks, which is measured when this is first shown."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.view_changed)
        self.motion: Motion | None = None
        self._has_curve = False
        self._asked: tuple[Study, int | None] | None = None
        self.reference = chooser(
            "Take out the motion of a static segment, such as the spine.", self._choose_reference
        )
        self.curve = chooser("Click on the chart to go to that phase.", self._show_curve)
        self.kind = chooser("Click a row to select its landmarks.", self._show_table)
        self.remark, self.plot, self.table = note(), Plot(session, height=150), Table()
        self.add(QLabel("Relative to"), self.reference)
        self.add(self.remark)
        self.add(self.curve)
        self.add(self.plot, stretch=1)
        self.add(self.kind)
        self.add(self.table, stretch=1)
        self.plot.clicked.connect(self._go_to)
        self.table.row_picked.connect(self._select_row)
        self.listen(session.example_changed, self._mark_example)
        self.listen(session.selection_changed, self._follow_selection)

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        names = study.segment_names if study.segmentation else {}
        set_choices(
            self.reference,
            [("Nothing", None), *((name, n) for n, name in names.items())],
            session.relative_to,
        )
        self.reference.setEnabled(bool(names))
        set_note(self.remark, _remark(study))
        asked = (study, session.relative_to)
        if asked != self._asked:
            self._asked, self.motion = asked, None
            if names:
                session.jobs.start(
                    "Measuring", lambda _: study.motion(asked[1]), partial(self._measured, asked)
                )
        self._show_motion()

    def _measured(self, asked: tuple[Study, int | None], motion: Motion) -> None:
        if asked == self._asked and isalive(self):  # the dock may have been closed meanwhile
            self.motion = motion
            self.request_refresh()

    def _show_motion(self) -> None:
        landmarks = self.session.study.landmarks
        ordered = landmarks is not None and landmarks.ordering != "specimens"
        titles = [*(self.motion.curves if self.motion else ()), DISTANCE]
        if self.motion or not self.session.study.segmentation:
            set_choices(self.curve, [(title, title) for title in titles])
        for widget in (self.curve, self.plot):
            widget.setVisible(ordered)
        self._show_curve()
        self._show_table()

    def _show_curve(self) -> None:
        session, title = self.session, self.curve.currentData()
        study, curves = session.study, None
        if title == DISTANCE and len(session.selection.landmarks) == 2:
            curves = distance_curve(study.need_landmarks(), *session.selection.landmarks).to_frame()
            title = (
                f"{curves.columns[0]}: varies by {curves.max().iloc[0] - curves.min().iloc[0]:.3g}"
            )
        elif self.motion is not None and title in self.motion.curves:
            curves = self.motion.curves[title]
            shown = [session.view.hidden.isdisjoint(np.atleast_1d(key)) for key in curves]
            curves, title = curves.loc[:, shown], ""
        if curves is None:
            self.plot.hint("Select two landmarks." * (title == DISTANCE))
        else:
            self.plot.chart(lambda axes: charts.draw_curves(axes, study, curves, title), "Motion")
        self._has_curve = curves is not None
        self._mark_example()

    def _show_table(self) -> None:
        if self.motion is None:
            self.table.show_table(pd.DataFrame())
            return
        set_choices(self.kind, _tables_of(self.motion))
        source, columns = self.kind.currentData()
        table = getattr(self.motion, source)[list(columns)]
        names = {0: "Outlier", **self.session.study.segment_names}
        named = {key: table[key].map(names) for key in ("segment", "neighbour") if key in table}
        colours = [segment_colour(number) for number in table["segment"]]
        shown = table.assign(**named).rename(columns=partial(heading, units=self.motion.units))
        self.table.show_table(shown, colours=colours)

    def _choose_reference(self) -> None:
        self.session.show(relative_to=self.reference.currentData())

    def _mark_example(self) -> None:
        self.plot.mark(self.session.example if self._has_curve else None)

    def _follow_selection(self) -> None:
        if self.curve.currentData() == DISTANCE:
            self._show_curve()
        elif len(self.session.selection.landmarks) == 2:
            self.curve.setCurrentText(DISTANCE)

    def _go_to(self, x: float) -> None:
        if self._has_curve:
            last = self.session.study.need_landmarks().n_examples - 1
            self.session.go_to(int(np.clip(round(x), 0, last)))

    def _select_row(self, row: int) -> None:
        if self.kind.currentData()[0] == "landmarks":
            self.session.select([row])
            self.session.go_to(self.session.example, row)
        else:
            table = getattr(self.motion, self.kind.currentData()[0])
            segments = table.filter(["segment", "neighbour"]).iloc[row]
            self.session.select(np.flatnonzero(np.isin(self.session.study.labels, segments)))


def _tables_of(motion: Motion) -> list[tuple[str, tuple[str, tuple[str, ...]]]]:
    """(text, (table, columns)): each table a few related measures at a time, counts last."""
    choices = []
    for title, source in TABLES.items():
        table = getattr(motion, source)
        names = [column for column in table if column in NAMES]
        doubts = ["doubt"] if "doubt" in table and (table["doubt"] != "").any() else []
        measures = table.columns.drop([*names, "doubt"], errors="ignore")
        others = sorted(measures, key=lambda name: table[name].dtype.kind != "f")
        room = COLUMNS - len(names)
        pages: list[list[str]] = []
        for _, related in groupby(others, key=_subject):
            group = list(related)
            page = next((each for each in pages if len(each) + len(group) <= room), None)
            if page is None:
                pages.append(page := [])
            page += group
        for page in pages:
            words = ", ".join(dict.fromkeys(map(_subject, page)))
            choices.append((f"{title}: {words}", (source, (*names, *page, *doubts))))
    return choices


def _subject(column: str) -> str:
    first, *others = column.split("_")
    return f"{first} by axis" if {"x", "y", "z"} & set(others) else first


def _remark(study: Study) -> str:
    if study.segmentation is None:
        return "Find segments first, to measure them."
    landmarks = study.need_landmarks()
    if landmarks.ordering == "specimens":
        return "Specimens have no order, so these are measures of spread after alignment."
    floor = landmarks.noise_floor
    return "" if floor is None else f"Noise floor: {floor:.2g} {landmarks.units}."
