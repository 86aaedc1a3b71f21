import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Points, Tracks
from npe2 import PluginManager
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

import napari_shapemaps as sm
from napari_shapemaps.errors import Cancelled, ChoiceNeeded, FileError, InputError
from napari_shapemaps.plugin.layers import landmarks_from_layer
from napari_shapemaps.plugin.readers import get_reader
from napari_shapemaps.plugin.session import SESSIONS, autosave, dialogs, session_of
from napari_shapemaps.plugin.widgets import Files, Phases, Recovery
from napari_shapemaps.plugin.writers import write
from napari_shapemaps.study import Study, annotation
from tests.dicom_sets import IDENTIFIERS, SECRET, random_voxels, write_scan


def test_other_peoples_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\ntea,3\n")
    np.savez(tmp_path / "weights.npz", weights=np.eye(3))
    assert [get_reader(str(path)) for path in (*tmp_path.iterdir(), tmp_path)] == [None] * 3


def test_files_open_without_a_window(small_phantom, tmp_path):
    sm.write_volumes(small_phantom.volumes, tmp_path / "ct.nii")
    sm.write_landmarks(small_phantom.landmarks, tmp_path / "points.csv")
    PluginManager.instance().discover()
    viewer = ViewerModel()
    image, points = (
        viewer.open(tmp_path / name, plugin="napari-shapemaps")[0]
        for name in ("ct.nii", "points.csv")
    )
    indices = np.array([image.world_to_data(row) for row in points.data]).round().astype(int)
    assert np.median(np.asarray(image.data)[tuple(indices.T)]) > 600


def test_a_dicom_folder_is_one_layer_that_names_nobody(window, tmp_path):
    write_scan(tmp_path / SECRET, random_voxels())
    window.drop(tmp_path / SECRET)
    assert np.array_equal(window.layer("scan").data.compute(), random_voxels())
    assert window.viewer.scene.camera.orientation[0] == "away"
    assert not any(word in layer.name for layer in window.viewer.layers for word in IDENTIFIERS)


def test_files_of_one_phase_each_and_their_landmarks_make_one_study(
    window, small_phantom, tmp_path
):
    paths = [tmp_path / f"phase{percent}.nii" for percent in (0, 5, 10, 20, 40, 80)]
    for phase, path in enumerate(paths):
        sm.write_volumes(small_phantom.volumes.reordered([phase]), path)
    window.drop(*sorted(paths))
    assert np.array_equal(window.layer("scan").data.compute(), small_phantom.volumes.voxels)
    window.drop(*sm.write_landmarks(small_phantom.landmarks, tmp_path / "marks.mrk.json"))
    assert window.study.landmarks.coords == pytest.approx(small_phantom.landmarks.coords)
    assert [layer.name for layer in window.viewer.layers] == ["Scan", "Landmarks"]
    window.drop(paths[0])
    assert window.study.landmarks is not None
    assert len(window.viewer.layers) == 3


def test_the_first_scan_is_shown_before_the_session_which_then_takes_it(
    new_viewer, qtbot, small_phantom, tmp_path
):
    sm.write_volumes(small_phantom.volumes, tmp_path / "ct.nii")
    viewer = new_viewer
    (layer,) = viewer.open(tmp_path / "ct.nii", plugin="napari-shapemaps")
    assert viewer not in SESSIONS
    qtbot.waitUntil(lambda: len(viewer.window.dock_widgets) == 2, timeout=60_000)
    session = session_of(viewer)
    qtbot.waitUntil(lambda: not session.busy, timeout=60_000)
    assert session.layers.get("scan") is layer and session.document.title == "ct.nii"
    assert np.array_equal(session.study.volumes.voxels.compute(), small_phantom.volumes.voxels)
    session.close()


def test_files_of_one_phase_each_make_one_scan_in_a_new_viewer(
    new_viewer, qtbot, small_phantom, tmp_path
):
    paths = [tmp_path / f"phase{percent}.nii" for percent in (0, 30, 60)]
    for phase, path in enumerate(paths):
        sm.write_volumes(small_phantom.volumes.reordered([phase]), path)
    viewer = new_viewer
    viewer.open(paths, plugin="napari-shapemaps")
    session = session_of(viewer)
    qtbot.waitUntil(lambda: not session.busy, timeout=60_000)
    assert np.array_equal(
        session.layers.get("scan").data.compute(), small_phantom.volumes.voxels[:3]
    )
    assert [layer.name for layer in viewer.layers] == ["Scan", "Landmarks"]
    session.close()


def test_what_a_file_leaves_open_is_asked(window, tmp_path, monkeypatch):
    write_scan(tmp_path / "two", random_voxels(), study="first")
    write_scan(tmp_path / "two" / "later", random_voxels((2, 3, 4, 4)), study="second")
    offered = []
    monkeypatch.setattr(
        QInputDialog, "getItem", lambda *args: (offered.extend(args[3]) or args[3][-1], True)
    )
    window.drop(tmp_path / "two")
    assert len(offered) == 2
    assert window.study.volumes.read_options["scan"] == offered[-1].split(":")[0]


def test_a_study_comes_back_and_asks_for_its_moved_scan(window, rings_study, tmp_path):
    sm.write_volumes(rings_study.volumes, tmp_path / "ct.nii")
    rings_study.with_volumes(sm.read_volumes(tmp_path / "ct.nii")).save(tmp_path / "a.shapemap")
    shutil.move(tmp_path / "ct.nii", tmp_path / "moved.nii")
    window.drop(tmp_path / "a.shapemap")
    assert np.array_equal(window.study.labels, rings_study.labels)
    assert "not found" in window.panel.part(Recovery).lost.text()
    window.drop(tmp_path / "moved.nii")
    assert np.array_equal(window.study.labels, rings_study.labels)
    assert set(window.session.layers.roles) == {"scan", "landmarks", "labels", "map"}
    assert not window.panel.part(Recovery).lost.isVisible()
    assert (
        window.session.document.case.path == tmp_path / "a.shapemap"
    )  # where Save offers to write


def test_a_study_that_holds_its_scan_never_lies_on_the_patient_before(window, tmp_path):
    write_scan(tmp_path / "first", random_voxels())
    other = Study.of(volumes=sm.VolumeSequence(random_voxels((2, 3, 4, 4))))
    other.save(tmp_path / "other.shapemap")
    window.drop(tmp_path / "first")
    window.drop(tmp_path / "other.shapemap")
    assert np.array_equal(np.asarray(window.study.volumes.voxels), other.volumes.voxels)
    assert [layer.name for layer in window.viewer.layers] == ["Scan", "Landmarks"]


def test_a_slow_read_shows_a_dialog_that_cancels_it(window, tmp_path, monkeypatch):
    def endless(paths, progress):
        while True:
            progress(0.5, "Reading")
            time.sleep(0.01)

    monkeypatch.setattr(dialogs, "read_study", endless)
    QTimer.singleShot(0, lambda: QApplication.activeModalWidget().cancel())
    with pytest.raises(Cancelled):
        dialogs.read_asking([tmp_path], {})


def test_options_that_a_note_mentions_can_be_set(window, tmp_path, monkeypatch):
    path = tmp_path / "a.tps"
    path.write_text("LM=2\n0 0\n1 0\nCURVES=1\nPOINTS=2\n1 1\n0 1\nID=wing\n")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("curves = yes", True))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
    window.panel.part(Files).open_with_options()
    assert window.study.landmarks.n_landmarks == 4
    assert (window.session.document.title, window.session.example_name) == (
        "a.tps",
        "Specimen wing",
    )


def test_a_bare_array_is_given_its_voxel_size(window, tmp_path, monkeypatch):
    np.savez(tmp_path / "ct.npz", random_voxels((1, 40, 48, 48))[0])
    window.drop(tmp_path / "ct.npz")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("0.8,0.8,1.5", True))
    setter = window.panel.part(Phases).voxel_size
    window.click(setter)
    assert window.study.volumes.spacing == pytest.approx([0.8, 0.8, 1.5])
    assert window.study.length_units == "mm" and setter.isHidden()


def test_overlays_are_saved_truly_or_not_at_all(window, boxes_study, tmp_path):
    names = [f"box {n}" for n in range(boxes_study.landmarks.n_examples)]
    study = Study.of(replace(boxes_study.landmarks, example_names=names, ordering="specimens"))
    window.open(study := study.aligned())
    window.session.show(overlays=frozenset({"aligned", "tracks"}), magnification=5.0)
    assert window.layer("scatter").data.shape == (75 * 48, 2)
    window.layer("aligned").save(str(tmp_path / "a.npz"), plugin="napari-shapemaps")
    saved = sm.read_landmarks(tmp_path / "a.npz")
    assert saved.coords == pytest.approx(study.alignment.coords)
    assert list(saved.example_names) == names
    with pytest.raises(InputError, match="Save the Landmarks layer"):
        write(str(tmp_path / "b.csv"), [window.layer("tracks").as_layer_data_tuple()])


def test_a_name_without_a_suffix_gets_one_and_replaces_nothing(tmp_path):
    layers = [Points(np.eye(4)[1:]).as_layer_data_tuple()]
    assert write(str(tmp_path / "Landmarks"), layers) == [str(tmp_path / "Landmarks.csv")]
    with pytest.raises(FileError, match="exists"):
        write(str(tmp_path / "Landmarks"), layers)


def test_unsaved_work_is_offered_back_until_it_is_saved(window, boxes_study, tmp_path):
    window.open(boxes_study)
    window.session.edit(annotation.rename, 0, "tip")
    window.qtbot.waitUntil(lambda: any(autosave.autosave_folder().glob("*.shapemap")))
    assert autosave.abandoned_autosaves() == []
    window.open(Study())  # lets go of the copy, as the end of the process does
    window.qtbot.waitUntil(lambda: len(autosave.abandoned_autosaves()) == 1)
    window.click(window.panel.part(Recovery).restore)
    assert window.study.landmarks.names[0] == "tip"
    window.panel.part(Files).save_to(tmp_path / "kept.shapemap")
    window.qtbot.waitUntil(lambda: not any(autosave.autosave_folder().iterdir()))
    assert Study.load(tmp_path / "kept.shapemap").landmarks.names[0] == "tip"


@pytest.mark.parametrize("name", ["a.csv", "a.npz", "a.tps"])
def test_the_save_dialog_writes_world_coordinates(tmp_path, name):
    data = np.column_stack([np.repeat([0, 1], 3), np.random.default_rng(0).normal(size=(6, 3))])
    layer = Points(
        data,
        scale=(1, 2, 3, 4),
        translate=(0, 5, 6, 7),
        rotate=20,
        affine=np.diag([1, 1, -1, 2, 1]),
    )
    layer.save(str(tmp_path / name), plugin="napari-shapemaps")
    world = np.array([layer.data_to_world(row) for row in data])
    assert sm.read_landmarks(tmp_path / name).coords.reshape(6, 3) == pytest.approx(world[:, :0:-1])


def test_tracks_become_a_sequence_with_gaps():
    layer = Tracks([[7, 0, 1, 2], [7, 1, 3, 4], [9, 1, 5, 6]])
    landmarks, _ = landmarks_from_layer(*layer.as_layer_data_tuple())
    assert landmarks.names == ("7", "9")
    np.testing.assert_equal(landmarks.coords, [[[2, 1], [np.nan] * 2], [[4, 3], [6, 5]]])


def test_points_that_leave_their_meaning_open_are_not_guessed():
    layer = Points([[0, 1, 2], [1, 2, 3], [1, 4, 4]]).as_layer_data_tuple()
    with pytest.raises(ChoiceNeeded, match="three axes"):
        landmarks_from_layer(*layer)
    with pytest.raises(InputError, match="different numbers of points"):
        landmarks_from_layer(*layer, axes="tyx")


def test_the_users_own_image_layer_becomes_the_scan(window):
    window.viewer.add_image(np.random.default_rng(0).random((4, 20, 30)), scale=(1, 2, 3))
    window.panel.part(Files).use_selected_layer()
    assert window.study.volumes.voxels.shape == (4, 1, 20, 30)
    assert window.layer("scan").scale.tolist() == [1, 2, 3]
