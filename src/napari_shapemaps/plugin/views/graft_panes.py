"""The section that slides along the graft, the straightened graft and its unrolled wall."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QSlider

from napari_shapemaps.plugin.session import Place, Session, rings_at
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.content import ContentOn
from napari_shapemaps.plugin.views.fitted_ring import section_marks
from napari_shapemaps.plugin.views.graft_surfaces import GraftSurfaces
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.widgets import INK
from napari_shapemaps.reformat import WALL_THICKNESS, Rectangle, Sheets, direction_letters

SECTION_STEP, TURN_STEP = 0.5, 10
"""For a notch of the wheel: millimetres, and degrees."""
SECTION_REACH, IN_GRAFT = 1.55, 1.3
"""In radii: what the section shows, and how far off the crosshair may be for it to follow."""
SHEET_MARGINS = (46, 36)
"""Pixels above and below the sheets, for captions and the scale."""
WALL_STYLE: dict[str, Any] = {
    "slab": WALL_THICKNESS,
    "wire_depths": (-np.inf, np.inf),
    "dimmed": True,
}


class GraftPanes(QObject):
    turned = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.section = Pane("Section", "Turn the wheel to slide along the graft.", (12, 12))
        self.straightened = Pane(
            "Straightened", "Drag to move the section; the wheel turns the graft.", SHEET_MARGINS
        )
        self.unrolled = Pane(
            "Unrolled", "Click a ring to go there, or drag to move the section.", SHEET_MARGINS
        )
        self.panes = [self.section, self.straightened, self.unrolled]
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setToolTip("Slide the section along the graft, one branch after the other.")
        self.turn = 0
        """Degrees from the front at which the straightened graft is seen."""
        self.is_dimmed = True
        """Whether the unrolled scan is darkened behind the wire."""
        self.on_cut: list[marks.Mark] = []
        self.on_wall: list[marks.Mark] = []
        """Further marks: for the section and the straightened view, and for the unrolled one."""
        self._graft: GraftSurfaces | None = None
        self._place = (0, 0.0)
        self._selected: Place | None = None
        self.slider.valueChanged.connect(self._slide)
        self.straightened.scrolled.connect(self._turn)
        self.section.pointed.connect(self._point_in_section)
        self.section.ring_clicked.connect(self._select_ring)
        for pane in (self.section, self.unrolled):
            pane.scrolled.connect(self._step)
        for pane in (self.straightened, self.unrolled):
            pane.pointed.connect(self._point_on_sheet)
            pane.ring_clicked.connect(self._select_ring)

    def clear(self, hint: str) -> None:
        self._graft = None
        for pane in self.panes:
            pane.clear(hint)

    def show(self, graft: GraftSurfaces, content_on: ContentOn, phase: int) -> None:
        if self._graft is None or graft.device is not self._graft.device:
            self._selected, self._place = None, self._place_on(graft)
        self._graft = graft
        self._place = branch, position = self._place_shown(graft)
        self._show_section(graft, content_on)
        self._show_straightened(graft, content_on)
        self._show_unrolled(graft, content_on, phase)
        starts = _slider_starts(graft)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(int(starts[-1]) - 1)
            self.slider.setValue(int(starts[branch] + round(position / SECTION_STEP)))

    def _place_on(self, graft: GraftSurfaces) -> tuple[int, float]:
        """After a correction, the user's place stays if it is still there."""
        old, (branch, position) = self._graft, self._place
        if old is None or old.volumes is not graft.volumes or old.names[branch] not in graft.names:
            return graft.ring_places[0] if graft.ring_places else (0, 0.0)
        branch = graft.names.index(old.names[branch])
        return branch, min(position, graft.branches[branch].length)

    def _place_shown(self, graft: GraftSurfaces) -> tuple[int, float]:
        """Through the crosshair if that is in the graft, or else where it last was or was sent."""
        crosshair, selected = self._session.crosshair, self._session.selection.place
        place = self._place
        if selected is not None and selected != self._selected:
            place = graft.names.index(selected.branch), selected.position_mm
        self._selected = selected
        if crosshair is None:
            return place
        away = [axes.radii_away(crosshair[None])[0] for axes in graft.branches]
        # Where a limb lies inside the body, the branch that the user is on keeps the section.
        branch = place[0] if away[place[0]] <= IN_GRAFT else int(np.argmin(away))
        return (branch, graft.position_of(crosshair, branch)) if away[branch] <= IN_GRAFT else place

    def _show_section(self, graft: GraftSurfaces, content_on: ContentOn) -> None:
        (branch, position), selected = self._place, self._session.selection.rings
        plane = graft.section(branch, position)
        content = content_on(plane)
        rings, units = (
            rings_at(graft.device, Place(graft.names[branch], position)),
            content.volumes.units,
        )
        ring = next((n for n in rings if n in selected), rings[0] if rings else 0)
        reach = SECTION_REACH * max(float(axes.radii.max()) for axes in graft.branches)
        cut = np.array([np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))])
        ticks = np.outer([1.15, 1.4], cut) * graft.branches[branch].at(
            graft.branches[branch].radii, position
        )
        shown = [
            *self.on_cut,
            marks.Curve(ticks),
            marks.Curve(-ticks),
            *section_marks(graft, branch, position, ring, content.phase, units),
            marks.ScaleBar(units),
        ]
        if units == "mm":
            shown.append(marks.EdgeLetters(plane, content.volumes.orientation_assumed))
        if (crosshair := self._session.crosshair) is not None:
            place = plane.to_picture(crosshair[None])
            if abs(place[0, 2]) <= plane.slice_step(content.volumes):
                shown.append(marks.Circles(place[:, :2], marks.GUIDE, 2.5))
        self.section.show_content(content, shown, Rectangle(-reach, -reach, reach, reach))

    def _show_straightened(self, graft: GraftSurfaces, content_on: ContentOn) -> None:
        (branch, position), turn = self._place, float(np.radians(self.turn))
        surface = graft.straightened(turn)
        content = content_on(surface, wire_depths=(-np.inf, 0.0))
        sheet, y = surface.sheets[branch], surface.y_of(branch, position)
        shown: list[marks.Mark] = [
            *self.on_cut,
            marks.Curve([(sheet.left, y), (sheet.right, y)]),
            marks.SelectedRings(self._session.selection.rings),
            *sheet_names(surface),
            marks.Caption("Straightened" + (f", {self.turn}°" if self.turn else "")),
            marks.ScaleBar(content.volumes.units),
        ]
        if content.volumes.units == "mm":
            left, right = graft.branches[branch].outward(
                position, turn + np.array([-1, 1]) * np.pi / 2
            )
            letters = partial(direction_letters, assumed=content.volumes.orientation_assumed)
            shown += [
                marks.Words(letters(left), sheet.left, y, INK, 0, raised=8),
                marks.Words(letters(right), sheet.right, y, INK, 1, raised=8),
            ]
        self.straightened.show_content(content, shown, surface.region())

    def _show_unrolled(self, graft: GraftSurfaces, content_on: ContentOn, phase: int) -> None:
        (branch, position), legend = self._place, self._session.colours.legend
        surface, axes = graft.unrolled(phase), graft.branches[branch]
        content = content_on(
            surface, surface_in=graft.unrolled, **WALL_STYLE | {"dimmed": self.is_dimmed}
        )
        middle, y = surface.sheets[branch].centre[0], surface.y_of(branch, position)
        radius = float(axes.at(axes.radii, position))
        assumed = content.volumes.orientation_assumed
        seam = direction_letters(axes.outward(position, [np.pi])[0], assumed=assumed)
        shown: list[marks.Mark] = [
            *self.on_wall,
            marks.Curve([(middle - np.pi * radius, y), (middle + np.pi * radius, y)]),
            marks.SelectedRings(self._session.selection.rings),
            *sheet_names(surface),
            marks.Caption("Unrolled", [f"Slit at {seam}"] if content.volumes.units == "mm" else []),
        ]
        if content.wire and legend.colormap:
            shown.append(marks.ColourBar(legend))
        shown.append(marks.ScaleBar(content.volumes.units))
        self.unrolled.show_content(content, shown, surface.region())

    def _go_to(self, branch: int, position: float) -> None:
        if self._graft is not None:
            self._session.select_place(self._graft.names[branch], position)

    def _slide(self, value: int) -> None:
        if self._graft is not None:
            starts = _slider_starts(self._graft)
            branch = int(np.searchsorted(starts, value, side="right")) - 1
            self._go_to(branch, float(value - starts[branch]) * SECTION_STEP)

    def _step(self, steps: int) -> None:
        self.slider.setValue(self.slider.value() - steps)

    def _turn(self, steps: int) -> None:
        self.turn = (self.turn + TURN_STEP * steps) % 360
        self.turned.emit()

    def _select_ring(self, ring: int, x: float, y: float) -> None:
        self._session.select_ring(ring)

    def _point_in_section(self, x: float, y: float) -> None:
        if self.section.content is not None:
            self._session.move_crosshair(self.section.content.surface.point_at(x, y))

    def _point_on_sheet(self, x: float, y: float) -> None:
        self._go_to(*self.sender().content.surface.place_at(x, y))


def sheet_names(surface: Sheets) -> list[marks.Mark]:
    """Each branch's name, above its sheet."""
    names = [axes.branch.name for axes in surface.branches]
    # All are shortened or none, or "right" would stand beside "left limb".
    room = min(
        1.1 * sheet.width / len(name) for name, sheet in zip(names, surface.sheets, strict=True)
    )
    return [
        marks.Words(
            name,
            sheet.centre[0],
            sheet.top,
            raised=7,
            room=room,
            short=name.removeprefix("side branch ") * (axes.branch.role == "side branch"),
        )
        for name, axes, sheet in zip(names, surface.branches, surface.sheets, strict=True)
    ]


def _slider_starts(graft: GraftSurfaces) -> np.ndarray:
    """The slider's value at the start of each branch, and one past its end."""
    return np.cumsum([0, *(round(axes.length / SECTION_STEP) + 1 for axes in graft.branches)])
