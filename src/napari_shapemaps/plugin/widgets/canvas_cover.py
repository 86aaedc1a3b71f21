"""A clear sheet over napari's canvas: the caption, the legend, the selection and the mouse."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QOpenGLWidget, QWidget
from skimage.measure import points_in_poly

from napari_shapemaps.colours import SELECTION_COLOUR
from napari_shapemaps.plugin.layers import (
    CAPTION,
    camera,
    expected_position,
    shown_positions,
    value_text,
    wire_positions,
)
from napari_shapemaps.plugin.session import Connections, Session, main_window
from napari_shapemaps.plugin.widgets.sketch import INK, STROKE_PIXELS, Sketch, draw_wire
from napari_shapemaps.reformat import Plane, WireStrokes, wire_strokes

PICK_RADIUS, CLICK_SLACK = 9, 4
"""Screen pixels."""
MARK_WIDTH = 1.6


class CanvasCover(QWidget):
    """Also draws the wire in slices, where a layer for it would slow down every step."""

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

    def paint_figure(self, sketch: Sketch, caption: list[str], *, selection: bool = False) -> None:
        """What belongs in an exported picture too, and with `selection` also what is selected."""
        session, viewer = self._session, self._session.viewer
        strokes, zoom = self._strokes_in_slice(), viewer.scene.camera.zoom
        if strokes is not None:
            draw_wire(sketch.painter, strokes.ends, self._wire_colours[strokes.points], zoom)
        if selection:
            self._paint_selection(sketch, strokes)
        factor = session.view.magnification
        lines = {line: INK for line in (*caption, f"Motion ×{factor:g}" * (factor != 1)) if line}
        for layer in viewer.layers:
            if layer.visible and CAPTION in layer.metadata:
                lines[layer.name] = layer.metadata[CAPTION]
        sketch.caption(list(lines), list(lines.values()))
        sketch.legend(session.colours.legend)
        self._paint_letters(sketch)
        if (shape_map := session.layers.get("map")) is not None and shape_map.visible:
            pixels = camera.project(viewer, shape_map.data)  # it has no millimetres, so no bar
            middle = (pixels[:, 0].min() + pixels[:, 0].max()) / 2
            sketch.text(shape_map.name, middle, pixels[:, 1].max() + 22, align=0.5)
        elif session.frame.units != "pixel" and not viewer.canvas.overlays.scale_bar.visible:
            sketch.scale_bar(zoom, session.frame.units)

    def paintEvent(self, _: Any) -> None:
        session = self._session
        if not (self._connections and (session.study.scan or session.study.landmarks)):
            return
        on_white = QColor.fromRgbF(*session.viewer.canvas.background_color).lightness() >= 128
        with QPainter(self) as painter:
            sketch = Sketch(painter, self.width(), self.height(), on_white=on_white)
            self.paint_figure(
                sketch, [session.document.title, session.example_name], selection=True
            )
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
        frame = self._session.frame
        pixels = self._wire_pixels() if points is None else self._pixels(frame.to_view(points))
        gaps = np.linalg.norm(pixels[:, :2] - pixel, axis=1)
        near = np.flatnonzero(gaps < PICK_RADIUS)
        if not near.size:
            return None
        near = near[gaps[near] < gaps[near].min() + 2]
        return int(near[pixels[near, 2].argmin()])

    @property
    def _wire_colours(self) -> np.ndarray:
        return np.asarray(self._session.colours.wire)

    def _wire_pixels(self) -> np.ndarray:
        session = self._session
        magnification = session.view.magnification if session.navigator.in_3d else 1.0
        points = wire_positions(session.study, magnification)[session.example]
        pixels = self._pixels(session.frame.to_view(points))
        pixels[self._wire_colours[:, 3] == 0] = np.nan
        return pixels

    def _strokes_in_slice(self) -> WireStrokes | None:
        """The wire where it passes through napari's slice, in pixels."""
        session, dims = self._session, self._session.viewer.dims
        study, view, axes = session.scene.study, session.view, np.array(dims.order[-3:]) - dims.ndim
        is_wanted = "wire" in view.overlays and not (view.editing or session.navigator.in_3d)
        if not is_wanted or study.device is None or study.volumes is None or axes.min() < -3:
            return None
        middle, right, down = np.zeros((3, 3))
        middle[axes] = dims.point[axes[0]], *session.viewer.scene.camera.center[-2:]
        right[axes[1:]], down[axes[1:]] = camera.camera_axes(session.viewer) * [[1], [-1]]
        zoom, reach = session.viewer.scene.camera.zoom, float(study.volumes.spacing.min())
        strokes = wire_strokes(
            study.device,
            Plane.of(middle, right, down),
            points=session.frame.to_view(wire_positions(study)[session.example]),
            depths=(-reach, reach),
            step=STROKE_PIXELS / zoom,
        )
        centre = np.divide(session.viewer.canvas.size[::-1], 2)
        strokes = WireStrokes(strokes.ends * zoom + centre, strokes.points)
        return strokes.where(self._wire_colours[strokes.points, 3] > 0)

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

    def _paint_letters(self, sketch: Sketch) -> None:
        session, frame, dims = self._session, self._session.frame, self._session.viewer.dims
        volumes, displayed = session.study.volumes, np.array(dims.displayed) - dims.ndim
        if volumes is not None and volumes.units != "px" and displayed.min() >= -frame.n_dims:
            points = np.zeros((3, frame.n_dims))
            points[1:, displayed] = camera.camera_axes(session.viewer)[:2]
            origin, right, up = frame.from_view(points)
            sketch.edge_letters(right - origin, origin - up)

    def _paint_selection(self, sketch: Sketch, strokes: WireStrokes | None) -> None:
        session, study, selection = self._session, self._session.study, self._session.selection
        for wire in self._pointed:
            pixels = camera.project(session.viewer, session.frame.to_view(wire))
            sketch.line(pixels, sketch.ink, MARK_WIDTH, dashed=True)
        on_tubes = session.navigator.in_3d and not session.view.editing
        on_wire = bool(selection.rings) and (on_tubes or strokes is not None)
        if on_wire and strokes is not None:
            chosen = strokes.on_rings(study.need_device(), selection.rings)
            zoom = session.viewer.scene.camera.zoom
            sketch.selected_wire(chosen.ends, self._wire_colours[chosen.points], zoom)
            return
        if on_wire:
            self._paint_rings(sketch)
        if study.landmarks is None or not (members := selection.landmarks).size:
            return
        for pixels in self._landmark_pixels()[on_wire:]:
            sketch.outline(pixels[members], 7 if len(members) < 3 else 4, SELECTION_COLOUR)
        example = min(session.example, study.landmarks.n_examples - 1)
        if len(members) == 1 and study.landmarks.missing[example, members[0]]:
            self._paint_expected(sketch, expected_position(study.landmarks, example, members[0]))

    def _paint_expected(self, sketch: Sketch, position: np.ndarray | None) -> None:
        if position is not None:
            session = self._session
            shown = session.frame.to_view(position[None], session.example)
            pixels = camera.project(session.viewer, shown)
            sketch.circles(pixels, 12, "#96000000", 3.5)  # keeps it in sight on bright metal
            sketch.circles(pixels, 12, SELECTION_COLOUR, MARK_WIDTH, dashed=True)
            sketch.text("expected here", pixels[0, 0] + 19, pixels[0, 1])

    def _paint_rings(self, sketch: Sketch) -> None:
        device, rings = self._session.study.need_device(), self._session.selection.rings
        pixels = self._wire_pixels()
        ends = np.cumsum([len(wire) for wire in device.wires])[:-1]
        colour = sketch.ink if sketch.is_white_at(0, 0) else SELECTION_COLOUR
        for line, ring in zip(np.split(pixels, ends), device.wire_rings, strict=True):
            if ring in rings:
                sketch.line(line[~np.isnan(line[:, 0])], colour, MARK_WIDTH)
        own = pixels[(device.point_rings == rings[0]) & ~np.isnan(pixels[:, 0])]
        if len(rings) == 1 and len(own):
            # On the outer side, or one limb's name would lie on the other limb.
            level = pixels[np.abs(pixels[:, 1] - own[:, 1].mean()) <= np.ptp(own[:, 1]), 0]
            on_left = own[:, 0].mean() <= level.mean() + 1
            x = own[:, 0].min() - 10 if on_left else own[:, 0].max() + 10
            sketch.text(device.rings[rings[0] - 1].name, x, own[:, 1].mean(), align=float(on_left))

    def _value_under_pointer(self) -> str:
        session, layer = self._session, self._session.layers.get("scan")
        if layer is None or session.navigator.in_3d or not self.parentWidget().underMouse():
            return ""
        value = layer.get_value(session.viewer.cursor.position, world=True)
        return "" if value is None else value_text(float(value), session.study.need_scan().volumes)
