"""How tightly rings or segments are joined: a tree to cut, and a table of their borders."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider

from napari_shapemaps.plugin.layers import TREE_CUT, coupling_of
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import button, chooser, set_choices, set_silently
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.table_view import Table, with_intervals
from napari_shapemaps.report import charts
from napari_shapemaps.segments import Coupling
from napari_shapemaps.study import editing
from napari_shapemaps.wording import counted, with_unit

TREE, NEIGHBOURS, PAIRS = "Tree (click to cut)", "Table of neighbours", "Table of all pairs"
CHARTS = {
    TREE: charts.draw_coupling_tree,
    "Matrix": charts.draw_coupling,
    "Shape map with names": charts.draw_shape_map,
}
ROOM_FOR_BOTH = 600
"""Pixels. With fewer, the names in a chart would overlap if the table were shown too."""
BORDERS = (
    "Little relative motion is tight coupling.\nbreak: the parts slip or hinge.\n"
    "bend: a cut through something that bends smoothly.\nrigid: no motion above the noise."
)


class CouplingView(Section):
    """The coupling of rings or segments, with a slider that cuts its tree."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.view_changed)
        self._coupling: Coupling | None = None
        self._shown: tuple[Any, ...] = ()
        self._pairs = pd.DataFrame()
        self.parts = chooser("The parts whose coupling is measured.", self.request_refresh)
        self.kind = chooser("", self.request_refresh)
        set_choices(self.kind, [(name, name) for name in (*CHARTS, NEIGHBOURS, PAIRS)])
        self.parts.setFixedWidth(110)
        self.plot, self.table = Plot(session, height=170), Table()
        self.table.setToolTip(BORDERS)
        self.count, self.count_label = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.count.setToolTip("Cuts the tree, and colours the groups in the viewer.")
        self.count_label.setMinimumWidth(110)
        self.adopt = button("Use as segments", "Keep these groups, as a correction.", self._adopt)
        self.add(self.parts, self.kind)
        self.add(self.plot, stretch=3)
        self.add(self.table, stretch=2)
        self.add(self.count_label, self.count, self.adopt)
        self.count.valueChanged.connect(self._cut)
        self.plot.clicked.connect(self._cut_at)
        self.plot.ring_clicked.connect(session.select_ring)
        self.table.row_picked.connect(self._select_pair)
        self.listen(session.selection_changed, self._mark)

    def refresh(self) -> None:
        study, view = self.session.study, self.session.view
        kinds = [("Rings", "ring"), ("Segments", "segment")]
        set_choices(self.parts, [kind for kind in kinds if coupling_of(study, kind[1]) is not None])
        by, kind = self.parts.currentData(), self.kind.currentData()
        self._coupling = coupling = coupling_of(study, by)
        self.setEnabled(coupling is not None)
        self._share_room()
        if (shown := (coupling, kind, study.device, study.corrections)) != self._shown:
            self._shown = shown
            if coupling is None:
                self.plot.hint("Coupling needs a shape map of two parts or more.")
            elif kind in CHARTS:
                self.plot.chart(
                    partial(CHARTS[kind], study=study, by=by), f"Coupling {kind.split()[0]}"
                )
            self._fill_table()
        most = 1 if coupling is None else len(coupling.parts)
        is_cut = (
            self.session.colours.name == TREE_CUT and view.cut is not None and view.cut[0] == by
        )
        count = min(view.cut[1], most) if is_cut and view.cut else most
        set_silently(self.count, count, limits=(1, most))
        self.count_label.setText(f"Cut: {counted(count, 'group')}")
        self.adopt.setEnabled(is_cut and study.segmentation is not None)
        self._mark()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._share_room()

    def _share_room(self) -> None:
        has_chart = self.kind.currentData() in CHARTS
        self.plot.setVisible(has_chart)
        self.table.setVisible(not has_chart or self.height() > ROOM_FOR_BOTH)

    def _fill_table(self) -> None:
        study, coupling = self.session.study, self._coupling
        if coupling is None:
            self.table.show_table(pd.DataFrame())
            return
        pairs = coupling.table()
        pairs = pairs if self.kind.currentData() == PAIRS else pairs[pairs["border"] != ""]
        self._pairs = pairs = pairs.reset_index(drop=True)
        names = study.ring_names if self.parts.currentData() == "ring" else study.segment_names
        joined = [
            f"{names[a]} – {names[b]}" for a, b in zip(pairs["first"], pairs["second"], strict=True)
        ]
        title = pd.Series(joined, name=self.parts.currentText(), dtype=object)
        values, texts = with_intervals(title, pairs, ["relative_motion"], "")
        named = {"Relative motion": with_unit("Relative motion", coupling.units)}
        shown = (
            table.rename(columns=named).assign(Border=pairs["border"]) for table in (values, texts)
        )
        self.table.show_table(*shown)

    def _mark(self) -> None:
        level = None
        if (
            self._coupling is not None
            and self.kind.currentData() == TREE
            and self.adopt.isEnabled()
        ):
            heights = np.r_[0, self._coupling.tree[:, 2], 1.05 * self._coupling.tree[-1, 2]]
            level = heights[len(heights) - 1 - self.count.value() :][:2].mean()
        self.plot.mark(level, self.session.selection.rings)

    def _cut(self, count: int) -> None:
        self.session.show(colouring=TREE_CUT, cut=(self.parts.currentData(), count))

    def _cut_at(self, level: float) -> None:
        if self._coupling is not None and self.kind.currentData() == TREE:
            self._cut(int(self._coupling.cut(level=max(level, 0)).max()))

    def _adopt(self) -> None:
        if self._coupling is not None:
            count = self.count.value()
            description = f"Cut the coupling tree into {counted(count, 'group')}"
            self.session.edit(editing.regroup, self._coupling.cut(count), description)
            self.session.show(colouring="Segment", cut=None)

    def _select_pair(self, row: int) -> None:
        pair = self._pairs.loc[row, ["first", "second"]].tolist()
        if self.parts.currentData() == "ring":
            self.session.select_rings(pair)
        else:
            self.session.select(np.flatnonzero(np.isin(self.session.study.labels, pair)))
