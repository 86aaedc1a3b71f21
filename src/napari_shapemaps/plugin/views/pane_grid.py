"""Panes in rows, of which a double click enlarges one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.plugin.views.rendering import blank_image

BORDER, BORDER_COLOUR = 2, "#2a2d34"
TOP_SHARE = 0.39
"""Of the height, for the first of two rows. The second holds the graft's length."""
WIDE = 1.6
"""In a grid this much wider than high, up to three panes stand in one row."""


class PaneGrid(QWidget):
    def __init__(self, panes: Sequence[Pane]) -> None:
        super().__init__()
        self.panes = list(panes)
        self.enlarged: list[Pane] = []
        self.in_pairs = False
        """Whether the panes of a row are there to be compared, and so are enlarged together."""
        self._rows: list[list[Pane]] = []
        self.setMinimumSize(240, 80)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        for pane in self.panes:
            pane.setParent(self)
            pane.hide()
            pane.double_clicked.connect(self._toggle_enlarged)

    @property
    def shown(self) -> list[Pane]:
        return self.enlarged or [pane for row in self._rows for pane in row]

    def show_rows(self, *rows: Sequence[Pane]) -> None:
        if (wanted := [list(row) for row in rows]) != self._rows:
            self._rows, self.enlarged = wanted, []
            self._place()

    def enlarge(self, panes: Sequence[Pane]) -> None:
        """Show only these, or all again if there are none."""
        self.enlarged = list(panes)
        self._place()

    def snapshot(self, *, on_white: bool = False) -> Callable[[float], QImage]:
        """As `Pane.snapshot`, for all the panes on screen."""
        parts = [(pane.pos(), pane.snapshot(on_white=on_white)) for pane in self.shown]
        width, height = self.width(), self.height()

        def draw(scale: float) -> QImage:
            image = blank_image(width, height, scale)
            image.fill(QColor("white" if on_white else BORDER_COLOUR))
            with QPainter(image) as painter:
                for corner, part in parts:
                    painter.drawImage(corner, part(scale))
            return image

        return draw

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(BORDER_COLOUR))

    def resizeEvent(self, event: Any) -> None:
        self._place()

    def _toggle_enlarged(self) -> None:
        pane = self.sender()
        row = next(row for row in self._rows if pane in row)
        self.enlarge([] if self.enlarged else row if self.in_pairs else [pane])

    def _place(self) -> None:
        shown, rows = self.shown, self._rows
        if self.enlarged or (len(shown) <= 3 and self.width() > WIDE * self.height()):
            rows = [shown]
        shares = [0, TOP_SHARE, 1] if len(rows) == 2 else np.linspace(0, 1, len(rows) + 1)
        tops = np.round(np.multiply(shares, self.height() + BORDER)).astype(int).tolist()
        for row, top, bottom in zip(rows, tops, tops[1:], strict=False):
            lefts = np.linspace(0, self.width() + BORDER, len(row) + 1).round().astype(int).tolist()
            for pane, left, right in zip(row, lefts, lefts[1:], strict=False):
                pane.setGeometry(QRect(left, top, right - left - BORDER, bottom - top - BORDER))
        for pane in self.panes:
            pane.setVisible(pane in shown)
