"""The shape map on a vispy canvas with a camera of its own, for picking and lassoing."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal
from skimage.measure import points_in_poly
from vispy import scene

from napari_shapemaps.plugin.widgets.canvas_cover import CLICK_SLACK, PICK_RADIUS

MANY = 2000


class MapCanvas(QObject):
    chosen = Signal(object, bool)
    """Landmarks, and whether they add to the selection."""
    jumped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        # Qt swaps the buffers itself; doing it here too would wait for the GPU.
        self.canvas = scene.SceneCanvas(keys=None, size=(300, 200), autoswap=False)
        self.box = self.canvas.central_widget.add_view()
        # Cameras fail on markers that have no data, so these start with one hidden point.
        self.points = scene.visuals.Markers(pos=np.zeros((1, 3)), parent=self.box.scene)
        self.halos = scene.visuals.Markers(pos=np.zeros((1, 3)), parent=self.box.scene)
        self.selected = scene.visuals.Markers(pos=np.zeros((1, 3)), parent=self.box.scene)
        self.outline = scene.visuals.Line(parent=self.canvas.scene, width=1.5)
        for order, visual in enumerate((self.points, self.halos, self.selected, self.outline)):
            # With a depth test, the rims of a tight cluster hide its colour.
            visual.set_gl_state("translucent", depth_test=False)
            visual.order, visual.visible = order, False
        self._coords, self._colours = np.empty((0, 3)), np.empty((0, 4))
        self._shown, self._selected = np.empty(0, bool), np.empty(0, int)
        self._ink, self._in_3d, self._view = "white", False, b""
        self._lasso: list[np.ndarray] | None = None
        self.set_3d(False)
        events = self.canvas.events
        events.draw.connect(self._follow_camera, position="first")
        events.mouse_press.connect(self._pressed, position="first")
        events.mouse_move.connect(self._moved, position="first")
        events.mouse_release.connect(self._released, position="first")
        events.mouse_double_click.connect(self._double_clicked)

    def set_3d(self, in_3d: bool) -> None:
        self._in_3d = in_3d
        if in_3d:
            self.box.camera = scene.TurntableCamera(fov=0, up="+y", azimuth=25, elevation=20)
        else:
            self.box.camera = scene.PanZoomCamera()
        self.box.camera.set_range((-1, 1), (-1, 1), (-1, 1), margin=0.06)

    def set_colours(self, background: str, ink: str) -> None:
        self.canvas.bgcolor, self._ink = background, ink

    def show_points(self, coords: np.ndarray, colours: np.ndarray, shown: np.ndarray) -> None:
        # Flat, each axis fills the canvas: later dimensions are much shorter than the first.
        self._coords = (
            coords if self._in_3d else coords / np.abs(coords).max(0, initial=1e-12) * (1, 1, 0)
        )
        self._colours, self._shown = colours, shown
        self._selected = self._selected[:0]
        self._draw_points()

    def show_selection(self, landmarks: np.ndarray) -> None:
        self._selected = landmarks[self._shown[landmarks]] if len(self._shown) else landmarks[:0]
        self._draw(self.halos, self._selected, self._size + 1, self._ink, 2)
        self._draw(self.selected, self._selected, self._size, (0, 0, 0, 0.3), 0.5)

    def _draw_points(self) -> None:
        self._draw(self.points, np.flatnonzero(self._shown), self._size, (0, 0, 0, 0.3), 0.5)

    def _draw(
        self, markers: Any, landmarks: np.ndarray, size: float, rim: Any, width: float
    ) -> None:
        if len(self._coords) >= MANY:
            # Most lie under others, and drawing those would take most of the time.
            cells = np.round(self.on_screen()[landmarks] / 2) @ [1, 1j]
            landmarks = landmarks[np.sort(np.unique(cells, return_index=True)[1])]
        markers.visible = bool(landmarks.size)
        if landmarks.size:
            coords, colours = self._coords[landmarks], self._colours[landmarks]
            markers.set_data(coords, size, face_color=colours, edge_color=rim, edge_width=width)

    def _follow_camera(self, _: Any) -> None:
        view = self.points.get_transform("visual", "canvas").map(np.eye(4, 3)).tobytes()
        if len(self._coords) >= MANY and view != self._view:
            self._view = view
            self._draw_points()
            self.show_selection(self._selected)

    def on_screen(self) -> np.ndarray:
        """(landmark, 2) in canvas pixels."""
        mapped = self.points.get_transform("visual", "canvas").map(self._coords)
        return mapped[:, :2] / mapped[:, 3:]

    @property
    def _size(self) -> float:
        return 7 if len(self._coords) < MANY else 5

    def _nearest(self, position: np.ndarray) -> np.ndarray:
        distances = np.where(
            self._shown, np.linalg.norm(self.on_screen() - position, axis=1), np.inf
        )
        nearest = distances.argmin(0, keepdims=True)
        return nearest[distances[nearest] <= PICK_RADIUS]

    def _pressed(self, event: Any) -> None:
        if event.button == 1 and (not self._in_3d or "Shift" in event.modifiers):
            self._lasso = [np.array(event.pos)]
            self.box.camera.interactive = False

    def _moved(self, event: Any) -> None:
        if self._lasso is not None:
            self._lasso.append(np.array(event.pos))
            self.outline.set_data(np.array([*self._lasso, self._lasso[0]], float), color=self._ink)
            self.outline.visible = True

    def _released(self, event: Any) -> None:
        lasso, self._lasso = self._lasso, None
        self.outline.visible, self.box.camera.interactive = False, True
        if event.button != 1 or event.press_event is None or not len(self._coords):
            return
        path = np.array(lasso or [event.press_event.pos, event.pos])
        adds = "Control" in event.modifiers or ("Shift" in event.modifiers and not self._in_3d)
        if np.ptp(path, axis=0).max() <= CLICK_SLACK:
            self.chosen.emit(self._nearest(event.pos), adds)
        elif lasso is not None:
            self.chosen.emit(
                np.flatnonzero(points_in_poly(self.on_screen(), path) & self._shown), adds
            )

    def _double_clicked(self, event: Any) -> None:
        for landmark in self._nearest(event.pos) if len(self._coords) else ():
            self.jumped.emit(int(landmark))
