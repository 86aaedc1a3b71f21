"""What the planes and the views along the graft add to a phase change, a selection and a move.

    xvfb-run --server-args="-screen 0 1920x1080x24" python benchmarks/views.py

The scan is a synthetic graft in 10 phases of 512 x 512 x 360 voxels. Each action is timed until
all that it changes is on screen. The yardstick is a step of the slice slider in a second window
of the same size, which holds the same voxels and nothing of ours. The rows "hidden" show
what the rest of the window costs, and "block" is the longest that it did not respond.
"""

import time
from dataclasses import replace
from itertools import product

import dask.array as da
import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_shapemaps.plugin.session import session_of
from napari_shapemaps.plugin.views import Views
from napari_shapemaps.plugin.widgets import open_dock
from napari_shapemaps.samples import Scanner, device_phantom
from napari_shapemaps.study import Scan, Study

SHAPE, PHASES, WINDOW = (360, 512, 512), 10, (1366, 730)


def full_size_studies():
    """The same scan in memory, and in slabs that are fetched on demand."""
    small = device_phantom(scanner=Scanner(phases=PHASES, field="device")).volumes
    measured = Study.of(volumes=small).measured()
    corner = np.subtract(SHAPE, small.voxels.shape[1:]) // 2
    voxels = np.empty((PHASES, *SHAPE), np.int16)
    voxels[:] = np.random.default_rng(0).integers(-50, 100, SHAPE[1:], np.int16)
    voxels[(slice(None), *map(slice, corner, corner + small.voxels.shape[1:]))] = small.voxels
    affine = small.affine.copy()
    affine[:3, 3] = small.to_world(-corner[::-1])
    slabs = da.map_blocks(
        lambda block_id: voxels[block_id[0], None, 8 * block_id[1] : 8 * block_id[1] + 8],
        chunks=((1,) * PHASES, (8,) * (SHAPE[0] // 8), *zip(SHAPE[1:])),
        meta=voxels[:0, :0, :0, :0],
        name="slabs",
    )
    return [
        replace(measured, scan=Scan(replace(small, voxels=each, affine=affine)))
        for each in (voxels, slabs)
    ]


def timed(action, turn, panes=()):
    """Seconds until all is drawn, and the longest that the window did not respond meanwhile."""
    ticks = [time.perf_counter()]
    action(turn)
    while len(ticks) < 5 or any(pane.renderer.busy for pane in panes):
        ticks.append(time.perf_counter())
        QApplication.processEvents()
        time.sleep(0)  # lets the thread that cuts the pictures run
    QApplication.processEvents()
    return time.perf_counter() - ticks[0], np.diff(ticks).max()


def compare(ours, bare, scan, mode, *, in_3d):
    session, dock = session_of(ours), open_dock(ours, "Views")
    views, device = dock.part(Views), session.study.device
    panes, body = views.grid.panes, device.branches[0].name
    session.look(in_3d=in_3d)
    if mode == "hidden":
        views.hide()
    else:
        views.modes[mode].click()
    timed(lambda _: session.select_place(body, 1.0), 0, panes)
    while session.busy:
        QApplication.processEvents()

    def next_phase(turn):
        ours.dims.set_point(0, (turn + 1) % PHASES)

    def next_slice(turn):
        bare.dims.set_point(1, 100 + turn)

    for pane in panes:
        pane.renderer.clear()
    for name, action in {
        "phase change, first beat": next_phase,
        "phase change, later beats": next_phase,
        "selection of a ring": lambda turn: session.select_ring(1 + turn),
        "move of the section": lambda turn: session.select_place(body, 3 + 0.5 * turn),
    }.items():
        times = [
            (*timed(action, turn, panes), timed(next_slice, turn)[0]) for turn in range(PHASES)
        ]
        (with_us, _, without), longest = 1000 * np.median(times, 0), 1000 * np.max(times, 0)[1]
        print(
            f"{scan:<11}{'3D' if in_3d else 'slice':<8}{mode:<8}{name:<27}",
            f"{with_us:7.1f}{without:9.1f}{with_us / without:7.2f}{longest:10.0f}",
        )
    views.show()


def window_on(study):
    viewer = napari.Viewer()
    viewer.window.resize(*WINDOW)
    open_dock(viewer)
    session_of(viewer).open(study)
    return viewer


def main():
    (in_memory, on_demand), bare = full_size_studies(), napari.Viewer()
    bare.window.resize(*WINDOW)
    bare.add_image(in_memory.volumes.voxels, contrast_limits=(-200, 1200), interpolation2d="linear")
    print(f"{'scan':<11}{'napari':<8}{'views':<8}{'action':<28}ours ms  bare ms  ratio  block ms")
    ours = window_on(in_memory)
    for in_3d, mode in product((True, False), ("hidden", "Planes", "Graft", "Both")):
        compare(ours, bare, "in memory", mode, in_3d=in_3d)
    compare(window_on(on_demand), bare, "on demand", "Both", in_3d=True)
    napari.Viewer.close_all()


if __name__ == "__main__":
    main()
