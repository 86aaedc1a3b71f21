"""Colouring, overlays and the motion magnifier."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QMenu, QSlider

from napari_shapemaps.plugin.layers import COLOURINGS, OVERLAYS, colourings_for, overlays_for
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.base import Section, button, chooser, set_choices, set_silently


class Display(Section):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.view_changed)
        self.colouring = chooser("", self._recolour)
        self.overlays = button("Overlays", "Further layers to show with the landmarks.")
        self.overlays.setFixedWidth(90)
        self.overlays.setMenu(QMenu(self.overlays))
        self.toggles = {
            role: self.overlays.menu().addAction(name) for role, name in OVERLAYS.items()
        }
        for role, toggle in self.toggles.items():
            toggle.setCheckable(True)
            toggle.triggered.connect(partial(self._toggle, role))
        self.magnifier, self.factor = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.magnifier.setRange(1, 30)
        self.magnifier.setToolTip("Exaggerates motion on screen. Measures and exports stay true.")
        self.magnifier.valueChanged.connect(self._magnify)
        self.factor.setFixedWidth(145)
        self.add(QLabel("Colour"), self.colouring, self.overlays)
        self.add(self.factor, self.magnifier)

    def refresh(self) -> None:
        study, view = self.session.study, self.session.view
        self.setEnabled(study.landmarks is not None or study.device is not None)
        name = self.session.colours.name
        choices = [("None yet", "")] * (not name) + [(each, each) for each in colourings_for(study)]
        set_choices(self.colouring, choices, name)
        self.colouring.setToolTip(COLOURINGS.get(name, ""))
        for role, toggle in self.toggles.items():
            toggle.setChecked(role in view.overlays)
            toggle.setVisible(role in overlays_for(study))
        set_silently(self.magnifier, round(view.magnification))
        self.factor.setText(f"Magnify motion ×{view.magnification:g}")

    def _recolour(self) -> None:
        if (colouring := self.colouring.currentData()) != self.session.view.colouring:
            self.session.show(colouring=colouring)

    def _toggle(self, role: str, *_: bool) -> None:
        self.session.show(overlays=self.session.view.overlays ^ {role})

    def _magnify(self, factor: int) -> None:
        self.session.show(magnification=float(factor))
