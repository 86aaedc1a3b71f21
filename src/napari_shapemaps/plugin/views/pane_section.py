"""Panes under one row of tools: the slab, the calliper, the wire, repairs, and saving pictures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QButtonGroup, QHBoxLayout, QMenu, QPushButton, QWidget

from napari_shapemaps.plugin.layers import overlays_for
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.views.pane_grid import PaneGrid
from napari_shapemaps.plugin.views.repair_bar import RepairBar
from napari_shapemaps.plugin.widgets import (
    BACKGROUNDS,
    CINE_PIXELS,
    PICTURE_PIXELS,
    Section,
    add_entry,
    as_array,
    ask_for_figure,
    button,
    chooser,
    save_cine,
    save_picture,
    set_choices,
    toggle,
)
from napari_shapemaps.reformat import Calliper

SLABS = (0, 3, 10, 20, 40)


class PaneSection(Section):
    """Subclasses make their panes, call `arrange`, and say in `fill` what each shows."""

    title: str

    def __init__(self, session: Session, *signals: Any) -> None:
        super().__init__(
            session,
            session.example_changed,
            session.levels_changed,
            session.view_changed,
            *signals,
        )
        self._pointed_at: object = None
        for signal in (session.crosshair_changed, session.selection_changed):
            self.listen(signal, self._follow_pointing)
        self.modes: dict[str, QPushButton] = {}
        self._mode_group = QButtonGroup(self)
        self.slab = chooser(
            "Show the brightest voxel within this thickness, which joins a wire's dots into lines.",
            self.request_refresh,
        )
        self.calliper = toggle("Calliper", "Drag to measure. Delete removes the last one.")
        self.calliper.toggled.connect(self._set_measuring)
        self.wire = toggle("Wire", "Draw the wire that was found, in the colours of the 3D view.")
        self.wire.setChecked(True)
        self.wire.toggled.connect(self.request_refresh)
        self.more = button(
            "…", "Zoom, and save pictures. Or right-click a picture.", self._open_menu
        )

    def arrange(self, modes: Mapping[str, str], panes: Sequence[Pane]) -> None:
        """`modes` gives the name and the tooltip of each way to lay the panes out."""
        tools = QWidget()
        row = QHBoxLayout(tools)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for name, tooltip in modes.items():
            self.modes[name] = toggle(name, tooltip)
            self._mode_group.addButton(self.modes[name])
            row.addWidget(self.modes[name])
        self.modes[next(iter(modes))].setChecked(True)
        self._mode_group.buttonClicked.connect(self.request_refresh)
        row.addSpacing(6)
        self.slab.setMaximumWidth(125)
        row.addWidget(self.slab, 100)
        row.addStretch(1)
        row.addSpacing(6)
        for tool in (self.wire, self.calliper, self.more):
            row.addWidget(tool)
        self.grid = PaneGrid(panes)
        self.rows.setSpacing(3)
        self.repair = RepairBar(self.session, panes)
        self.repair.chosen.connect(self._follow_tool)
        self.add(tools)
        self.add(self.repair)
        self.add(self.grid, stretch=1)
        for pane in panes:
            pane.levels_dragged.connect(self._set_levels)
            pane.measured.connect(self._take_callipers)
            pane.menu_asked.connect(self._open_pane_menu)

    @property
    def mode(self) -> str:
        return next(name for name, mode in self.modes.items() if mode.isChecked())

    @property
    def shows_vessel(self) -> bool:
        """Unasked only with a sac, and never over wire that is being repaired."""
        has_sac = "sac" in self.session.view.overlays & {*overlays_for(self.session.study)}
        return self.repair.is_on_vessel or (has_sac and self.repair.tool is None)

    def fill(self, phase: int) -> None:
        """Tell each pane what it shows in a phase."""
        raise NotImplementedError

    def refresh(self) -> None:
        volumes = self.session.study.volumes
        units = volumes.units if volumes else "mm"
        if not self.slab.itemText(1).endswith(units):
            set_choices(self.slab, [(f"MIP {n} {units}" if n else "Thin slice", n) for n in SLABS])
        self._pointed_at = self._pointing()
        self.repair.follow_study()
        self.fill(self.session.example)
        for pane in self.grid.panes:
            if pane.content is not None and pane.callipers != self.callipers_of(pane):
                pane.show_callipers(self.callipers_of(pane))

    def callipers_of(self, pane: Pane) -> tuple[Calliper, ...]:
        """Those on the scan that a pane shows."""
        return self.session.study.callipers

    def keep_callipers(self, pane: Pane, callipers: tuple[Calliper, ...]) -> None:
        self.session.edit(partial(replace, callipers=callipers))

    def save_picture(self, shown: Pane | PaneGrid, background: str) -> None:
        if path := ask_for_figure(self, f"{self._name(shown)}.png"):
            save_picture(self.session, path, _at_size(shown, PICTURE_PIXELS, background))

    def save_cine(self, shown: Pane | PaneGrid, background: str) -> None:
        if path := ask_for_figure(self, f"{self._name(shown)}.mp4"):
            draws = []
            for phase in range(self.session.study.need_scan().volumes.n_phases):
                self.fill(phase)
                draws.append(_at_size(shown, CINE_PIXELS, background))
            self.fill(self.session.example)
            save_cine(self.session, path, lambda phase: draws[min(phase, len(draws) - 1)]())

    def menu_for(self, shown: Pane | PaneGrid) -> QMenu:
        panes = [shown] if isinstance(shown, Pane) else shown.shown
        panes, volumes = [pane for pane in panes if pane.content], self.session.study.volumes
        moves = volumes is not None and volumes.n_phases > 1

        def for_each(action: Callable[[Pane], None]) -> None:
            for pane in panes:
                action(pane)

        saves = (("picture", True, self.save_picture), ("cine", moves, self.save_cine))
        menu = QMenu(self)
        for text, possible, action in (
            ("Reset the zoom", True, partial(for_each, Pane.look_home)),
            ("Show the whole scan", True, partial(for_each, Pane.look_at_all)),
            *(
                (f"Save as a {what} on {background}…", possible, partial(save, shown, background))
                for what, possible, save in saves
                for background in BACKGROUNDS
            ),
        ):
            add_entry(menu, text, action, enabled=bool(panes) and possible)
        callipers, units = self.session.study.callipers, self.session.study.length_units
        menu.addSeparator()
        listed = menu.addMenu("Go to a calliper")
        for calliper in callipers:
            go = partial(self.session.move_crosshair, np.add(calliper.start, calliper.stop) / 2)
            listed.addAction(f"{calliper.length:.1f} {units}, {calliper.view}", go)
        remove = menu.addAction("Remove all callipers", partial(self._remove_callipers, panes))
        listed.setEnabled(bool(callipers))
        remove.setEnabled(any(pane.callipers for pane in panes))
        return menu

    def _take_callipers(self, callipers: tuple[Calliper, ...]) -> None:
        self.keep_callipers(self.sender(), callipers)

    def _remove_callipers(self, panes: Sequence[Pane]) -> None:
        for pane in panes:
            if self.callipers_of(pane):
                self.keep_callipers(pane, ())

    def _pointing(self) -> object:
        crosshair = self.session.crosshair
        return self.session.selection.state, None if crosshair is None else crosshair.tobytes()

    def _follow_pointing(self) -> None:
        """Most clicks change both the selection and the crosshair, and are drawn once."""
        if self._pointing() != self._pointed_at:
            self.request_refresh()

    def _name(self, shown: Pane | PaneGrid) -> str:
        return (shown.title if isinstance(shown, Pane) else self.title).lower().replace(" ", "-")

    def _open_menu(self, shown: Pane | None = None) -> None:
        menu = self.menu_for(shown or self.grid)
        menu.exec(QCursor.pos())
        menu.deleteLater()

    def _open_pane_menu(self) -> None:
        self._open_menu(self.sender())

    def _set_levels(self, low: float, high: float) -> None:
        self.session.set_levels(low, high)

    def _follow_tool(self) -> None:
        if self.repair.tool is not None:
            self.calliper.setChecked(False)
            self.wire.setChecked(True)
        self.request_refresh()

    def _set_measuring(self, measuring: bool) -> None:
        if measuring:
            self.repair.choose(None)
        for pane in self.grid.panes:
            pane.measuring = measuring


def _at_size(shown: Pane | PaneGrid, pixels: int, background: str) -> Callable[[], np.ndarray]:
    draw = shown.snapshot(on_white=background == "white")
    scale = pixels / max(shown.width(), shown.height())
    return lambda: as_array(draw(scale))
