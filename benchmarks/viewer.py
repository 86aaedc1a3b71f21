"""What the plugin adds to a phase change, a selection and a recolouring.

    xvfb-run python benchmarks/viewer.py

Each is timed, drawing included, with the guided panel open and in a second window that holds
copies of the same layers and nothing of ours.
"""

import time
from copy import deepcopy

import napari
import numpy as np
from napari.layers import Layer
from qtpy.QtWidgets import QApplication

from napari_shapemaps.plugin.layers import View, landmark_colours
from napari_shapemaps.plugin.session import session_of
from napari_shapemaps.plugin.widgets import open_dock
from napari_shapemaps.samples.stent import stent_landmarks, stent_phantom
from napari_shapemaps.study import Study

COLOURINGS = ("Density", "Segment")


def milliseconds(*actions, repeats=9):
    """The median time of each action, taking turns so that both meet the same load."""
    times = np.empty((repeats, len(actions)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        actions[index](turn)
        for _ in range(3):  # timers, then the drawing that they ask for
            QApplication.processEvents()
        times[turn, index] = time.perf_counter() - start
    return 1000 * np.median(times, axis=0)


def plain_copy(viewer):
    plain = napari.Viewer(ndisplay=viewer.dims.ndisplay)
    for layer in viewer.layers:
        data, state, kind = layer.as_layer_data_tuple()
        state = deepcopy(state | {"metadata": {}}) | ({} if kind == "points" else {"cache": False})
        plain.add_layer(Layer.create(data.copy(), state, kind))
    plain.dims.margin_left = plain.dims.margin_right = viewer.dims.margin_left
    plain.dims.point = viewer.dims.point
    plain.canvas.overlays.scale_bar.visible = True
    plain.window.resize(1000, 730)  # the same canvas, without the panel's width
    QApplication.processEvents()
    for name in ("orientation", "angles", "center", "zoom"):
        setattr(plain.scene.camera, name, getattr(viewer.scene.camera, name))
    return plain


def compare(study, in_3d):
    ours = napari.Viewer()
    ours.window.resize(1366, 730)
    open_dock(ours)
    session = session_of(ours)
    session.open(study)
    session.look(in_3d=in_3d)
    QApplication.processEvents()
    plain, count = plain_copy(ours), study.landmarks.n_landmarks
    points, map_points = plain.layers["Landmarks"], plain.layers["Shape map"]
    segments = [np.flatnonzero(study.labels == number) for number in (1, 2)]
    colours = [landmark_colours(study, View(colouring)) for colouring in COLOURINGS]

    def select(turn):
        map_points.selected_data = segments[turn % 2].tolist()
        points.selected_data = (segments[turn % 2] + count * session.example).tolist()

    def recolour(turn):
        map_points.face_color = colours[turn % 2]
        points.face_color = np.tile(colours[turn % 2], (study.landmarks.n_examples, 1))

    def step(viewer):
        return lambda turn: viewer.dims.set_point(0, (turn + 1) % study.landmarks.n_examples)

    milliseconds(step(ours), step(plain))  # every phase is painted once
    for name, *actions in (
        ("phase change", step(ours), step(plain)),
        ("recolouring", lambda turn: session.show(colouring=COLOURINGS[turn % 2]), recolour),
        ("selection", lambda turn: session.select(segments[turn % 2]), select),
    ):
        with_us, without = milliseconds(*actions)
        view = "3D" if in_3d else "slice"
        print(
            f"{count:>9,} {view:<6}{name:<14}",
            f"{with_us:7.1f}{without:8.1f}{with_us / without:7.2f}",
        )
    ours.close()
    plain.close()


if __name__ == "__main__":
    volumes = stent_phantom().volumes
    print("landmarks view  action         ours ms  napari  ratio")
    for count in (450, 10_000):
        study = Study.of(stent_landmarks(count=count), volumes, n_segments=9).analysed()
        for in_3d in (False, True):
            compare(study, in_3d)
