"""The plugin is a guest in the user's napari and in their script."""

import gc
import subprocess
import sys
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from napari_shapemaps.plugin.session import Jobs

SCRIPT = """
import sys, napari
from napari_shapemaps.plugin.session import session_of
from napari_shapemaps.plugin.widgets import open_dock
viewer = napari.Viewer()
viewer.open(sys.argv[1], plugin="napari-shapemaps")
open_dock(viewer)
napari.qt.get_qapp().processEvents()

def until_cancelled(progress):
    while True:
        progress(0, "")

session_of(viewer).jobs.start("For ever", until_cancelled, print)
"""


def settings():
    return gc.get_threshold(), sys.getswitchinterval()


@pytest.mark.parametrize("closed", [False, True])
def test_the_process_gets_its_settings_back(qtbot, closed):
    before, jobs, may_end = settings(), Jobs(print), Event()
    jobs.start("Waiting", lambda _: may_end.wait(60), lambda _: None)
    qtbot.waitUntil(lambda: settings() != before)
    (jobs.close if closed else may_end.set)()
    qtbot.waitUntil(lambda: not jobs.busy)
    assert settings() == before
    may_end.set()


def test_a_script_may_end_with_its_viewer_open_and_at_work(qapp, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    table = Path(__file__).parents[2] / "sample_data/boxes.csv"
    ended = subprocess.run(
        [sys.executable, "-c", SCRIPT, table], capture_output=True, text=True, timeout=300
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr


def test_what_filled_the_canvas_stays_on_it_until_the_user_zooms(window, boxes_study):
    window.open(boxes_study)
    window.session.navigator.fit()
    window.viewer.window.resize(900, 730)
    window.settle()
    layer = window.layer("map")
    pixels = window.on_canvas(np.array([layer.data_to_world(each)[-3:] for each in layer.data]))
    assert ((pixels > 0) & (pixels < window.viewer.canvas.size[::-1])).all()
    window.viewer.scene.camera.zoom = zoom = 3 * window.viewer.scene.camera.zoom
    window.viewer.window.resize(1300, 730)
    window.settle()
    assert window.viewer.scene.camera.zoom == pytest.approx(zoom)
