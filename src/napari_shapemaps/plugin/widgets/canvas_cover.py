"""A clear sheet over napari's canvas: the caption, the legend, the selection and the lasso."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QOpenGLWidget, QWidget
from skimage.measure import points_in_poly

from napari_shapemaps.colours import SELECTION_COLOUR
from napari_shapemaps.plugin.layers import (
    camera,
    expected_position,
    shown_positions,
    wire_positions,
)
from napari_shapemaps.plugin.session import Connections, Session, main_window
from napari_shapemaps.plugin.widgets.canvas_marks import MARGIN, CanvasPen
from napari_shapemaps.reformat import direction_letters

PICK_RADIUS, CLICK_SLACK = 9, 4
"""Screen pixels."""


class CanvasCover(QWidget):
    def __init__(self, session: Session, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._session, viewer = session, session.viewer
        self._lasso: list[tuple[float, float]] = []
        self._on_wire: Callable[[np.ndarray], None] | None = None
        self._pointed: tuple[np.ndarray, ...] = ()
        self._hold_mouse(False)
        self._connections = Connections()
        for signal in (
            *(session.study_changed, session.view_changed, session.selection_changed),
            *(
                session.document.saved,
                session.scene.drawn,
                viewer.dims.events.point,
                viewer.scene.camera.events,
            ),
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

    def ask_for_wire(self, prompt: str, then: Callable[[np.ndarray], None]) -> None:
        """Give the next click on the wire to `then`, as a point in the device's own phase."""
        self._on_wire = then
        self._hold_mouse(True)
        self._session.say(prompt)

    def point_out(self, wires: tuple[np.ndarray, ...] = ()) -> None:
        """Trace metal that is no part of the device, until the study changes."""
        self._pointed = wires
        self.update()

    def paint_figure(self, pen: CanvasPen, phase_name: str) -> None:
        """What belongs in an exported picture too. The case's name does not."""
        self._paint_scene(pen, [phase_name])

    def paintEvent(self, _: Any) -> None:
        session = self._session
        if not (self._connections and (session.study.scan or session.study.landmarks)):
            return
        painter = QPainter(self)
        background = QColor.fromRgbF(*session.viewer.canvas.background_color)
        pen = CanvasPen(painter, (self.width(), self.height()), background)
        self._paint_selection(pen)
        self._paint_scene(pen, [session.document.title, session.example_name])
        if value := self._value_under_pointer():
            pen.text(value, self.width() - MARGIN, MARGIN + 6, 1)
        if self._lasso:
            pen.line(np.array([*self._lasso, self._lasso[0]]), pen.ink.name(), dashed=True)
        painter.end()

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
        path, then, session = np.array(self._lasso), self._on_wire, self._session
        self._lasso, self._on_wire = [], None
        self._hold_mouse(False)
        session.say("")
        if then is not None and len(path):
            if (index := self._wire_at(path[0])) is None:
                session.say("There was no wire under the cursor, so nothing has changed.")
            else:
                then(session.study.need_device().points[index])
        elif len(path) > 2 and session.study.landmarks is not None:
            inside = [points_in_poly(each[:, :2], path) for each in self._landmark_pixels()]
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

    def _clicked(self, viewer: Any, event: Any) -> Iterator[None]:
        """A click, as opposed to a drag, selects the ring under it. With Shift or Ctrl, adds it."""
        session, start, active = self._session, np.array(event.pos), viewer.layers.selection.active
        is_looking = active is None or active.mode == "pan_zoom"
        if not self._connections or event.button != 1 or not is_looking or not session.study.device:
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

    def _wire_at(self, pixel: np.ndarray) -> int | None:
        """The index of the foremost point of the wire that is in sight at a pixel."""
        pixels = self._wire_pixels()
        gaps = np.linalg.norm(pixels[:, :2] - pixel, axis=1)
        near = np.flatnonzero(gaps < PICK_RADIUS)
        if not near.size:
            return None
        near = near[gaps[near] < gaps[near].min() + 2]
        return int(near[pixels[near, 2].argmin()])

    def _wire_pixels(self) -> np.ndarray:
        session = self._session
        magnification = session.view.magnification if session.navigator.in_3d else 1.0
        points = wire_positions(session.study, magnification)[session.example]
        pixels = self._pixels(session.frame.to_view(points))
        return np.where(np.asarray(session.colours.wire)[:, 3:] > 0, pixels, np.nan)

    def _landmark_pixels(self) -> list[np.ndarray]:
        """(landmark, 3) on the data and, if it is shown, in the shape map."""
        session, shape_map = self._session, self._session.layers.get("map")
        coords = shown_positions(session.study, session.view)
        example = min(session.example, len(coords) - 1)
        places = [session.frame.to_view(coords[example], example)]
        if shape_map is not None and shape_map.visible and len(shape_map.data) == coords.shape[1]:
            places.append(shape_map.data)
        return [self._pixels(points) for points in places]

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        """NaN for points that are not in the slice."""
        viewer = self._session.viewer
        pixels, dims = camera.project(viewer, points), viewer.dims
        if dims.ndisplay == 2 and points.shape[-1] == 3:
            pixels[np.abs(pixels[:, 2]) > dims.margin_left[dims.order[-3]]] = np.nan
        return pixels

    def _paint_scene(self, pen: CanvasPen, caption: list[str]) -> None:
        session, frame = self._session, self._session.frame
        magnification = session.view.magnification
        pen.caption([*caption, f"Motion ×{magnification:g}" * (magnification != 1)])
        pen.legend(session.colours.legend)
        if (shape_map := session.layers.get("map")) is not None and shape_map.visible:
            pixels = camera.project(session.viewer, shape_map.data)
            middle = (pixels[:, 0].min() + pixels[:, 0].max()) / 2
            pen.text(shape_map.name, middle, pixels[:, 1].max() + 22, 0.5)
        volumes, dims = session.study.volumes, session.viewer.dims
        displayed = np.array(dims.displayed) - dims.ndim
        if volumes is not None and volumes.units != "px" and displayed.min() >= -frame.n_dims:
            ways = np.zeros((2, frame.n_dims))
            ways[:, displayed] = camera.camera_axes(session.viewer)[:2]
            ways = frame.from_view(ways) - frame.from_view(0 * ways)
            ways = np.pad(ways, [(0, 0), (0, 3 - ways.shape[1])])
            pen.letters(*(direction_letters(way) for way in (*ways, *-ways)))

    def _paint_selection(self, pen: CanvasPen) -> None:
        session, study, selection = self._session, self._session.study, self._session.selection
        for wire in self._pointed:
            pixels = camera.project(session.viewer, session.frame.to_view(wire))
            pen.line(pixels, pen.ink.name(), dashed=True)
        on_tubes = bool(selection.rings) and session.navigator.in_3d and not session.view.editing
        if on_tubes:
            self._paint_rings(pen)
        if study.landmarks is None or not selection.landmarks.size:
            return
        for pixels in self._landmark_pixels()[on_tubes:]:
            chosen = pixels[selection.landmarks]
            pen.outline(chosen, 7 if len(chosen) < 3 else 4, SELECTION_COLOUR)
        example = min(session.example, study.landmarks.n_examples - 1)
        if (
            len(selection.landmarks) == 1
            and study.landmarks.missing[example, selection.landmarks[0]]
        ):
            expected = expected_position(study.landmarks, example, selection.landmarks[0])
            if expected is not None:
                pixel = camera.project(
                    session.viewer, session.frame.to_view(expected[None], example)
                )
                pen.circle(pixel[0], 12, SELECTION_COLOUR)
                pen.text("expected here", pixel[0, 0] + 19, pixel[0, 1])

    def _paint_rings(self, pen: CanvasPen) -> None:
        device, rings = self._session.study.need_device(), self._session.selection.rings
        pixels = self._wire_pixels()
        ends = np.cumsum([len(wire) for wire in device.wires])[:-1]
        for line, ring in zip(np.split(pixels, ends), device.wire_rings, strict=True):
            if ring in rings:
                pen.line(line[~np.isnan(line[:, 0])], pen.selection)
        own = pixels[(device.point_rings == rings[0]) & ~np.isnan(pixels[:, 0])]
        if len(rings) == 1 and len(own):
            # On the outer side, or one limb's name would lie on the other limb.
            level = pixels[np.abs(pixels[:, 1] - own[:, 1].mean()) <= np.ptp(own[:, 1]), 0]
            on_left = own[:, 0].mean() <= level.mean() + 1
            x = own[:, 0].min() - 10 if on_left else own[:, 0].max() + 10
            pen.text(device.rings[rings[0] - 1].name, x, own[:, 1].mean(), float(on_left))

    def _value_under_pointer(self) -> str:
        session, layer = self._session, self._session.layers.get("scan")
        if layer is None or session.navigator.in_3d or not self.parentWidget().underMouse():
            return ""
        value = layer.get_value(session.viewer.cursor.position, world=True)
        is_ct = session.study.need_scan().whole.modality == "CT"
        return "" if value is None else f"{value:.0f} HU" if is_ct else f"{value:.4g}"
