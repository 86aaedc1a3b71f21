"""A real napari window with the plugin in it, and ways to use it as a person would."""

import numpy as np
import pytest


class Window:
    def __init__(self, viewer, qtbot):
        from napari_shapemaps.plugin.session import session_of

        self.viewer, self.qtbot, self.session = viewer, qtbot, session_of(viewer)

    @property
    def study(self):
        return self.session.study

    @property
    def panel(self):
        return self.dock("Guided analysis")

    def dock(self, name):
        from napari_shapemaps.plugin.widgets import open_dock

        return open_dock(self.viewer, name)

    def layer(self, role):
        return self.session.layers.get(role)

    def settle(self):
        saves = self.session.document.saves
        self.qtbot.wait(20)
        self.qtbot.waitUntil(lambda: not (self.session.jobs.busy or saves.busy), timeout=240_000)
        self.qtbot.wait(20)

    def drop(self, *paths):
        self.viewer.open([str(path) for path in paths], plugin="napari-shapemaps")
        self.qtbot.waitUntil(lambda: not self.session.opener.pending)
        self.settle()

    def open(self, study):
        self.session.open(study)
        self.settle()

    def click(self, widget):
        from qtpy.QtCore import Qt

        assert widget.isEnabled()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)
        self.settle()

    def drag(self, widget, path):
        """Press at the first point, move through the others and let go."""
        from qtpy.QtCore import QEvent, QPointF, Qt
        from qtpy.QtGui import QMouseEvent
        from qtpy.QtWidgets import QApplication

        left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
        events = [
            (QEvent.Type.MouseButtonPress, path[0], left, left),
            *((QEvent.Type.MouseMove, point, none, left) for point in path[1:]),
            (QEvent.Type.MouseButtonRelease, path[-1], left, none),
        ]
        for kind, point, *buttons in events:
            at = QPointF(*map(float, point))
            event = QMouseEvent(
                kind, at, widget.mapToGlobal(at), *buttons, Qt.KeyboardModifier.NoModifier
            )
            QApplication.sendEvent(widget, event)
            self.qtbot.wait(25)  # vispy drops moves that come faster
        self.settle()

    @property
    def canvas(self):
        return self.viewer.window._qt_viewer.canvas.native

    def on_canvas(self, points):
        """The pixels (x, y) at which points ([z] y x) of the viewer's world are drawn."""
        camera, size = self.viewer.scene.camera, (self.canvas.width(), self.canvas.height())
        if self.viewer.dims.ndisplay == 2:
            offsets = (np.asarray(points)[..., -2:] - camera.center[-2:])[..., ::-1]
        else:
            up, into = np.array(camera.up_direction), np.array(camera.view_direction)
            offsets = (np.asarray(points) - camera.center) @ np.stack([np.cross(up, into), -up], 1)
        return offsets * camera.zoom + np.divide(size, 2)

    def rendered(self, points):
        """The colours on screen at these points, RGB from 0 to 1."""
        picture = self.viewer.screenshot(flash=False)
        x, y = self.on_canvas(points).astype(int).T
        return picture[y, x, :3] / 255


@pytest.fixture
def window(make_napari_viewer, qtbot, tmp_path, monkeypatch):
    from napari_shapemaps.plugin.session import autosave

    monkeypatch.setattr(autosave, "autosave_folder", lambda: tmp_path / "autosave")
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 730)
    window = Window(viewer, qtbot)
    yield window
    window.session.jobs.cancel()
    window.settle()


@pytest.fixture(scope="session")
def rings_study(small_phantom):
    from napari_shapemaps.study import Study

    return Study.of(small_phantom.landmarks, small_phantom.volumes, n_segments=3).analysed()


@pytest.fixture(scope="session")
def boxes_study():
    from napari_shapemaps.samples import four_boxes
    from napari_shapemaps.study import Study

    return Study.of(four_boxes()).analysed()
