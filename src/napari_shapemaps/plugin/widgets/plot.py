"""A matplotlib chart in napari's colours."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.text import Text
from napari.utils.theme import get_theme
from qtpy.QtCore import QPointF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QMenu

from napari_shapemaps.plugin.session import Connections, Session, ask_where
from napari_shapemaps.progress import Progress
from napari_shapemaps.report import charts

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg  # isort: skip (after qtpy has chosen)

FONT_SIZE = 8
CHART_FILES = "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"

Drawing = Callable[[Axes], Any]


def theme_colours(session: Session) -> tuple[str, str]:
    """Background and text."""
    theme = get_theme(session.viewer.theme)
    return theme.background.as_hex(format="long"), theme.text.as_hex(format="long")


def save_chart_asking(session: Session, parent: Any, drawing: Drawing, title: str) -> None:
    """Ask for a file, and write the chart there on white."""
    name = "-".join(title.lower().split()) + ".svg"
    if (path := ask_where(parent, "Save the chart", name, CHART_FILES)) is None:
        return

    def write(_: Progress) -> str:
        charts.save_chart(drawing, path)
        return f"Wrote {path.name}."

    session.jobs.start("Writing the chart", write, session.say, keep=True)


class Plot(FigureCanvasQTAgg):
    """A chart that follows the theme, says where it was clicked, and can be saved."""

    clicked = Signal(float, float)
    """In the chart's own coordinates, and not on a ring's mark."""
    ring_clicked = Signal(int)

    def __init__(self, session: Session, height: int = 170) -> None:
        super().__init__(Figure(layout="constrained"))
        self._session, self._connections, self._theme = session, Connections(), ""
        self._drawing: Drawing | None = None
        self._picture: QImage | None = None
        self._cursor_x: float | None = None
        self._rings: Collection[int] = ()
        self.title = ""
        """Empty while there is no chart to save."""
        self.setMinimumHeight(height)

    def chart(self, drawing: Drawing, title: str = "Chart") -> None:
        """Show what `drawing` draws into fresh axes."""
        self._drawing, self.title = drawing, title
        self._redraw()

    def hint(self, text: str) -> None:
        """Show a line of text in place of a chart."""

        def draw(axes: Axes) -> None:
            axes.set_axis_off()
            axes.text(0.5, 0.5, text, ha="center", parse_math=False)

        self.chart(draw, "")

    def mark(self, x: float | None, rings: Collection[int] = ()) -> None:
        """Put a vertical line over the chart and stress some rings, without drawing it again."""
        if (x, rings) != (self._cursor_x, self._rings):
            self._cursor_x, self._rings = x, rings
            self.update()

    def nearest(self, points: np.ndarray, x: float, y: float) -> int:
        """Which of the points (n, 2) of the chart is nearest to a place, on the screen."""
        to_screen = self.figure.axes[0].transData.transform
        return int(np.nanargmin(np.linalg.norm(to_screen(points) - to_screen((x, y)), axis=1)))

    def save_asking(self) -> None:
        if self._drawing is not None:
            save_chart_asking(self._session, self, self._drawing, self.title)

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._connections.close()
        self._connections.add(self._session.theme_changed, self._redraw)
        if self._theme != self._session.viewer.theme:
            self._redraw()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._connections.close()

    def contextMenuEvent(self, event: Any) -> None:
        if self.title:
            menu = QMenu(self)
            menu.addAction("Save the chart…", self.save_asking)
            menu.exec(event.globalPos())

    def mousePressEvent(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not self.title:
            return
        axes, at = self.figure.axes[0], np.array(self.mouseEventCoords(event))
        gaps = [
            (np.nanmin(np.linalg.norm(axes.transData.transform(points) - at, axis=1)), ring)
            for ring, points in self._ring_marks()
        ]
        if gaps and min(gaps)[0] < 7 * self.devicePixelRatioF():
            self.ring_clicked.emit(min(gaps)[1])
        elif axes.bbox.contains(*at):
            self.clicked.emit(*map(float, axes.transData.inverted().transform(at)))

    def draw(self) -> None:
        """Keep the picture in the screen's format, so that moving a mark only copies it."""
        super().draw()
        pixels = np.asarray(self.buffer_rgba())
        image = QImage(pixels.data, *pixels.shape[1::-1], QImage.Format.Format_RGBA8888)
        self._picture = image.convertToFormat(QImage.Format.Format_RGB32)
        self._picture.setDevicePixelRatio(self.devicePixelRatioF())

    def resizeEvent(self, event: Any) -> None:
        self._picture = None
        super().resizeEvent(event)

    def paintEvent(self, event: Any) -> None:
        if self._picture is None:
            super().paintEvent(event)
        with QPainter(self) as painter:
            if self._picture is not None:
                painter.drawImage(0, 0, self._picture)
            if self.title:
                self._paint_marks(painter)

    def _paint_marks(self, painter: QPainter) -> None:
        axes = self.figure.axes[0]
        ink = QColor(theme_colours(self._session)[1])
        if self._cursor_x is not None:
            x = axes.transData.transform((self._cursor_x, 0))[0]
            painter.setPen(ink)
            painter.drawLine(*(self._on_widget(x, y) for y in axes.bbox.intervaly))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(ink, 2))
        for ring, points in self._ring_marks():
            if ring in self._rings:
                places = [self._on_widget(*each) for each in axes.transData.transform(points)]
                if len(places) == 1:
                    painter.drawEllipse(places[0], 7.5, 7.5)
                else:
                    painter.drawPolyline(QPolygonF(places))

    def _on_widget(self, x: float, y: float) -> QPointF:
        ratio = self.devicePixelRatioF()
        return QPointF(x / ratio, self.height() - y / ratio)

    def _ring_marks(self) -> list[tuple[int, np.ndarray]]:
        return [
            (ring, points)
            for line in self.figure.axes[0].lines
            if (ring := charts.ring_of(line)) and np.isfinite(points := line.get_xydata()).any()
        ]

    def _redraw(self) -> None:
        if self._drawing is None:
            return
        self._theme = self._session.viewer.theme
        background, text = theme_colours(self._session)
        self._picture = None
        self.figure.clear()
        self.figure.set_facecolor(background)
        axes = self.figure.add_subplot(facecolor=background)
        _ink_axes(axes, text)
        self._drawing(axes)
        for colour_bar in self.figure.axes[1:]:
            _ink_axes(colour_bar, text)
        _ink_the_rest(self.figure, background, text)
        self.draw_idle()


def _ink_axes(axes: Axes, colour: str) -> None:
    """Not through matplotlib's style, which is global: a worker may be drawing a report."""
    axes.tick_params(colors=colour, labelsize=FONT_SIZE)
    axes.spines[:].set_color(colour)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(color=colour, size=FONT_SIZE)


def _ink_the_rest(figure: Figure, background: str, colour: str) -> None:
    """What a chart has left in matplotlib's own colour or size."""
    plain = Text()
    for axes in figure.axes:
        texts = [axes.title, *axes.texts, axes.xaxis.offsetText, axes.yaxis.offsetText]
        if legend := axes.get_legend():
            legend.get_frame().set_facecolor(background)
            texts += legend.get_texts()
        for text in texts:
            if same_color(text.get_color(), plain.get_color()):
                text.set_color(colour)
            text.set_fontsize(min(float(text.get_fontsize()), FONT_SIZE))
