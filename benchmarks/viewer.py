"""The window beside bare napari on the same volume.

    xvfb-run --server-args="-screen 0 1600x1000x24" python benchmarks/viewer.py

Every time includes the drawing. Ours has the guided panel and the views open. Each part runs in a
process of its own, because the first layer of a process costs the most.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

FULL_SIZE = (10, 400, 512, 512)


class Pulse:
    """Notes for how long the window does not answer."""

    def __init__(self):
        from qtpy.QtCore import QTimer

        self.gaps, self.last, self.timer = [], time.perf_counter(), QTimer(interval=5)
        self.timer.timeout.connect(self.beat)
        self.timer.start()

    def beat(self):
        before, self.last = self.last, time.perf_counter()
        self.gaps.append(self.last - before)

    def longest(self):
        self.beat()
        gaps, self.gaps = self.gaps, []
        return max(gaps)


def wait(seconds, while_true=lambda: False):
    from qtpy.QtCore import QEventLoop, QTimer

    while True:
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()
        if not while_true():
            return


def draw():
    from qtpy.QtWidgets import QApplication

    for _ in range(3):  # timers, then the drawing that they ask for
        QApplication.processEvents()


def window(*, ours):
    import napari

    from napari_shapemaps.plugin.session import session_of
    from napari_shapemaps.plugin.widgets import open_dock

    viewer = napari.Viewer()
    viewer.window.resize(1366, 730)
    panel = open_dock(viewer) if ours else None
    wait(3)  # as long as it takes to find a file
    return viewer, panel, session_of(viewer) if ours else None


def first_slice(path, *, ours):
    """Bare napari is handed the array of our reader, which is quicker than its own."""
    from napari_shapemaps import read_volumes

    viewer, _, _ = window(ours=ours)
    pulse, start = Pulse(), time.perf_counter()
    if ours:
        viewer.open(path, plugin="napari-shapemaps")
    else:
        viewer.add_image(read_volumes(path).voxels, contrast_limits=(-200, 1200))
    viewer.window.main_menu.window().repaint()
    seconds = time.perf_counter() - start
    wait(2)
    print(f"{'ours' if ours else 'napari':<8}{seconds:14.2f}{pulse.longest():18.2f}")


def milliseconds(*actions, repeats=11):
    """The median time of each action, taking turns so that all meet the same load."""
    times = np.empty((repeats, len(actions)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        actions[index](turn)
        draw()
        times[turn, index] = time.perf_counter() - start
        wait(0.03)
    return 1000 * np.median(times, axis=0)


def interaction():
    from napari_shapemaps.samples import device_phantom
    from napari_shapemaps.study import Study

    volumes = device_phantom().volumes
    _, panel, session = window(ours=True)
    session.open(replace(Study.of(volumes=volumes), synthetic=True))
    wait(2)
    pulse = Pulse()
    panel.find_segments()
    wait(0.5, lambda: session.busy)
    wait(1)
    print(f"\nLongest pause from the press to the result: {pulse.longest():.2f} s\n")
    pulse.timer.stop()

    bare, _, _ = window(ours=False)
    bare.add_image(volumes.voxels, scale=(1, *volumes.spacing[::-1]), contrast_limits=(-200, 1200))
    body, phases = session.study.device.branches[0].name, volumes.n_phases
    actions = {
        "phase change": lambda turn: session.go_to((turn + 1) % phases),
        "selection": lambda turn: session.select_ring(1 + turn % 6),
        "section move": lambda turn: session.select_place(body, 20 + turn / 2),
    }
    print("view   action         ours ms  napari's slice change   ratio")
    for in_3d in (False, True):
        session.look(in_3d=in_3d)
        bare.dims.ndisplay = 2 + in_3d
        bare.scene.camera.angles = session.viewer.scene.camera.angles
        bare.fit_to_view()
        wait(0.5)
        for name, action in actions.items():
            ours, theirs = milliseconds(
                action, lambda turn: bare.dims.set_point(0, (turn + 1) % 10)
            )
            view = "3D" if in_3d else "slice"
            print(f"{view:<7}{name:<14}{ours:8.1f}{theirs:23.1f}{ours / theirs:8.2f}")


def write_full_size(path):
    import napari_shapemaps as sm

    one = np.random.default_rng(0).integers(-1000, 400, FULL_SIZE[2:], dtype=np.int16)
    voxels = np.broadcast_to(one, FULL_SIZE)
    sm.write_volumes(sm.VolumeSequence(voxels, np.diag([0.7, 0.7, 0.8, 1]), modality="CT"), path)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["interaction"]:
            interaction()
        case [who, path]:
            first_slice(path, ours=who == "ours")
        case _:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = folder
                write_full_size(path := Path(folder, "scan.nii"))
                print("        first slice, s  longest pause, s", flush=True)
                for arguments in (["napari", path], ["ours", path], ["interaction"]):
                    subprocess.run([sys.executable, __file__, *arguments], check=True)
    sys.stdout.flush()
    os._exit(0)  # without waiting for work in the background
