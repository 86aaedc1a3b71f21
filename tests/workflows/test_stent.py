"""What a stent researcher does, in a real window."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.measures import compare_labels
from napari_shapemaps.plugin.panel import Overview
from napari_shapemaps.plugin.widgets import Files, SegmentList
from napari_shapemaps.plugin.widgets.linked_map import LinkedMap
from napari_shapemaps.study import Study
from tests.dicom_sets import IDENTIFIERS, SECRET, write_scan


def test_from_the_sample_to_lasso_correction_and_export(window, tmp_path):
    window.viewer.open_sample("napari-shapemaps", "stent")
    window.settle()
    panel = window.panel
    window.click(panel.part(Overview).run)
    found = window.study.labels
    assert compare_labels(window.study.landmarks.labels, found).success_rate > 0.98
    shown = window.rendered(window.study.landmarks.coords[0, :, ::-1])
    assert (np.abs(shown - segment_rgba(found)[:, :3]).max(1) < 0.15).mean() > 0.6

    canvas = panel.part(LinkedMap).view.map
    pixels = canvas.on_screen()
    (left, top), (right, bottom) = pixels[found == 1].min(0) - 3, pixels[found == 1].max(0) + 3
    window.drag(canvas.canvas.native, [(left, top), (right, top), (right, bottom), (left, bottom)])
    lassoed = window.session.selection.landmarks
    assert set(np.flatnonzero(found == 1)) <= set(lassoed) == set(window.layer("map").selected_data)
    assert set(window.layer("landmarks").selected_data) == set(lassoed)
    assert len(lassoed) < len(found) / 2

    menu = panel.part(SegmentList).move_to.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == "Segment 9").trigger()
    assert (window.study.labels[lassoed] == 9).all()

    panel.part(Files).export_to(tmp_path / "out")
    window.settle()
    table = pd.read_csv(tmp_path / "out" / "segments.csv")
    assert np.array_equal(table["segment"], window.study.labels)
    assert np.array_equal(np.flatnonzero(table["corrected"]), lassoed)
    assert "Moved" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_from_a_dicom_folder_to_rings_in_one_click(window, small_phantom, tmp_path):
    volumes = small_phantom.volumes
    write_scan(tmp_path / SECRET, volumes.voxels, volumes.affine, clue="siemens")
    window.drop(tmp_path / SECRET)
    window.click(window.panel.part(Overview).run)
    wire = small_phantom.wire
    truth = wire.labels[KDTree(wire.coords[0]).query(window.study.landmarks.coords[0])[1]]
    assert compare_labels(truth, window.study.labels).success_rate > 0.95

    window.panel.part(Files).export_to(tmp_path / "out")
    window.settle()
    for path in (tmp_path / "out").iterdir():
        assert not any(word.encode() in path.read_bytes() for word in IDENTIFIERS), path.name
    assert Study.load(tmp_path / "out" / "study.shapemap").scan is not None


def test_real_cine_mr_opens_and_tracks(window, public_data):
    window.drop(public_data / "formats" / "dicom" / "ge_cine_mr_20_phases")
    window.click(window.panel.part(Overview).run)
    assert window.study.landmarks.n_examples == 20
    assert window.study.landmarks.missing.mean() < 0.3
    assert window.layer("labels").data.shape == window.layer("scan").data.shape


def test_real_video_tracks_give_their_three_bodies(window, public_data):
    window.drop(public_data / "hopkins" / "articulated.csv")
    window.click(window.panel.part(Overview).run)
    assert len(window.study.segment_names) == 3
    assert compare_labels(window.study.landmarks.labels, window.study.labels).success_rate > 0.97
