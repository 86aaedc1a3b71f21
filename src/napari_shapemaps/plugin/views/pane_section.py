"""Panes under one row of tools: the slab, the calliper, the wire, and saving pictures."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import imageio.v3 as iio
import numpy as np
from qtpy.QtGui import QCursor, QImage
from qtpy.QtWidgets import QButtonGroup, QHBoxLayout, QMenu, QPushButton, QWidget

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.plugin.session import Session, ask_where
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.views.pane_grid import PaneGrid
from napari_shapemaps.plugin.widgets import (
    BACKGROUNDS,
    Section,
    as_array,
    button,
    chooser,
    set_choices,
    write_cine,
)
from napari_shapemaps.progress import Progress

SLABS = (0, 3, 10, 20, 40)
PICTURE_PIXELS, CINE_PIXELS = 3000, 1080
"""The longer side of what is saved."""
PICTURE_DPI = 600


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
        self.calliper = _toggle("Calliper", "Drag to measure. Delete removes the last one.")
        self.calliper.toggled.connect(self._set_measuring)
        self.wire = _toggle("Wire", "Draw the wire that was found, in the colours of the 3D view.")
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
            self.modes[name] = _toggle(name, tooltip)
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
        self.add(tools)
        self.add(self.grid, stretch=1)
        for pane in panes:
            pane.levels_dragged.connect(self._set_levels)
            pane.menu_asked.connect(self._open_pane_menu)

    @property
    def mode(self) -> str:
        return next(name for name, toggle in self.modes.items() if toggle.isChecked())

    def fill(self, phase: int) -> None:
        """Tell each pane what it shows in a phase."""
        raise NotImplementedError

    def refresh(self) -> None:
        volumes = self.session.study.volumes
        units = volumes.units if volumes else "mm"
        if not self.slab.itemText(1).endswith(units):
            set_choices(self.slab, [(f"MIP {n} {units}" if n else "Thin slice", n) for n in SLABS])
        self._pointed_at = self._pointing()
        self.fill(self.session.example)

    def picture(self, scale: float) -> np.ndarray:
        """The panes on screen, drawn again `scale` times as large, as (row, column, RGB)."""
        return as_array(self.grid.snapshot()(scale))

    def save_picture(self, shown: Pane | PaneGrid, background: str) -> None:
        if not (
            path := ask_where(self, "Save the picture", f"{self._name(shown)}.png", "PNG (*.png)")
        ):
            return
        draw = _at_size(shown, PICTURE_PIXELS, background)

        def write(progress: Progress) -> str:
            with atomic_path(path) as scratch:
                iio.imwrite(scratch, as_array(draw()), dpi=(PICTURE_DPI, PICTURE_DPI))
            return f"Saved {path.name}."

        self.session.jobs.start("Saving the picture", write, self.session.say, keep=True)

    def save_cine(self, shown: Pane | PaneGrid, background: str) -> None:
        if not (
            path := ask_where(self, "Save the cine", f"{self._name(shown)}.mp4", "MP4 (*.mp4)")
        ):
            return
        draws, rate = [], self.session.cine_rate
        for phase in range(self.session.study.need_scan().volumes.n_phases):
            self.fill(phase)
            draws.append(_at_size(shown, CINE_PIXELS, background))
        self.fill(self.session.example)

        def write(progress: Progress) -> str:
            frames: list[np.ndarray] = []
            for draw in draws:
                progress(len(frames) / len(draws), "Drawing the phases")
                frames.append(as_array(draw()))
            write_cine(path, frames, rate)
            return f"Saved {path.name}."

        self.session.jobs.start("Saving the cine", write, self.session.say, keep=True)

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
            (
                "Remove the callipers",
                any(pane.callipers for pane in panes),
                partial(for_each, Pane.remove_callipers),
            ),
            *(
                (f"Save as a {what} on {background}…", possible, partial(save, shown, background))
                for what, possible, save in saves
                for background in BACKGROUNDS
            ),
        ):
            entry = menu.addAction(text)
            entry.setEnabled(bool(panes) and possible)
            entry.triggered.connect(lambda *_, action=action: action())
        return menu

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

    def _set_measuring(self, measuring: bool) -> None:
        for pane in self.grid.panes:
            pane.measuring = measuring


def _toggle(text: str, tooltip: str) -> QPushButton:
    made = button(text, tooltip)
    made.setCheckable(True)
    return made


def _at_size(shown: Pane | PaneGrid, pixels: int, background: str) -> Callable[[], QImage]:
    draw = shown.snapshot(on_white=background == "white")
    return partial(draw, pixels / max(shown.width(), shown.height()))
