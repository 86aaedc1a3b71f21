"""The device's measures as tables, and the tools that correct it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QInputDialog, QMenu

from napari_shapemaps.colours import ring_colour
from napari_shapemaps.plugin.session import TITLE, Session
from napari_shapemaps.plugin.widgets.base import Section
from napari_shapemaps.plugin.widgets.canvas_cover import CanvasCover
from napari_shapemaps.plugin.widgets.small_parts import button, chooser, note, set_choices, set_note
from napari_shapemaps.plugin.widgets.table_view import Table, with_intervals
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, describe_corrections, device_editing

# Three measures at a time fit beside the names, with their intervals, on a small screen.
TABLES = {
    "Rings: size and motion": ("rings", "diameter_mm", "pulsatility_mm", "amplitude_mm"),
    "Rings: diameters": ("rings", "diameter_mm", "smallest_diameter_mm", "largest_diameter_mm"),
    "Rings: shape": ("rings", "ovality_percent", "height_mm", "tilt_deg"),
    "Rings: change in a beat": (
        "rings",
        "pulsatility_mm",
        "pulsatility_percent",
        "tilt_change_deg",
    ),
    "Rings: amplitude by axis": ("rings", "amplitude_lr_mm", "amplitude_ap_mm", "amplitude_si_mm"),
    "Neighbours: distance": ("neighbours", "distance_mm", "distance_change_mm"),
    "Neighbours: angle": ("neighbours", "angle_deg", "angle_change_deg"),
    "Profile": ("profile", "diameter_mm", "pulsatility_mm", "area_mm2"),
    "Branches": ("branches", "length_mm", "length_change_mm", "tortuosity_ratio"),
}
OTHER_METAL = "Other metal"
PROFILE_STEP = 5
"""Millimetres between the rows of the profile that are listed."""


class DeviceTable(Section):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self._rows, self._choice = pd.DataFrame(), None
        self._shown: tuple[Any, ...] = ()
        self.kind = chooser("Each figure has half its 95% interval after ±.", self._choose)
        self.correct = button("Correct", "Change what was found. Undo takes it back.")
        self.correct.setFixedWidth(84)
        self.correct.setMenu(QMenu(self.correct))
        self.correct.menu().aboutToShow.connect(self._list_corrections)
        self.table, self.remark = Table(several=True), note()
        self.add(self.kind, self.correct)
        self.add(self.remark)
        self.add(self.table, stretch=3)
        self.table.rows_picked.connect(self._select_rows)
        self.listen(session.selection_changed, self._show_selection)

    def refresh(self) -> None:
        study = self.session.study
        self.setEnabled(study.device is not None)
        self.correct.setEnabled(not self.session.jobs.busy)  # a run may number the rings anew
        set_choices(self.kind, _tables_of(study), self._choice)
        waits = study.device is not None and study.device_measures is None
        set_note(self.remark, "The device is still to be measured." * waits)
        if (shown := (study.device, study.device_measures, self.kind.currentData())) != self._shown:
            self._shown = shown
            self._fill()
        self._show_selection()

    def _choose(self) -> None:
        self._choice = self.kind.currentData()  # for after a correction, when tables come back
        self.request_refresh()

    def _fill(self) -> None:
        study, kind = self.session.study, self.kind.currentData()
        if kind is None:
            self._rows = pd.DataFrame()
            self.table.show_table(self._rows)
            return
        if kind == OTHER_METAL:
            pieces = [metal.description for metal in study.need_device().other_metal]
            self._rows = pd.DataFrame({"Set aside, as no part of the device": pieces})
            self.table.show_table(self._rows)
            return
        source, *columns = TABLES[kind]
        rows, colours = getattr(study.need_device_measures(), source), None
        if source == "rings":
            names, colours = rows["name"].rename("Ring"), list(map(ring_colour, rows["ring"]))
        elif source == "neighbours":
            names = (rows["first"] + " – " + rows["second"]).rename("Rings")
        elif source == "profile":
            rows = rows.groupby(["branch", rows["position_mm"] // PROFILE_STEP], sort=False).head(1)
            names = rows["branch"] + rows["position_mm"].map(", {:.0f}".format)
            names = names.rename(f"Position ({study.length_units})")
        else:
            names = rows["branch"].rename("Branch")
        self._rows = rows = rows.reset_index(drop=True)
        known = [column for column in columns if rows[column].notna().any()]
        self.table.show_table(*with_intervals(names, rows, known, study.length_units, colours))

    @property
    def _source(self) -> str:
        return TABLES.get(self.kind.currentData(), ("",))[0]

    def _select_rows(self, places: list[int]) -> None:
        session, rows = self.session, self._rows.iloc[places]
        if self._source == "rings":
            session.select_rings(rows["ring"].tolist())
        elif self._source == "neighbours":
            numbers = {name: number for number, name in session.study.ring_names.items()}
            session.select_rings([numbers[name] for name in (*rows["first"], *rows["second"])])
        elif self._source and places:
            session.select_place(rows["branch"].iloc[-1], rows.iloc[-1].get("position_mm", 0.0))
        elif places:
            wires = session.study.need_device().other_metal[places[-1]].wires
            session.move_crosshair(wires[0][len(wires[0]) // 2])
            if (cover := CanvasCover.of(session)) is not None:
                cover.point_out(wires)

    def _show_selection(self) -> None:
        rows, selection, place = self._rows, self.session.selection, self.session.selection.place
        if self._source == "rings":
            self.table.show_picked(np.flatnonzero(np.isin(rows["ring"], selection.rings)))
        elif self._source == "neighbours":
            names = [self.session.study.ring_names[ring] for ring in selection.rings]
            self.table.show_picked(
                np.flatnonzero(rows[["first", "second"]].isin(names).all(axis=1))
            )
        elif self._source:
            own = rows[rows["branch"] == (place and place.branch)]
            if place and "position_mm" in own and len(own):
                own = own.loc[[(own["position_mm"] - place.position_mm).abs().idxmin()]]
            self.table.show_picked(own.index)

    def _list_corrections(self) -> None:
        menu, selection, study = self.correct.menu(), self.session.selection, self.session.study
        ring, rings = selection.ring, selection.rings
        metal = self.table.picked if self.kind.currentData() == OTHER_METAL else []
        fix = partial(partial, self._correct)
        menu.clear()
        for text, is_possible, action in (
            ("Rename the ring…", ring, self._rename),
            ("Split the ring in two", ring, fix(device_editing.split_ring, ring)),
            ("Merge the selected rings", len(rings) > 1, fix(device_editing.merge_rings, rings)),
            ("Leave out a piece of metal…", True, self._leave_out),
            (
                "Take in the chosen other metal",
                len(metal) == 1,
                fix(device_editing.take_in, *metal),
            ),
            ("Count from the other end", True, fix(device_editing.flip_direction)),
        ):
            menu.addAction(text, action).setEnabled(bool(is_possible))
        menu.addSeparator()
        for line in describe_corrections(study)[: len(study.need_device().corrections)]:
            menu.addAction(line.replace("&", "&&")).setEnabled(False)

    def _rename(self) -> None:
        ring = self.session.selection.rings[0]
        old = self.session.study.ring_names[ring]
        name, accepted = QInputDialog.getText(self, TITLE, "The ring's name", text=old)
        if accepted:
            self.session.edit(device_editing.rename_ring, ring, name)

    def _leave_out(self) -> None:
        if (cover := CanvasCover.of(self.session)) is not None:
            then = partial(self._correct, device_editing.leave_out)
            cover.ask_for_wire("Click on the metal to leave out, in the main view.", then)

    def _correct(self, change: Callable[..., Study], *arguments: Any) -> None:
        """The correction and the results that it makes stale arrive together, as one undo step."""
        session = self.session

        def corrected(study: Study, progress: Progress) -> Study:
            catch_up = Study.measured if study.segmentation is None else Study.analysed
            return catch_up(change(study, *arguments), progress)

        def done() -> None:
            session.say("Corrected and measured again. Undo takes it back.")

        session.run("Correcting", corrected, done, is_edit=True)


def _tables_of(study: Study) -> list[tuple[str, str]]:
    """(text, kind) of the tables that have something to show."""
    measures, device = study.device_measures, study.device
    moves = measures is not None and len(measures.points) > 1
    choices = [
        (kind, kind)
        for kind, (source, *columns) in TABLES.items()
        if measures is not None
        and len(table := getattr(measures, source))
        and table[columns[0]].notna().any()
        and (moves or "motion" not in kind)
    ]
    if measures is not None and device is not None and device.other_metal:
        choices.append((f"{OTHER_METAL} ({len(device.other_metal)})", OTHER_METAL))
    return choices
