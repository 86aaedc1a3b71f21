"""What all widgets are made of."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, TypeVar

from qtpy.QtCore import QSignalBlocker, QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_shapemaps.plugin.session import Connections, Session, session_of
from napari_shapemaps.plugin.widgets.canvas_cover import CanvasCover
from napari_shapemaps.plugin.widgets.window_layout import place_dock

Part = TypeVar("Part")

PLUGIN, PANEL = "napari-shapemaps", "Guided analysis"
DOCK_WIDTH = 400
PROBLEM_STYLE = "border-left: 3px solid #d55e00; padding-left: 6px;"


class Section(QWidget):
    """A part of a dock that shows something of the session.

    It is connected to the session only while it is on screen, and catches up when it comes back.
    Signals of its own children need no such care, since Qt deletes them together.
    """

    refreshed = Signal()

    def __init__(self, session: Session, *signals: Any) -> None:
        """`refresh` is called after the study has changed, and after any of `signals`."""
        super().__init__()
        self.session = session
        self.rows = QVBoxLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setSpacing(5)
        self._listened: list[tuple[Any, Callable[..., Any]]] = []
        self._connections = Connections()
        for signal in (session.study_changed, *signals):
            self.listen(signal, self.request_refresh)

    def listen(self, signal: Any, slot: Callable[..., Any]) -> None:
        """Have `slot` called on a signal from outside, for as long as this is on screen."""
        self._listened.append((signal, slot))
        if self._connections:
            self._connections.add(signal, slot)

    def refresh(self) -> None:
        raise NotImplementedError

    def add(self, *widgets: QWidget, stretch: int = 0) -> QWidget:
        """Add a row, and return it so that it can be hidden."""
        added = widgets[0] if len(widgets) == 1 else row(*widgets)
        self.rows.addWidget(added, stretch)
        return added

    def request_refresh(self, *_: Any) -> None:
        if self._connections:
            with self.session.reporting():
                self.refresh()
            self.refreshed.emit()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        if not self._connections:
            for signal, slot in self._listened:
                self._connections.add(signal, slot)
            self.request_refresh()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._connections.close()


class Status(Section):
    """Progress with Cancel while something runs, and otherwise the latest message."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.messages.said, session.jobs.busy_changed)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop, and keep everything as it was.", session.jobs.cancel)
        self.cancel.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.running = self.add(self.bar, self.cancel)
        self.message = note()
        self.add(self.message)
        self.setMinimumHeight(self.cancel.sizeHint().height())  # so that nothing below jumps
        self.listen(session.jobs.progressed, self._show_progress)

    def refresh(self) -> None:
        messages = self.session.messages
        self.running.setVisible(self.session.jobs.busy)
        set_note(self.message, messages.text, problem=messages.is_problem)

    def _show_progress(self, done: float, step: str) -> None:
        self.bar.setValue(round(100 * done))
        self.bar.setFormat(step)


class Dock(QWidget):
    """Sections in a dock of their own. Subclasses list them, and the manifest names those."""

    sections: ClassVar[tuple[Callable[[Session], QWidget], ...]] = ()

    side: ClassVar[str] = "right"
    tall: ClassVar[bool] = True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._placed = False
        self.session = session_of(napari_viewer)
        self.session.opener.take()
        CanvasCover.of(self.session)
        self.parts = [make(self.session) for make in self.sections]
        self.status = Status(self.session)
        self.rows = QVBoxLayout(self)
        self.rows.setContentsMargins(4, 4, 4, 4)
        self.rows.setSpacing(5)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.arrange()

    def arrange(self) -> None:
        self.rows.addWidget(page(*self.parts), 1)
        self.rows.addWidget(self.status)

    def part(self, kind: type[Part]) -> Part:
        return next(part for part in self.parts if isinstance(part, kind))

    def sizeHint(self) -> QSize:
        return QSize(DOCK_WIDTH, 560 if self.tall else 180)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        own, window = self.parentWidget(), self.window()
        if not self._placed and isinstance(own, QDockWidget) and isinstance(window, QMainWindow):
            self._placed = True
            others = [
                (other, dock)
                for other in window.findChildren(QDockWidget)
                if other is not own and other.isVisible() and (dock := other.findChild(Dock))
            ]
            beside = [
                other
                for other, dock in others
                if dock.side == self.side and (self.tall or dock.tall)
            ]
            # Later, because napari is still adding the dock.
            QTimer.singleShot(0, partial(place_dock, window, own, self.side, beside, window.size()))


def open_dock(viewer: Any, name: str = PANEL) -> Any:
    """Bring one of the manifest's docks to the front, and return its widget."""
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    dock.show()
    dock.raise_()
    return widget


class Fold(QWidget):
    """Widgets that are out of sight until their title is clicked."""

    def __init__(self, title: str, *content: QWidget) -> None:
        super().__init__()
        self._title, self._content = title, QWidget()
        self.toggle = QPushButton()
        self.toggle.setCheckable(True)
        self.toggle.setStyleSheet("text-align: left; border: none; padding: 2px; background: none;")
        self.toggle.toggled.connect(self._show)
        self.rows, outer = QVBoxLayout(self._content), QVBoxLayout(self)
        for layout, widgets in ((self.rows, content), (outer, (self.toggle, self._content))):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)
            for widget in widgets:
                layout.addWidget(widget)
        self._show(False)

    def _show(self, is_open: bool) -> None:
        self.toggle.setText(f"{'▾' if is_open else '▸'} {self._title}")
        self._content.setVisible(is_open)


def page(*sections: QWidget) -> QScrollArea:
    """Sections from the top down, which scroll rather than stretch the window."""
    content = QWidget()
    layout = QVBoxLayout(content)
    layout.setContentsMargins(3, 5, 3, 3)
    layout.setSpacing(6 if any(map(_grows, sections)) else 12)
    for section in sections:
        layout.addWidget(section, _grows(section))
    if not any(map(_grows, sections)):
        layout.addStretch()
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumWidth(DOCK_WIDTH - 24)
    return area


def _grows(section: QWidget) -> int:
    layout = section.layout()
    return sum(map(layout.stretch, range(layout.count()))) if isinstance(layout, QVBoxLayout) else 0


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        is_caption = isinstance(widget, QLabel) and not widget.wordWrap()
        is_fixed = widget.sizePolicy().horizontalPolicy() == QSizePolicy.Policy.Fixed
        layout.addWidget(widget, 0 if is_caption or is_fixed else 1)
    return holder


def button(text: str, tooltip: str, action: Callable[[], Any] | None = None) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    if action is not None:
        made.clicked.connect(lambda *_: action())
    return made


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold;")
    return label


def note(text: str = "") -> QLabel:
    """Wrapping text, in which names that users typed are never markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def set_note(label: QLabel, text: str, *, problem: bool = False) -> None:
    label.setText(text)
    label.setVisible(bool(text))
    if label.styleSheet() != (style := PROBLEM_STYLE * problem):
        label.setStyleSheet(style)


def chooser(tooltip: str, action: Callable[[], Any]) -> QComboBox:
    """A drop-down that calls `action` when the choice changes, and never widens the dock."""
    box = QComboBox()
    box.setToolTip(tooltip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.currentIndexChanged.connect(lambda *_: action())
    return box


def set_choices(box: QComboBox, choices: Iterable[tuple[str, Any]], current: Any = ...) -> None:
    """Replace the (text, value) choices silently. The chosen value stays, or becomes `current`."""
    choices, value = list(choices), box.currentData() if current is ... else current
    with QSignalBlocker(box):
        if choices != [(box.itemText(n), box.itemData(n)) for n in range(box.count())]:
            box.clear()
            for text, data in choices:
                box.addItem(text, data)
        box.setCurrentIndex(next((n for n, (_, data) in enumerate(choices) if data == value), 0))


def set_silently(widget: Any, value: Any) -> None:
    with QSignalBlocker(widget):
        (widget.setChecked if isinstance(value, bool) else widget.setValue)(value)
