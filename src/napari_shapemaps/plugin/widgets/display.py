"""How the study is shown: colours, overlays, plane, window, cine and the motion magnifier."""

import time
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QMenu, QSlider

from napari_shapemaps.plugin.layers import (
    COLOURINGS,
    OVERLAYS,
    colourings_for,
    overlays_for,
    window_presets,
)
from napari_shapemaps.plugin.session import PLANES, Session
from napari_shapemaps.plugin.widgets.controls import button, chooser, set_choices, set_silently
from napari_shapemaps.plugin.widgets.sections import Section

IN_3D = "3D"


class Display(Section):
    """The two rows at the foot of the panel."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.view_changed, session.levels_changed)
        self.listen(session.viewer.dims.events.ndisplay, self.request_refresh)
        self.listen(session.navigator.turned, self.request_refresh)
        self.colouring = chooser("", self._recolour)
        self.window_preset = chooser("The values shown from black to white.", self._set_window)
        self.plane = chooser("What the main view shows.", self._turn)
        self.overlays = button("Overlays", "Further layers to show.")
        self.overlays.setMenu(QMenu(self.overlays))
        self.toggles = {
            role: self.overlays.menu().addAction(name) for role, name in OVERLAYS.items()
        }
        for role, toggle in self.toggles.items():
            toggle.setCheckable(True)
            toggle.triggered.connect(partial(self._toggle, role))
        self.play = button("Play", "")
        self.play.setCheckable(True)
        self.play.toggled.connect(self._play)
        self._beat, self._started = QTimer(self, timerType=Qt.TimerType.PreciseTimer), 0.0
        self._beat.timeout.connect(self._step)
        self.magnifier, self.factor = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.magnifier.setRange(1, 30)
        self.magnifier.setToolTip("Exaggerates motion on screen. Measures and exports stay true.")
        self.magnifier.valueChanged.connect(self._magnify)
        self.factor.setFixedWidth(self.factor.fontMetrics().horizontalAdvance("Motion ×30") + 4)
        for widget, width in ((self.play, 54), (self.plane, 97), (self.overlays, 84)):
            widget.setFixedWidth(width)
        self.window_preset.setFixedWidth(146)
        self.add(QLabel("Colour"), self.colouring, self.window_preset)
        self.add(self.plane, self.overlays, self.play, self.factor, self.magnifier)

    def refresh(self) -> None:
        session, study, view = self.session, self.session.study, self.session.view
        self.setEnabled(study.landmarks is not None or study.scan is not None)
        name = session.colours.name
        choices = [("None yet", "")] * (not name) + [
            (each, each) for each in colourings_for(study, view)
        ]
        set_choices(self.colouring, choices, name)
        self.colouring.setToolTip(COLOURINGS.get(name, ""))
        for role, toggle in self.toggles.items():
            toggle.setChecked(role in view.overlays)
            toggle.setVisible(role in overlays_for(study))
        planes = list(PLANES) if study.scan else ["Slice"]
        shown = IN_3D if session.navigator.in_3d else session.navigator.plane
        set_choices(self.plane, [(each, each) for each in (*planes, IN_3D)], shown)
        self.plane.setVisible(session.frame.n_dims == 3)
        self._show_presets()
        moves = session.navigator.example_count > 1
        for widget in (self.play, self.factor, self.magnifier):
            widget.setEnabled(moves)
        self.play.setChecked(self.play.isChecked() and moves)
        self.play.setToolTip(f"Cine at {session.cine_pace}.")
        set_silently(self.magnifier, round(view.magnification))
        self.factor.setText(f"Motion ×{view.magnification:g}")

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self.play.setChecked(False)

    def _show_presets(self) -> None:
        volumes, levels = self.session.study.volumes, self.session.levels
        self.window_preset.setVisible(volumes is not None)
        if volumes is not None:
            presets = window_presets(volumes)
            choices = [(f"{name} window", limits) for name, limits in presets.items()]
            own = [("Your window", levels)] * (levels not in presets.values())
            set_choices(self.window_preset, choices + own, levels)

    def _recolour(self) -> None:
        self.session.show(colouring=self.colouring.currentData())

    def _set_window(self) -> None:
        self.session.set_levels(*self.window_preset.currentData())

    def _turn(self) -> None:
        if (plane := self.plane.currentData()) in PLANES:
            self.session.navigator.show_plane(plane)
        else:
            self.session.look(in_3d=plane == IN_3D)

    def _toggle(self, role: str, *_: bool) -> None:
        self.session.show(overlays=self.session.view.overlays ^ {role})

    def _magnify(self, factor: int) -> None:
        self.session.show(magnification=float(factor))

    def _play(self, playing: bool) -> None:
        self.play.setText("Stop" if playing else "Play")
        self._beat.stop()
        if playing:
            self._started = time.monotonic() - self.session.example / self.session.cine_rate
            self._beat.start(round(500 / self.session.cine_rate))

    def _step(self) -> None:
        """By the clock, so that a slow screen skips phases rather than slowing the heart."""
        session = self.session
        due = int((time.monotonic() - self._started) * session.cine_rate)
        if (example := due % session.navigator.example_count) != session.example:
            session.go_to(example)
