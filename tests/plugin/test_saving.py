"""No way of saving loses work or changes a coordinate."""

import threading

import numpy as np
import pytest
import qtpy
from napari.layers import Points
from npe2 import PluginManager, PluginManifest
from qtpy.QtWidgets import QFileDialog, QMessageBox

import napari_shapemaps as sm
from napari_shapemaps.plugin.widgets import Files
from napari_shapemaps.study import Study, annotation


def manager_with(*distributions):
    manager = PluginManager()
    for name in distributions:
        manager.register(PluginManifest.from_distribution(name))
    return manager


@pytest.mark.parametrize("order", [1, -1])
def test_other_peoples_points_stay_with_naparis_own_writer(order):
    manager = manager_with(*["napari-shapemaps", "napari"][::order])
    for path in ("cells.csv", "cells"):
        assert manager.get_writer(path, ["points"])[0].plugin_name == "napari"
    assert manager.get_writer("cells.tps", ["points"])[0].plugin_name == "napari-shapemaps"


def test_dicom_names_are_ours_to_look_at_and_pictures_are_not():
    manager = manager_with("napari-shapemaps")
    ours = ["I1", "IM000001", "DICOMDIR", "1.2.840.113619.2.55.3.604", "CT.1.3.12", "slice.0001"]
    others = ["cells.tif", "film.mp4", "film.h264", "cells.jp2", "outline.geojson"]
    assert [name for name in ours + others if any(manager.iter_compatible_readers([name]))] == ours


def test_saving_waits_for_nothing_and_overwrites_nobody(window, boxes_study, tmp_path, monkeypatch):
    boxes_study.save(path := tmp_path / "a.shapemap")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: pytest.fail("Save has asked"))
    window.drop(path)
    files, session, release = window.panel.part(Files), window.session, threading.Event()
    session.edit(annotation.rename, 0, "tip")
    session.run("Waiting", lambda study, _: release.wait() and study)
    files.save.click()
    session.open(Study.of(boxes_study.landmarks.select(slice(10))))
    window.qtbot.waitUntil(lambda: not session.document.saves.busy)
    release.set()
    assert Study.load(path).landmarks.names[0] == "tip"

    session.undo()
    annotation.rename(Study.load(path), 1, "theirs").save(path)
    for answer, kept in (("No", True), ("Yes", False)):
        monkeypatch.setattr(QMessageBox, "exec", lambda _, a=answer: QMessageBox.StandardButton[a])
        window.click(files.save)
        assert ("theirs" in Study.load(path).landmarks.names) == kept


def test_naparis_default_save_reads_back_in_patient_coordinates(window, rings_study, tmp_path):
    turned = np.eye(4)
    turned[:2, :2] = [[0.8, -0.6], [0.6, 0.8]]
    scan, coords = rings_study.volumes, rings_study.landmarks.coords @ turned[:3, :3].T
    oblique = sm.VolumeSequence(scan.voxels, turned @ scan.affine)
    window.open(Study.of(sm.LandmarkSequence(coords, units="mm"), oblique))
    layer = window.layer("landmarks")
    assert isinstance(layer, Points)
    layer.save(str(tmp_path / "a.csv"), plugin="napari")
    assert sm.read_landmarks(tmp_path / "a.csv").coords == pytest.approx(coords)


def test_closed_docks_and_sessions_listen_to_nothing(window, boxes_study):
    window.open(boxes_study)
    session = window.session

    def listeners():
        return session.receivers(session.study_changed if qtpy.PYQT6 else "2study_changed()")

    before = listeners()
    dock = window.dock("Linked map")
    window.settle()
    assert listeners() > before + 3
    window.viewer.window.remove_dock_widget(dock)
    assert listeners() == before + 2  # the canvas's own cover
    session.close()
    window.viewer.dims.set_point(0, 3)
    window.viewer.layers.clear()
    assert listeners() == 0 and window.study is boxes_study
