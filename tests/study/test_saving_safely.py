"""No lost work and no leaked name when studies are saved and opened."""

import os
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import napari_shapemaps as sm
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import ExampleImage
from napari_shapemaps.study import ChangedOnDisk, Study, annotation, combined, models, on_scan

NAMES = [f"DOE_{letter}" for letter in "ABCDEFGH"]


def document(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("study.json")


@pytest.fixture
def path(tmp_path):
    coords = np.random.default_rng(0).normal(0, 0.1, (8, 5, 2)) + np.arange(10).reshape(5, 2) ** 2
    Study.of(sm.LandmarkSequence(coords, ordering="specimens")).save(tmp_path / "a.shapemap")
    return tmp_path / "a.shapemap"


def test_the_second_of_two_savers_is_stopped_until_it_insists(path):
    first, second = Study.load(path), Study.load(path)
    annotation.rename(first, 0, "first").save(path)
    second = annotation.rename(second, 0, "second")
    with pytest.raises(ChangedOnDisk, match="another window"):
        second.save(path)
    assert Study.load(path).landmarks.names[0] == "first"
    assert list(path.parent.iterdir()) == [path]
    second.save(path, overwrite=True)
    assert Study.load(path).landmarks.names[0] == "second"
    with pytest.raises(ChangedOnDisk):
        first.save(path)


def test_ones_own_saves_a_touch_and_a_deletion_are_no_conflict(path):
    opened = Study.load(path)
    annotation.rename(opened, 0, "tip").save(path)
    os.utime(path, (0, 0))
    opened.save(path)  # as after undo
    path.unlink()
    opened.save(path)
    assert Study.load(path).landmarks.names[0] == "1"


def test_an_export_stops_before_it_replaces_newer_work(boxes_study, tmp_path):
    path = tmp_path / "study.shapemap"
    boxes_study.save(path)
    mine = Study.load(path)
    annotation.rename(Study.load(path), 0, "theirs").save(path)
    with pytest.raises(ChangedOnDisk):
        sm.export_study(mine, tmp_path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture
def pictured(path):
    """Specimens that are named after their pictures."""
    files = [path.parent / "pictures" / f"{name}.png" for name in NAMES]
    files[0].parent.mkdir()
    for file in files:
        file.touch()
    landmarks = replace(
        Study.load(path).landmarks,
        example_names=NAMES,
        named_after=files,
        images=[ExampleImage(file, np.eye(3) * row) for row, file in enumerate(files)],
        notes=["DOE_A.png is dark."],
    )
    models.with_shape_model(Study.of(landmarks)).save(path)
    return files[0].parent


def test_names_from_files_are_not_stored_but_come_back(path, pictured):
    assert b"DOE" not in document(path)
    study = Study.load(path)
    assert list(study.landmarks.example_names) == NAMES
    assert study.models.shape.table()["example"].tolist() == NAMES


def test_files_that_are_away_are_not_forgotten(path, pictured, tmp_path):
    away = pictured.rename(tmp_path / "away")
    study = Study.load(path)
    assert not any(study.landmarks.images)
    assert "8 pictures could not be found" in study.notes[0]
    elsewhere = tmp_path / "deeper" / "b.shapemap"
    study.with_landmarks(study.landmarks.select(examples=[5, 2])).save(elsewhere)
    away.rename(pictured)
    landmarks = Study.load(elsewhere).landmarks
    assert landmarks.example_names == ("DOE_F", "DOE_C")
    assert [(i.path.stem, i.to_pixels[0, 0]) for i in landmarks.images] == [
        ("DOE_F", 5),
        ("DOE_C", 2),
    ]


def test_a_table_is_joined_by_name_even_while_the_files_are_away(path, pictured, tmp_path):
    away = pictured.rename(tmp_path / "away")
    table = pd.DataFrame({"id": [f"{name.lower()}.jpg" for name in NAMES], "age": range(8)})[::-1]
    with pytest.raises(InputError, match="files are away"):
        models.with_relation(Study.load(path), table.assign(id="x" + table["id"]), "age")
    study = models.with_relation(Study.load(path), table, "age", permutations=9)
    assert study.models.relation.values.tolist() == list(range(8))
    study.save(path)
    assert b"DOE" not in document(path)
    away.rename(pictured)
    assert list(Study.load(path).landmarks.example_names) == NAMES


@pytest.fixture
def scanned(small_phantom, tmp_path):
    sm.write_volumes(small_phantom.volumes, tmp_path / "ct.nii")
    study = Study.of(small_phantom.landmarks, sm.read_volumes(tmp_path / "ct.nii"))
    study.save(tmp_path / "b.shapemap")
    return tmp_path / "b.shapemap"


def one_voxel_changed(volumes):
    voxels = np.array(volumes.voxels)
    voxels[-1, 3, 2, 1] += 1
    return replace(volumes, voxels=voxels)


@pytest.mark.parametrize("changed", [one_voxel_changed, lambda v: v.reordered([0, 2, 1, 3, 4, 5])])
def test_other_voxels_on_the_same_grid_are_never_attached(scanned, small_phantom, changed):
    other, opened = changed(small_phantom.volumes), Study.load(scanned)
    with pytest.raises(InputError, match=r"other voxels|another order"):
        on_scan(opened, other)
    sm.write_volumes(other, scanned.with_name("ct.nii"))
    study = Study.load(scanned)
    assert study.scan is None
    assert "other voxels" in study.notes[-1]
    assert combined(study, Study.of(volumes=other)).landmarks is None
    assert combined(study, Study.of(volumes=small_phantom.volumes)).landmarks is study.landmarks


@pytest.mark.parametrize(
    "derived",
    [
        lambda scan: scan.reordered([1, 2, 3, 4, 5, 0]),
        lambda scan: scan.cropped((2, 3, 4), (30, 31, 32)),
        lambda scan: scan.cropped((2, 3, 4), (30, 31, 32)).reordered([4, 1]),
    ],
)
def test_a_scan_that_was_cropped_or_reordered_after_reading_comes_back(
    scanned, derived, monkeypatch
):
    monkeypatch.setattr("napari_shapemaps.study.scan.CHECKED_VOXELS", 20_000)
    scan = derived(sm.read_volumes(scanned.with_name("ct.nii")))
    Study.of(volumes=scan).save(path := scanned.with_name("c.shapemap"))
    Study.load(path).save(path)
    again = Study.load(path).volumes
    np.testing.assert_array_equal(again.voxels, scan.voxels)
    np.testing.assert_allclose(again.affine, scan.affine)
    assert again.phases == scan.phases


def test_the_same_voxels_in_another_format_and_type_are_the_same_scan(scanned, small_phantom):
    volumes = small_phantom.volumes
    as_floats = replace(volumes, voxels=np.asarray(volumes.voxels, np.float32))
    assert on_scan(Study.load(scanned), as_floats).volumes is as_floats


def test_a_scan_whose_files_have_gone_does_not_stop_a_save(small_phantom, tmp_path):
    sm.write_volumes(small_phantom.volumes, tmp_path / "ct.nii.gz")
    study = Study.of(small_phantom.landmarks, sm.read_volumes(tmp_path / "ct.nii.gz"))
    (tmp_path / "ct.nii.gz").unlink()
    study.save(tmp_path / "b.shapemap")
    assert Study.load(tmp_path / "b.shapemap").landmarks.n_landmarks == 90


def test_neither_a_save_nor_an_export_replaces_the_scan(rings_study, tmp_path):
    scan = tmp_path / "density.nii.gz"
    sm.write_volumes(rings_study.volumes, scan)
    study, before = rings_study.with_volumes(sm.read_volumes(scan)), scan.read_bytes()
    with pytest.raises(InputError, match="is no study"):
        study.save(scan)
    with pytest.raises(InputError, match="own scan"):
        sm.export_study(study, tmp_path, overwrite=True)
    assert scan.read_bytes() == before
