"""What the planes and the views along the graft add to a phase change, a selection and a move.

    xvfb-run --server-args="-screen 0 1920x1080x24" python benchmarks/views.py

The scan is a synthetic graft in 10 phases of 512 x 512 x 360 voxels. Each action is timed until
all that it changes is on screen. The yardstick is a step of the slice slider in a second window
of the same size, which holds the same voxels and nothing of ours.
"""

import time
from dataclasses import replace

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_shapemaps.plugin.session import session_of
from napari_shapemaps.plugin.views import Views
from napari_shapemaps.plugin.widgets import open_dock
from napari_shapemaps.samples import Scanner, device_phantom
from napari_shapemaps.study import Study

SHAPE, PHASES, WINDOW = (360, 512, 512), 10, (1366, 730)


def full_size_study():
    small = device_phantom(scanner=Scanner(phases=PHASES, field="device")).volumes
    measured = Study.of(volumes=small).measured()
    corner = np.subtract(SHAPE, small.voxels.shape[1:]) // 2
    voxels = np.empty((PHASES, *SHAPE), np.int16)
    voxels[:] = np.random.default_rng(0).integers(-50, 100, SHAPE[1:], np.int16)
    voxels[(slice(None), *map(slice, corner, corner + small.voxels.shape[1:]))] = small.voxels
    affine = small.affine.copy()
    affine[:3, 3] = small.to_world(-corner[::-1])
    study = Study.of(volumes=replace(small, voxels=voxels, affine=affine))
    return replace(study, device=measured.device, device_measures=measured.device_measures)


def timed(action, turn, panes):
    """Seconds until all is drawn, and the longest that the window did not respond meanwhile."""
    ticks = [time.perf_counter()]
    action(turn)
    while len(ticks) < 4 or any(pane.renderer.busy for pane in panes):
        QApplication.processEvents()
        time.sleep(0)  # let the thread that cuts the pictures run
        ticks.append(time.perf_counter())
    QApplication.processEvents()
    return time.perf_counter() - ticks[0], np.diff(ticks).max()


def main():
    study, ours, bare = full_size_study(), napari.Viewer(), napari.Viewer()
    for viewer in (ours, bare):
        viewer.window.resize(*WINDOW)
    bare.add_image(study.volumes.voxels, contrast_limits=(-200, 1200), interpolation2d="linear")
    open_dock(ours)
    session = session_of(ours)
    session.open(study)
    dock = open_dock(ours, "Views")
    views, body = dock.part(Views), study.device.branches[0].name
    panes = views.grid.panes

    def next_phase(turn):
        ours.dims.set_point(0, (turn + 1) % PHASES)

    actions = {
        "phase change, first beat": next_phase,
        "phase change, later beats": next_phase,
        "selection of a ring": lambda turn: session.select_ring(1 + turn % len(study.device.rings)),
        "move of the section": lambda turn: session.select_place(body, 3 + 0.5 * turn),
    }
    print(f"{'napari':<7}{'views':<8}{'action':<27}ours ms  bare ms  ratio  longest block ms")
    for in_3d in (False, True):
        for mode in ("Planes", "Graft", "Both", "hidden"):
            session.look(in_3d=in_3d)
            dock.parentWidget().setVisible(mode != "hidden")
            if mode != "hidden":
                views.modes[mode].click()
            session.selection.select_rings([])
            timed(lambda _: session.select_place(body, 1.0), 0, panes)
            for pane in panes:
                pane.renderer.clear()
            for name, action in actions.items():
                times = np.array(
                    [
                        (
                            *timed(action, turn, panes),
                            timed(lambda turn: bare.dims.set_point(1, 100 + turn), turn, ())[0],
                        )
                        for turn in range(PHASES)
                    ]
                )
                with_us, _, without = 1000 * np.median(times, axis=0)
                print(
                    f"{'3D' if in_3d else 'slice':<7}{mode:<8}{name:<27}{with_us:7.1f}"
                    f"{without:9.1f}{with_us / without:7.2f}{1000 * times[:, 1].max():10.0f}"
                )
    ours.close()
    bare.close()


if __name__ == "__main__":
    main()
