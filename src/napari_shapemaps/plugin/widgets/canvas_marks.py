"""Words and marks over napari's canvas. Qt paints them, so none of them draws the scan again."""

import re
from itertools import groupby

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import (
    QColor,
    QFont,
    QImage,
    QLinearGradient,
    QPainter,
    QPainterPath,
    QPen,
    QPolygonF,
)

from napari_shapemaps.colours import SELECTION_COLOUR
from napari_shapemaps.plugin.layers import Legend

MARGIN, LINE, CHIP, BAR = 10, 17, 15, 150
"""Pixels."""
MOST_LEGEND_ROWS, CHIPS_IN_ROW = 10, 14
_NUMBERED = re.compile(r"(.+) (\d{1,2})")


class CanvasPen:
    """Paints on a canvas of a size, in an ink that stands out from its background."""

    def __init__(self, painter: QPainter, size: tuple[int, int], background: QColor) -> None:
        self._painter, (self.width, self.height) = painter, size
        self.ink = QColor("#e8e8e8" if background.lightness() < 128 else "#202020")
        self.selection = SELECTION_COLOUR if background.lightness() < 128 else self.ink.name()
        """For a selected wire, which in white would vanish on a light canvas."""
        self._halo = QColor(background)
        self._halo.setAlpha(170)
        font = QFont(painter.font())
        font.setPixelSize(12)
        painter.setFont(font)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def text(self, text: str, x: float, y: float, anchor: float = 0.0) -> None:
        """One line, with its middle at height `y` and the share `anchor` of it left of `x`."""
        painter, width = self._painter, self._width(text)
        box = QRectF(x - anchor * width - 3, y - 8, width + 6, 16)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self._halo)
        painter.drawRoundedRect(box, 3, 3)
        painter.setPen(self.ink)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def caption(self, lines: list[str]) -> None:
        for row, line in enumerate(filter(None, lines)):
            self.text(line, MARGIN, MARGIN + 6 + LINE * row)

    def letters(self, right: str, top: str, left: str, bottom: str) -> None:
        self.text(right, self.width - MARGIN, self.height / 2, 1)
        self.text(left, MARGIN, self.height / 2)
        self.text(top, self.width / 2, MARGIN + 6, 0.5)
        self.text(bottom, self.width / 2, self.height - MARGIN - 6, 0.5)

    def line(self, pixels: np.ndarray, colour: str, *, dashed: bool = False) -> None:
        self._painter.setPen(_pen(colour, dashed=dashed))
        self._painter.drawPolyline(_polygon(pixels))

    def circle(self, pixel: np.ndarray, radius: float, colour: str) -> None:
        """Dashed, with a dark rim that keeps it in sight on bright metal."""
        path = QPainterPath()
        path.addEllipse(QPointF(*pixel[:2]), radius, radius)
        self._painter.strokePath(path, QPen(QColor(0, 0, 0, 150), 3.5))
        self._painter.strokePath(path, _pen(colour, dashed=True))

    def outline(self, pixels: np.ndarray, radius: float, colour: str) -> None:
        """Around dots: one line for those that touch, so that their colours stay in sight."""
        inside = (pixels[:, :2] > -radius) & (pixels[:, :2] < (self.width, self.height))
        dots = np.unique(np.round(pixels[inside.all(1), :2]), axis=0)
        if not len(dots):
            return
        corner, ratio = dots.min(0) - radius - 3, self._painter.device().devicePixelRatioF()
        size = np.ceil(ratio * (dots.max(0) + radius + 3 - corner)).astype(int).tolist()
        image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(ratio)
        image.fill(0)
        painter, points = QPainter(image), _polygon(dots - corner)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
        for ink, reach in (
            (QColor(0, 0, 0, 150), 2.5),
            (QColor(colour), 1.5),
            (QColor(0, 0, 0, 0), 0),
        ):
            painter.setPen(
                QPen(ink, 2 * (radius + reach), Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap)
            )
            painter.drawPoints(points)
        painter.end()
        self._painter.drawImage(QPointF(*corner), image)

    def legend(self, legend: Legend) -> None:
        """In the lower left corner."""
        if legend.colormap:
            self._colour_bar(legend)
            return
        rows = _legend_rows(legend)
        if len(rows) > MOST_LEGEND_ROWS:
            rows = [
                *rows[: MOST_LEGEND_ROWS - 1],
                (f"and {len(rows) - MOST_LEGEND_ROWS + 1} more", []),
            ]
        indent = max((self._width(name) for name, _ in rows), default=0) + 7
        for row, (name, chips) in enumerate(reversed(rows)):
            y = self.height - MARGIN - 8 - (LINE + 1) * row
            self.text(name, MARGIN, y)
            for place, (number, colour) in enumerate(chips):
                self._chip(number, QColor(colour), MARGIN + indent + (CHIP + 2) * place, y)

    def _chip(self, number: str, colour: QColor, x: float, y: float) -> None:
        painter, box = self._painter, QRectF(x, y - CHIP / 2, CHIP, CHIP)
        painter.save()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(box, 3, 3)
        font = QFont(painter.font())
        font.setPixelSize(10)
        painter.setFont(font)
        is_light = 0.3 * colour.red() + 0.59 * colour.green() + 0.11 * colour.blue() > 110
        painter.setPen(QColor("black" if is_light else "white"))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, number)
        painter.restore()

    def _colour_bar(self, legend: Legend) -> None:
        y, shares = self.height - MARGIN - 8, np.linspace(0, 1, 17)
        low, high = sorted(legend.limits)
        shades = QLinearGradient(MARGIN, 0, MARGIN + BAR, 0)
        for share, rgba in zip(shares, legend.colours_at(low + shares * (high - low)), strict=True):
            shades.setColorAt(share, QColor.fromRgbF(*rgba))
        self._painter.fillRect(QRectF(MARGIN, y - 20, BAR, 10), shades)
        self.text(legend.title, MARGIN, y - 31)
        self.text(f"{low:.3g}", MARGIN, y)
        self.text(f"{high:.3g}", MARGIN + BAR, y, 1)

    def _width(self, text: str) -> int:
        return self._painter.fontMetrics().horizontalAdvance(text)


def _polygon(pixels: np.ndarray) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in pixels[:, :2].tolist()])


def _pen(colour: str, *, dashed: bool) -> QPen:
    return QPen(QColor(colour), 1.6, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)


def _legend_rows(legend: Legend) -> list[tuple[str, list[tuple[str, str]]]]:
    """Names that only count on, as "left limb 1" and "left limb 2" do, share a row of chips."""
    entries = [
        (*match.groups(), colour) if (match := _NUMBERED.fullmatch(name)) else (name, "", colour)
        for name, colour in legend.swatches
    ]
    rows = []
    for name, group in groupby(entries, key=lambda entry: entry[0]):
        chips = [(number, colour) for _, number, colour in group]
        starts = range(0, len(chips), CHIPS_IN_ROW)
        rows += [(name[:24], chips[start : start + CHIPS_IN_ROW]) for start in starts]
    return rows
