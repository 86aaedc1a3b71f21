"""What is drawn over a picture: lines and words. They are cheap, and drawn at every repaint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QFont, QLinearGradient, QPainter, QPen, QPolygonF

from napari_shapemaps.colours import SELECTION_COLOUR
from napari_shapemaps.plugin.layers import Legend
from napari_shapemaps.plugin.views.rendering import Rendered, draw_strokes, wire_width
from napari_shapemaps.plugin.views.viewport import Viewport
from napari_shapemaps.reformat import Plane, Surface, direction_letters

INK, FAINT_INK, GUIDE, CALLIPER = "#e8e8e8", "#b8bdc3", "#907fd4ff", "#ffe14d"
TEXT_PIXELS, LINE_PIXELS, MARGIN = 11, 14, 5
BEHIND_TEXT = QColor(0, 0, 0, 150)
"""Keeps text legible on bone."""
INK_ON_WHITE, BEHIND_TEXT_ON_WHITE = "#202020", QColor(255, 255, 255, 220)
SCALE_INK = "#8f959d"
"""Shows on black and on white."""
CROSSHAIR_GAP = 9


class Sketch:
    """A painter that knows the pane. Places are the picture's; pixels are the screen's."""

    def __init__(self, painter: QPainter, viewport: Viewport, rendered: Rendered) -> None:
        self.painter, self.viewport, self.rendered = painter, viewport, rendered
        font = QFont(painter.font())
        font.setPixelSize(TEXT_PIXELS)
        painter.setFont(font)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._metrics = painter.fontMetrics()

    def line(
        self, pixels: ArrayLike, colour: str, width: float = 1.0, *, dashed: bool = False
    ) -> None:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        self.painter.setPen(QPen(QColor(colour), width, style))
        points = [QPointF(*point) for point in np.asarray(pixels, float).tolist()]
        self.painter.drawPolyline(QPolygonF(points))

    def text(
        self, text: str, column: float, row: float, colour: str = INK, align: float = 0.0
    ) -> None:
        """One line, centred on `row`. It starts at `column`, or with `align` 1 it ends there."""
        room = self.viewport.width - 2 * MARGIN
        if (width := self.width_of(text)) > room:
            text, width = self._metrics.elidedText(text, Qt.TextElideMode.ElideRight, room), room
        left = round(min(max(column - align * width, MARGIN), MARGIN + room - width))
        top = round(row - LINE_PIXELS / 2)
        behind, middle = BEHIND_TEXT, self.viewport.to_picture(left + width / 2, row)
        if self.rendered.on_white and np.isnan(self.rendered.scan.value_at(*middle)):
            behind = BEHIND_TEXT_ON_WHITE
            colour = INK_ON_WHITE if colour in (INK, FAINT_INK, CALLIPER) else colour
        self.painter.fillRect(left - 2, top, width + 4, LINE_PIXELS, behind)
        self.painter.setPen(QColor(colour))
        self.painter.drawText(left, top + TEXT_PIXELS, text)

    def width_of(self, text: str) -> int:
        return int(self._metrics.horizontalAdvance(text))


class Mark(Protocol):
    def paint(self, sketch: Sketch) -> None: ...


@dataclass(frozen=True)
class Caption:
    """The pane's name and some lines below it, and the phase that is really on screen."""

    title: str
    lines: Sequence[str] = ()
    colours: Sequence[str] = ()
    """Of the lines, if they are not to be faint."""

    def paint(self, sketch: Sketch) -> None:
        content, row = sketch.rendered.content, MARGIN + LINE_PIXELS / 2
        sketch.text(self.title, MARGIN, row)
        for number, line in enumerate(self.lines, 1):
            colour = self.colours[number - 1] if self.colours else FAINT_INK
            sketch.text(line, MARGIN, row + number * LINE_PIXELS, colour)
        if content.volumes.n_phases > 1:
            phase = content.volumes.phases[content.phase]
            phase = f"Phase {phase}" if phase.isdecimal() else phase
            if sketch.width_of(f"{self.title}  {phase}") <= sketch.viewport.width - 2 * MARGIN:
                sketch.text(phase, sketch.viewport.width - MARGIN, row, FAINT_INK, align=1)


@dataclass(frozen=True)
class EdgeLetters:
    """Where the patient's left, front and head are."""

    plane: Plane

    def paint(self, sketch: Sketch) -> None:
        width, height = sketch.viewport.width, sketch.viewport.height
        right, down, _ = self.plane.axes
        inset = MARGIN + LINE_PIXELS / 2
        for direction, column, row in (
            (-right, 0, height / 2),
            (right, width, height / 2),
            (-down, width / 2, inset),
            (down, width / 2, height - inset),
        ):
            sketch.text(direction_letters(direction), column, row, align=0.5)


@dataclass(frozen=True)
class ScaleBar:
    units: str

    def paint(self, sketch: Sketch) -> None:
        viewport = sketch.viewport
        longest = min(viewport.width / 4, 90) / viewport.zoom
        decade = 10 ** np.floor(np.log10(longest))
        length = max(step * decade for step in (1, 2, 5) if step * decade <= longest * 1.001)
        right, row = viewport.width - MARGIN, viewport.height - MARGIN - 1
        sketch.line([(right - length * viewport.zoom, row), (right, row)], SCALE_INK, 2)
        sketch.text(f"{length:g} {self.units}", right, row - 10, FAINT_INK, align=1)


@dataclass(frozen=True)
class ColourBar:
    legend: Legend

    def paint(self, sketch: Sketch) -> None:
        width, row = min(sketch.viewport.width // 2, 110), sketch.viewport.height - MARGIN - 5
        shades = QLinearGradient(MARGIN, 0, MARGIN + width, 0)
        for eighth, colour in enumerate(
            self.legend.colours_at(np.linspace(*self.legend.limits, 9))
        ):
            shades.setColorAt(eighth / 8, QColor.fromRgbF(*colour))
        sketch.painter.fillRect(MARGIN, row, width, 5, shades)
        for end, limit in enumerate(self.legend.limits):
            sketch.text(f"{limit:.3g}", MARGIN + end * width, row - 8, FAINT_INK, align=end)
        sketch.text(self.legend.title, MARGIN, row - 8 - LINE_PIXELS, FAINT_INK)


@dataclass(frozen=True)
class Crosshair:
    """Open in the middle, so that it hides nothing of what it points at."""

    x: float
    y: float

    def paint(self, sketch: Sketch) -> None:
        column, row = (np.floor(sketch.viewport.to_screen((self.x, self.y))) + 0.5).tolist()
        width, height, inset = sketch.viewport.width, sketch.viewport.height, MARGIN + LINE_PIXELS
        for start, stop in (
            (inset, column - CROSSHAIR_GAP),
            (column + CROSSHAIR_GAP, width - inset),
        ):
            if start < stop:
                sketch.line([(start, row), (stop, row)], GUIDE)
        for start, stop in ((inset, row - CROSSHAIR_GAP), (row + CROSSHAIR_GAP, height - inset)):
            if start < stop:
                sketch.line([(column, start), (column, stop)], GUIDE)


@dataclass(frozen=True, eq=False)
class Curve:
    places: ArrayLike
    colour: str = GUIDE
    dashed: bool = False

    def paint(self, sketch: Sketch) -> None:
        sketch.line(sketch.viewport.to_screen(self.places), self.colour, dashed=self.dashed)


@dataclass(frozen=True)
class Words:
    text: str
    x: float
    y: float
    colour: str = FAINT_INK
    align: float = 0.5
    raised: float = 0.0
    """Pixels above the place."""
    room: float = np.inf
    """In the picture. If the text is wider than that, only its first word is drawn."""

    def paint(self, sketch: Sketch) -> None:
        if sketch.viewport.region.holds(self.x, self.y):
            column, row = sketch.viewport.to_screen((self.x, self.y)).tolist()
            fits = sketch.width_of(self.text) <= self.room * sketch.viewport.zoom
            text = self.text if fits else self.text.partition(" ")[0]
            sketch.text(text, column, row - self.raised, self.colour, self.align)


@dataclass(frozen=True, eq=False)
class Circles:
    places: np.ndarray
    colour: str = SELECTION_COLOUR
    radius: float = 4.0

    def paint(self, sketch: Sketch) -> None:
        sketch.painter.setPen(QColor(self.colour))
        for column, row in sketch.viewport.to_screen(self.places).tolist():
            sketch.painter.drawEllipse(QPointF(column, row), self.radius, self.radius)


@dataclass(frozen=True, eq=False)
class Arrows:
    ends: np.ndarray
    """(arrow, start and tip, x y)"""
    colour: str = CALLIPER

    def paint(self, sketch: Sketch) -> None:
        for start, tip in sketch.viewport.to_screen(self.ends):
            if (length := np.hypot(*(tip - start))) >= 2:
                back = (start - tip) * min(5 / length, 0.6)
                side = 0.55 * back[::-1] * (1, -1)
                barbs = [tip + back + side, tip, tip + back - side]
                sketch.line([start, tip, *barbs], self.colour, 1.5)


@dataclass(frozen=True)
class SelectedRings:
    """An outline around their wire, which keeps its own colour."""

    rings: tuple[int, ...]

    def paint(self, sketch: Sketch) -> None:
        rendered, width = sketch.rendered, wire_width(sketch.viewport)
        wire, strokes = rendered.content.wire, rendered.strokes
        if not self.rings or wire is None or strokes is None:
            return
        chosen = np.isin(wire.device.point_rings[strokes.points], self.rings)
        if chosen.any():
            ends = sketch.viewport.to_screen(strokes.ends[chosen])
            outline = np.tile(QColor(SELECTION_COLOUR).getRgbF(), (len(ends), 1))
            draw_strokes(sketch.painter, ends, outline, width + 2)
            draw_strokes(sketch.painter, ends, wire.colours[strokes.points[chosen]], width)


@dataclass(frozen=True)
class Calliper:
    """A distance that the user measured. It shows only on the surface where it was drawn."""

    surface: Surface
    start: tuple[float, float]
    stop: tuple[float, float]
    units: str

    @property
    def length(self) -> float:
        """In a straight line through the patient, since curved pictures stretch."""
        ends = [self.surface.point_at(*place) for place in (self.start, self.stop)]
        return float(np.linalg.norm(ends[1] - ends[0]))

    def paint(self, sketch: Sketch) -> None:
        ends = np.array([self.start, self.stop])
        pixels = sketch.viewport.to_screen(ends)
        sketch.line(pixels, CALLIPER, 1.3)
        Circles(ends, CALLIPER, 2.5).paint(sketch)
        text = f"{self.length:.1f} {self.units}"
        if not isinstance(self.surface, Plane):
            text += " straight"
        column, row = pixels[pixels[:, 1].argmin()].tolist()
        sketch.text(text, column, row - LINE_PIXELS + 2, CALLIPER, align=0.5)
