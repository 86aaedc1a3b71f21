"""A clear sheet over napari's canvas: the caption, the legend, the selection and the mouse."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QOpenGLWidget, QWidget
from skimage.measure import points_in_poly

from napari_shapemaps.plugin.layers import (
    camera,
    value_text,
)
from napari_shapemaps.plugin.session import Connections, Session, main_window
from napari_shapemaps.plugin.widgets.canvas_painting import MARK_WIDTH, paint_canvas
from napari_shapemaps.plugin.widgets.canvas_pixels import landmark_pixels, pixels_of, wire_pixels
from napari_shapemaps.plugin.widgets.sketch import Sketch

PICK_RADIUS, CLICK_SLACK = 9, 4
"""Screen pixels."""


class CanvasCover(QWidget):
    """It lets the mouse through, except for a lasso or a click that has been asked for."""

    def __init__(self, session: Session, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._session, viewer = session, session.viewer
        self._lasso: list[tuple[float, float]] = []
        self._on_wire: tuple[Callable[[int], None], np.ndarray | None] | None = None
        self._pointed: tuple[np.ndarray, ...] = ()
        self._hold_mouse(False)
        self._connections = Connections()
        for signal in (
            *(session.study_changed, session.view_changed, session.selection_changed),
            *(session.document.saved, session.scene.drawn),
            *(viewer.dims.events.point, viewer.scene.camera.events),
        ):
            self._connections.add(signal, self._redraw)
        self._connections.add(viewer.cursor.events.position, self._redraw_value)
        self._connections.add(session.study_changed, self.point_out)
        self._connections.add(viewer.layers.events.removing, self._claim_context)
        self._connections.add(session.closed, self._let_go)
        viewer.mouse_drag_callbacks.append(self._clicked)
        canvas.installEventFilter(self)
        self.resize(canvas.size())
        self.show()

    @staticmethod
    def of(session: Session) -> "CanvasCover | None":
        """The one cover of a viewer, made on first use. None where there is no window."""
        window = main_window(session.viewer)
        canvas = window and window.centralWidget().findChild(QOpenGLWidget)
        return canvas and (canvas.findChild(CanvasCover) or CanvasCover(session, canvas))

    def start_lasso(self) -> None:
        self._hold_mouse(True)
        self._session.say("Draw around the landmarks to select. Shift adds to the selection.")

    def ask_for_wire(
        self, prompt: str, then: Callable[[int], None], points: np.ndarray | None = None
    ) -> None:
        """Give `then` the index of the next point that is clicked, of the wire or of `points`."""
        self._on_wire = then, points
        self._hold_mouse(True)
        self._session.say(prompt)

    def point_out(self, wires: tuple[np.ndarray, ...] = ()) -> None:
        """Trace metal that is no part of the device, until the study changes."""
        self._pointed = wires
        self.update()

    def paintEvent(self, _: Any) -> None:
        session = self._session
        if not (self._connections and (session.study.scan or session.study.landmarks)):
            return
        on_white = QColor.fromRgbF(*session.viewer.canvas.background_color).lightness() >= 128
        with QPainter(self) as painter:
            sketch = Sketch(painter, self.width(), self.height(), on_white=on_white)
            caption = [session.document.title, session.example_name]
            paint_canvas(sketch, session, caption, selection=True)
            for wire in self._pointed:
                pixels = camera.project(session.viewer, session.frame.to_view(wire))
                sketch.line(pixels, sketch.ink, MARK_WIDTH, dashed=True)
            if value := self._value_under_pointer():
                sketch.text(value, self.width(), sketch.row(0), align=1)
            if self._lasso:
                sketch.line([*self._lasso, self._lasso[0]], sketch.ink, MARK_WIDTH, dashed=True)

    def eventFilter(self, canvas: QObject, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False

    def mousePressEvent(self, event: Any) -> None:
        self._lasso = [(event.pos().x(), event.pos().y())]

    def mouseMoveEvent(self, event: Any) -> None:
        if self._lasso and self._on_wire is None:
            self._lasso.append((event.pos().x(), event.pos().y()))
            self.update()

    def mouseReleaseEvent(self, event: Any) -> None:
        path, asked, session = np.array(self._lasso), self._on_wire, self._session
        self._lasso, self._on_wire = [], None
        self._hold_mouse(False)
        session.say("")
        if asked is not None and len(path):
            if (index := self._wire_at(path[0], asked[1])) is None:
                session.say("There was no wire under the cursor, so nothing has changed.")
            else:
                asked[0](index)
        elif len(path) > 2 and session.study.landmarks is not None:
            inside = [points_in_poly(each[:, :2], path) for each in landmark_pixels(session)]
            chosen = np.flatnonzero(np.any(inside, axis=0) & session.colours.shown)
            adds = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            session.select(np.r_[session.selection.landmarks, chosen] if adds else chosen)
        self.update()

    def _hold_mouse(self, holds: bool) -> None:
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not holds)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def _redraw(self, *_: Any) -> None:
        self.update()

    def _redraw_value(self) -> None:
        if not self._session.navigator.in_3d:
            self.update(self.width() - 120, 0, 120, 30)

    def _claim_context(self) -> None:
        """napari frees a layer's textures in any OpenGL context, even another window's."""
        self.parentWidget().makeCurrent()

    def _let_go(self) -> None:
        self._connections.close()
        self._session.viewer.mouse_drag_callbacks.remove(self._clicked)

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        """A click, as opposed to a drag, selects the ring under it. With Shift or Ctrl, adds it."""
        session, start, active = self._session, np.array(event.pos), viewer.layers.selection.active
        is_looking = active is None or active.mode == "pan_zoom"
        if event.button != 1 or not is_looking or not session.study.device:
            return
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > CLICK_SLACK:
                return
            yield
        device, index = session.study.need_device(), self._wire_at(start)
        ring = 0 if index is None else int(device.point_rings[index])
        if ring:
            kept = session.selection.rings if event.modifiers else ()
            session.select_rings([*kept, ring], move=session.navigator.in_3d)
        elif index is not None:
            session.selection.select_nearest_place(device.points[index])
            session.move_crosshair(device.points[index])
        elif not event.modifiers:
            session.select([])

    def _wire_at(self, pixel: np.ndarray, points: np.ndarray | None = None) -> int | None:
        """The index of the foremost point of the wire that is in sight at a pixel."""
        session = self._session
        pixels = (
            wire_pixels(session)
            if points is None
            else pixels_of(session, session.frame.to_view(points))
        )
        gaps = np.linalg.norm(pixels[:, :2] - pixel, axis=1)
        near = np.flatnonzero(gaps < PICK_RADIUS)
        if not near.size:
            return None
        near = near[gaps[near] < gaps[near].min() + 2]
        return int(near[pixels[near, 2].argmin()])

    def _value_under_pointer(self) -> str:
        session, layer = self._session, self._session.layers.get("scan")
        if layer is None or session.navigator.in_3d or not self.parentWidget().underMouse():
            return ""
        value = layer.get_value(session.viewer.cursor.position, world=True)
        return "" if value is None else value_text(float(value), session.study.need_scan().volumes)
