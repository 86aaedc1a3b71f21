"""The user's own label volumes on the open scan."""

from dataclasses import replace

import numpy as np
import pytest
from napari.layers import Labels
from scipy.ndimage import binary_dilation

import napari_shapemaps as sm
from napari_shapemaps.label_volume import Label
from napari_shapemaps.plugin.widgets import Files, LabelTools
from napari_shapemaps.study import Study


@pytest.fixture
def top_half(rings_study, tmp_path):
    """A cropped Slicer segmentation on a coarser grid, and the height above which it lies."""
    points = rings_study.landmarks.coords[0]
    height, affine = np.median(points[:, 2]), np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = *(points[:, :2].min(0) - 3), height + 1
    volumes = sm.VolumeSequence(np.full((1, 40, 40, 40), 3, np.uint8), affine)
    sm.write_labels(
        sm.LabelVolume(volumes, {3: Label("neck", "#ff8000")}), path := tmp_path / "a.seg.nrrd"
    )
    return path, height


def values_under_landmarks(window, layer):
    indices = np.array([layer.world_to_data(at[::-1]) for at in window.study.landmarks.coords[0]])
    return layer.data[tuple(indices.round().astype(int).T)]


def test_labels_join_the_scan_however_they_are_opened(window, rings_study, top_half):
    path, height = top_half
    heights = rings_study.landmarks.coords[0, :, 2]
    clear = np.abs(heights - height) > 1
    window.open(rings_study)
    for open_it in (
        lambda: window.drop(path),
        lambda: window.session.opener.open_paths([path]),
        lambda: window.viewer.open(path, plugin="napari"),
    ):
        open_it()
        window.settle()
        (layer,) = (each for each in window.viewer.layers if "neck" in each.name)
        assert isinstance(layer, Labels) and len(window.viewer.layers) == 5
        assert np.array_equal(
            values_under_landmarks(window, layer)[clear], 3 * (heights > height)[clear]
        )
        assert layer.get_color(3) == pytest.approx([1, 0.5, 0, 1], abs=0.01)
        assert window.study.segmentation is rings_study.segmentation
        window.session.undo()
        assert len(window.viewer.layers) == 4

    window.session.redo()
    tools = window.dock("Annotate").part(LabelTools)
    window.choose(tools.use, "Name the landmarks")
    assert window.study.landmarks.names[heights.argmax()].startswith("neck")
    window.choose(tools.use, "Compare")
    assert np.array_equal(window.study.landmarks.labels[clear], 3 * (heights > height)[clear])


def test_paint_is_undone_saved_and_left_with_its_patient(window, rings_study, tmp_path):
    window.open(first := replace(rings_study, synthetic=True))
    window.session.labels.add_empty()
    window.settle()
    layer, point = window.viewer.layers.selection.active, rings_study.landmarks.coords[0, 5]
    layer.paint(layer.world_to_data(point[::-1]), 2)
    window.panel.part(Files).save_to(tmp_path / "a.shapemap")
    window.settle()
    (saved,) = Study.load(tmp_path / "a.shapemap").label_volumes
    assert saved.at(point) == 2 and (saved.volumes.voxels > 0).sum() == (layer.data > 0).sum()
    window.session.undo()
    assert not layer.data.any()

    own = window.viewer.add_labels(np.full((4, 4, 4), 7), translate=point[::-1])
    window.panel.part(Files).use_selected_layer()
    assert window.study.label_volumes[1].at([point, point - 2]).tolist() == [7, 0]
    window.viewer.layers.remove(layer)
    window.settle()
    assert [list(labels.legend) for labels in window.study.label_volumes] == [[7]]

    window.open(Study.of(volumes=replace(first.volumes, voxels=first.volumes.voxels + 1)))
    assert not any(isinstance(each, Labels) for each in window.viewer.layers)
    window.session.undo()
    assert own in window.viewer.layers


def test_labels_are_carried_with_the_wire_and_painted_in_one_phase(window, tube_phantom):
    volumes, wire = tube_phantom.volumes, tube_phantom.truth.wire[:, ::20]
    voxels = np.zeros((1, *volumes.voxels.shape[1:]), np.uint8)
    voxels[0][tuple(volumes.to_index(wire[0]).round().astype(int).T[::-1])] = 1
    thick = sm.VolumeSequence(
        binary_dilation(voxels, iterations=2).astype(np.uint8), volumes.affine
    )
    window.open(Study.of(volumes=volumes).with_label_volume(sm.LabelVolume(thick)))
    tools = window.dock("Annotate").part(LabelTools)
    window.choose(tools.use, "Carry")
    (carried,) = window.study.label_volumes
    assert min(carried.at(points, phase).mean() for phase, points in enumerate(wire)) > 0.95

    (layer,) = (each for each in window.viewer.layers if isinstance(each, Labels))
    layer.paint(layer.world_to_data((2, *wire[2, 0, ::-1])), 5)
    window.session.document.collect_edits()
    assert [window.study.label_volumes[0].at(wire[n, 0], n) for n in (1, 2)] == [1, 5]

    tools.value.setCurrentText("Erase")
    assert (layer.mode, layer.selected_label) == ("paint", 0) and tools.paint.isChecked()
    window.click(tools.paint)
    assert window.viewer.layers.selection.active is window.layer("scan")


def test_masks_that_are_chosen_together_become_a_layer_each(window, small_phantom, tmp_path):
    scan = small_phantom.volumes
    window.open(Study.of(volumes=scan))
    for start, name in (0, "aorta"), (8, "spine"):
        mask = np.zeros((1, *scan.voxels.shape[1:]), np.uint8)
        mask[0, start : start + 5, 4:12, 4:12] = 1
        sm.write_volumes(sm.VolumeSequence(mask, scan.affine), tmp_path / f"{name}.nii.gz")
    window.session.opener.open_paths(sorted(tmp_path.glob("*.nii.gz")))
    window.settle()
    assert [each.volumes.n_phases for each in window.study.label_volumes] == [1, 1]
