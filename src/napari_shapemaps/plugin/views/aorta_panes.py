"""A section across the aorta's own centreline, and the aorta straightened."""

from functools import partial

import numpy as np
from qtpy.QtCore import QObject, QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QSlider

from napari_shapemaps.colours import BRIDGED_COLOUR, DIAMETER_COLOUR
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.content import ContentOn
from napari_shapemaps.plugin.views.graft_panes import TURN_STEP
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.views.plane_pane import AROUND_SAC
from napari_shapemaps.plugin.views.repair_tools import DRAWN
from napari_shapemaps.plugin.views.vessel_marks import SEAL, Ostia, Outlines
from napari_shapemaps.plugin.widgets import FAINT_INK, INK
from napari_shapemaps.reformat import Rectangle, StraightenedVessel, direction_letters
from napari_shapemaps.report import formatted_estimates
from napari_shapemaps.vessel import VesselMeasures

TICK = 5.0
"""Millimetres of the marks at the edges of the straightened view."""


class AortaPanes(QObject):
    """They follow the crosshair, to the nearest of the sections that were measured."""

    turned = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.section = Pane("Section", "Turn the wheel to slide along the aorta.", (12, 12))
        self.straightened = Pane(
            "Straightened", "Drag to move the section; the wheel turns the aorta.", (22, 22)
        )
        self.panes = [self.section, self.straightened]
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip("Slide the section along the aorta.")
        self.turn = 0
        """Degrees from the front at which the straightened aorta is seen."""
        self._vessel: VesselMeasures | None = None
        self._surface: StraightenedVessel | None = None
        self._diameters: list[str] = []
        self.slider.valueChanged.connect(self._go_to)
        self.section.scrolled.connect(self._step)
        self.straightened.scrolled.connect(self._turn)
        for signal in (self.section.pointed, self.section.ring_clicked):
            signal.connect(self._point_in_section)
        for signal in (self.straightened.pointed, self.straightened.ring_clicked):
            signal.connect(self._point_on_sheet)

    def clear(self) -> None:
        self._vessel = self._surface = None
        for pane in self.panes:
            pane.clear()

    def show(self, vessel: VesselMeasures, content_on: ContentOn) -> None:
        wall, turn, crosshair = vessel.walls[0], np.radians(self.turn), self._session.crosshair
        if vessel is not self._vessel or self._surface is None or self._surface.turn != turn:
            self._vessel, self._surface = vessel, StraightenedVessel.of(wall, turn)
            self._diameters = formatted_estimates(vessel.profile, "outer_diameter_mm")
        widest = wall.axis.station_at(vessel.sac["along_mm"][0])
        station = widest
        if crosshair is not None:
            station = wall.axis.station_at(wall.along_of(crosshair).item())
        with QSignalBlocker(self.slider):
            self.slider.setRange(1, len(wall.centreline) - 2)  # the ends are open
            self.slider.setValue(station)
        self._show_section(vessel, self._surface, content_on, widest)
        self._show_straightened(vessel, self._surface, content_on, widest)

    def _show_section(
        self, vessel: VesselMeasures, sheet: StraightenedVessel, content_on: ContentOn, widest: int
    ) -> None:
        wall, station = vessel.walls[0], self.slider.value()
        along = wall.axis.along[station]
        plane = sheet.branches[0].section(along)
        content, below = content_on(plane), along - vessel.neck["along_mm"][0]
        chord = plane.to_picture(wall.widest_chords[station])[:, :2]
        side, rank = "above" if below < 0 else "below", ", the largest" * (station == widest)
        level = f"{abs(below):.0f} mm {side} the fabric" if round(below) else "At the fabric's edge"
        lines = {
            level: FAINT_INK,
            f"Ø {self._diameters[station]} mm{rank}": DIAMETER_COLOUR,
        }
        if bridged := round(vessel.profile["bridged_percent"][station]):
            lines[f"{bridged}% bridged"] = BRIDGED_COLOUR
        shown: list[marks.Mark] = [
            Outlines(vessel, with_lumen=True),
            marks.Curve(chord, DIAMETER_COLOUR, dashed=station != widest),
            marks.Circles(chord, DIAMETER_COLOUR, 2.0),
            Ostia(vessel),
            marks.Caption("Section", [*lines], [*lines.values()]),
            marks.ScaleBar("mm"),
            marks.EdgeLetters(plane, content.volumes.orientation_assumed),
        ]
        reach = float(wall.radii.max()) + AROUND_SAC
        self.section.show_content(content, shown, Rectangle(-reach, -reach, reach, reach))

    def _show_straightened(
        self, vessel: VesselMeasures, sheet: StraightenedVessel, content_on: ContentOn, widest: int
    ) -> None:
        wall, (left, _, right, _) = vessel.walls[0], sheet.region()
        content, along = content_on(sheet, wire_depths=(-np.inf, 0.0)), wall.axis.along
        y, widest_y = (sheet.y_of(0, along[at]) for at in (self.slider.value(), widest))
        # The largest diameter seldom lies in this cut, so its level is marked from wall to wall.
        across = sheet.to_picture(wall.points[widest])[:, 0]
        level = np.array([(across.min(), widest_y), (across.max(), widest_y)])
        sides = sheet.branches[0].outward(
            along[self.slider.value()], sheet.turn + np.array([-1, 1]) * np.pi / 2
        )
        letters = partial(direction_letters, assumed=content.volumes.orientation_assumed)
        edge = sheet.y_of(0, vessel.neck["along_mm"][0])
        shown: list[marks.Mark] = [
            Outlines(vessel, with_lumen=True),
            marks.Curve([(left, edge), (right, edge)], SEAL, dashed=True),
            marks.Curve([(left, y), (right, y)]),
            marks.Curve(level, DIAMETER_COLOUR),
            marks.Words(
                f"Ø {vessel.sac['diameter_mm'][0]:.1f} mm",
                level[:, 0].mean(),
                widest_y,
                DIAMETER_COLOUR,
                raised=9,
            ),
            Ostia(vessel),
            marks.Words(letters(sides[0]), left, y, INK, 1.3),
            marks.Words(letters(sides[1]), right, y, INK, -0.3),
            marks.Caption("Straightened" + (f", {self.turn}°" if self.turn else "")),
            marks.ScaleBar("mm"),
        ]
        for polygon in self._session.study.vessel_edits.sections:
            at = sheet.y_of(0, wall.along_of(polygon.mean(0)).item())
            shown += [marks.Curve([(x, at), (x + TICK, at)], DRAWN) for x in (left, right - TICK)]
        self.straightened.show_content(content, shown, sheet.region())

    def _go_to(self, station: int) -> None:
        if self._vessel is not None:
            self._session.move_crosshair(self._vessel.walls[0].centreline[station])

    def _step(self, steps: int) -> None:
        self.slider.setValue(self.slider.value() - steps)

    def _turn(self, steps: int) -> None:
        self.turn = (self.turn + TURN_STEP * steps) % 360
        self.turned.emit()

    def _point_in_section(self, *place: float) -> None:
        """A click on a ring's wire names the ring first, and is here a click like any other."""
        if self.section.content is not None:
            self._session.move_crosshair(self.section.content.surface.point_at(*place[-2:]))

    def _point_on_sheet(self, *place: float) -> None:
        if self._vessel is not None and self._surface is not None:
            along = self._surface.place_at(*place[-2:])[1]
            self.slider.setValue(self._vessel.walls[0].axis.station_at(along))
