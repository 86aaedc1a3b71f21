"""Make the manual's pictures from synthetic data, in a real window.

xvfb-run --server-args="-screen 0 1600x1000x24" python docs/screenshots.py
"""

import os
import tempfile
import time
from pathlib import Path

IMAGES = Path(__file__).parent / "images"

# Neither the user's napari settings nor their autosaves belong in the pictures.
scratch = tempfile.TemporaryDirectory()
os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = scratch.name

import napari  # noqa: E402
import numpy as np  # noqa: E402
from qtpy.QtWidgets import QApplication  # noqa: E402

from napari_shapemaps.plugin.session import session_of  # noqa: E402
from napari_shapemaps.plugin.widgets import open_dock  # noqa: E402
from napari_shapemaps.plugin.widgets.measure import Measure  # noqa: E402
from napari_shapemaps.samples import leaf_pictures  # noqa: E402
from napari_shapemaps.study import editing  # noqa: E402


def settle(viewer):
    quiet_since = time.monotonic()
    while session_of(viewer).jobs.busy or time.monotonic() - quiet_since < 0.5:
        QApplication.processEvents()
        if session_of(viewer).jobs.busy:
            quiet_since = time.monotonic()
        time.sleep(0.01)


def shoot(viewer, name):
    settle(viewer)
    viewer.screenshot(str(IMAGES / f"{name}.png"), canvas_only=False, flash=False)


def stent(viewer):
    session, panel = session_of(viewer), open_dock(viewer)
    viewer.open_sample("napari-shapemaps", "stent_ct")
    shoot(viewer, "scan")
    panel.find_segments()
    settle(viewer)
    amplitudes = np.ptp(session.study.landmarks.coords, axis=0).max(1)
    spine = session.study.labels[np.nanargmin(amplitudes)]
    session.edit(editing.rename, spine, "Spine")
    shoot(viewer, "stent")

    session.show(colouring="Segment and density")
    session.select(np.flatnonzero(session.study.labels == 4))
    shoot(viewer, "inspect")

    session.select([])
    session.show(colouring="Segment", relative_to=spine, magnification=6.0)
    session.show(overlays=frozenset({"tracks"}))
    session.go_to(2)
    viewer.fit_to_view()
    panel.show_tab("Measure")
    settle(viewer)
    panel.part(Measure).curve.setCurrentIndex(0)
    shoot(viewer, "measure")

    session.show(overlays=frozenset(), magnification=1.0)
    session.look(in_3d=False)
    panel.show_tab("Annotate")
    session.annotator.next_doubtful()
    viewer.scene.camera.zoom *= 2.5
    shoot(viewer, "annotate")


def leaves(viewer):
    viewer.layers.clear()
    viewer.open_sample("napari-shapemaps", "leaves")
    settle(viewer)
    shape, relation = open_dock(viewer, "Shape model").parts
    settle(viewer)
    shape.fit.click()
    settle(viewer)
    table = Path(scratch.name, "leaves.csv")
    leaf_pictures().table.to_csv(table, index=False)
    relation.use_table(table)
    relation.column.setCurrentText("habitat")
    shape.sliders.move_to([2])
    shoot(viewer, "shape-model")

    (appearance,) = open_dock(viewer, "Appearance model").parts
    settle(viewer)
    appearance.fit.click()
    settle(viewer)
    appearance.this.click()
    shoot(viewer, "appearance-model")


if __name__ == "__main__":
    viewer = napari.Viewer()
    viewer.window.resize(1366, 730)
    stent(viewer)
    leaves(viewer)
    viewer.close()
