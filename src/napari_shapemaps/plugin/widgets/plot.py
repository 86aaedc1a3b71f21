"""A matplotlib chart in napari's colours."""

from collections.abc import Callable
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize, Signal
from qtpy.QtGui import QColor, QPainter

from napari_shapemaps.plugin.session import Connections, Session

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg  # isort: skip (after qtpy has chosen)


def theme_colours(session: Session) -> tuple[str, str]:
    """Background and text."""
    theme = get_theme(session.viewer.theme)
    return theme.background.as_hex(format="long"), theme.text.as_hex(format="long")


class Plot(FigureCanvasQTAgg):
    clicked = Signal(float, float)
    """In the chart's own coordinates."""

    def __init__(self, session: Session, height: int = 170) -> None:
        super().__init__(Figure(layout="constrained"))
        self._session = session
        self._drawing: Callable[[Axes], Any] | None = None
        self._cursor_x: float | None = None
        self.setMinimumHeight(height)
        self.mpl_connect("button_press_event", self._pressed)
        self._connections, self._theme = Connections(), ""

    def chart(self, drawing: Callable[[Axes], Any]) -> None:
        """Show what `drawing` draws into fresh axes."""
        self._drawing = drawing
        self._redraw()

    def hint(self, text: str) -> None:
        """Show a line of text in place of a chart."""

        def draw(axes: Axes) -> None:
            axes.set_axis_off()
            axes.text(0.5, 0.5, text, ha="center", parse_math=False)

        self.chart(draw)

    def mark(self, x: float | None) -> None:
        """Put a vertical line over the chart, which is far cheaper than drawing it again."""
        self._cursor_x = x
        self.update()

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

    def paintEvent(self, event: Any) -> None:
        super().paintEvent(event)
        if self._cursor_x is not None and self.figure.axes:
            axes, ratio = self.figure.axes[0], self.devicePixelRatioF()
            x = round(axes.transData.transform((self._cursor_x, 0))[0] / ratio)
            bottom, top = (round(self.height() - y / ratio) for y in axes.bbox.intervaly)
            painter = QPainter(self)
            painter.setPen(QColor(theme_colours(self._session)[1]))
            painter.drawLine(x, top, x, bottom)
            painter.end()

    def _redraw(self) -> None:
        if self._drawing is None:
            return
        self._theme = self._session.viewer.theme
        background, text = theme_colours(self._session)
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: Any = {"axes.facecolor": background, "font.size": 8, **dict.fromkeys(inked, text)}
        self.figure.clear()
        self.figure.set_facecolor(background)
        with rc_context(style):
            axes = self.figure.add_subplot()
            axes.tick_params(colors=text, labelsize=8)  # ticks are made later, outside this style
            self._drawing(axes)
        self.draw_idle()

    def _pressed(self, event: Any) -> None:
        if event.inaxes is not None:
            self.clicked.emit(float(event.xdata), float(event.ydata))
