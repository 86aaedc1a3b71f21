import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_shapemaps.errors import ChoiceNeeded, FileError
from napari_shapemaps.io import (
    is_label_file,
    is_volume_file,
    label_groups,
    read_labels,
    read_volumes,
    write_colour_table,
    write_labels,
    write_volumes,
)
from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.volumes import VolumeSequence
from tests.dicom_sets import AFFINE, random_voxels

VOXELS = np.zeros((2, 6, 12, 14), np.uint16)
VOXELS[:, 1:4, 2:9, 1:7], VOXELS[0, 2:5, 3:6, 7:13], VOXELS[1, 5, :, 8:] = 1, 300, 300
LEGEND = {1: Label("Aorta: Ø <neck> & sac", "#d8654f"), 300: Label("left\\limb 2", "#0001fe")}
LABELS = LabelVolume(VolumeSequence(VOXELS, AFFINE), LEGEND)
PLAIN = {1: Label("left limb", "#d8654f"), 300: Label("Schädel 2", "#0001fe")}


def write_segmentation(path, layers, segments):
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": [[np.nan] * 3, *AFFINE[:3, :3].T],
        "space origin": AFFINE[:3, 3],
    }
    for index, fields in enumerate(segments):
        fields = {"ID": f"Segment_{index}", "Color": "1 0 0.2"} | fields
        header |= {f"Segment{index}_{name}": value for name, value in fields.items()}
    nrrd.write(str(path), np.moveaxis(np.uint8(layers).T, 3, 0), header)
    return path


@pytest.mark.parametrize(
    ("name", "n_phases"),
    [("a.seg.nrrd", 1), ("a.nrrd", 1), ("a.nii", 1), ("a.seq.nrrd", 2), ("a.nii.gz", 2)],
)
def test_round_trip(tmp_path, name, n_phases):
    write_labels(LABELS if n_phases == 2 else LABELS.of_phase(0), tmp_path / name)
    assert is_label_file(tmp_path / name)
    again = read_labels(tmp_path / name)
    assert again.legend == LEGEND
    np.testing.assert_array_equal(again.volumes.voxels, VOXELS[:n_phases])
    np.testing.assert_allclose(again.volumes.affine, AFFINE)
    assert sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / name)).sum() == VOXELS[:n_phases].sum()


def test_the_fields_that_slicer_looks_for(tmp_path):
    write_labels(LABELS.of_phase(1), tmp_path / "a.seg.nrrd")
    stated = sitk.ReadImage(tmp_path / "a.seg.nrrd").GetMetaData  # Slicer too reads with ITK
    assert [stated(f"Segment{n}_Name") for n in (0, 1)] == [each.name for each in LEGEND.values()]
    assert [stated(f"Segment1_{key}") for key in ("LabelValue", "Layer", "Extent", "Color")] == [
        *("300", "0", "0 13 0 11 0 5", "0 0.00392157 0.996078")
    ]
    write_labels(LABELS, tmp_path / "a.seq.nrrd")
    header = nrrd.read_header(str(tmp_path / "a.seq.nrrd"))
    assert header["DataNodeClassName"] == "vtkMRMLLabelMapVolumeNode"
    assert "Segment0_ID" not in header
    write_colour_table(LabelVolume(LABELS.volumes, PLAIN), tmp_path / "a.ctbl")
    assert (tmp_path / "a.ctbl").read_text("utf-8").splitlines()[1:] == [
        *("0 Background 0 0 0 0", "1 left_limb 216 101 79 255", "300 Schädel_2 0 1 254 255")
    ]
    with pytest.raises(FileError, match="one phase only"):
        write_labels(LABELS, tmp_path / "b.seg.nrrd")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a-label.ctbl",
            "# Color\n0 - 0 0 0 0\n1 left_limb 216 101 79 255\n300 Schädel_2 0 1 254 0",
        ),
        ("A_ColorTable.txt", "\n1\tleft limb\t216 101 79 255\r\n\n300 'Schädel_2' 0 1 254.0 255\n"),
        ("a-label.label", '#\n 1 216 101 79 1 1 1 "left limb"\n300 0 1 254 0.5 1 0 "Schädel 2"'),
        (
            "a-label_ColorTable.csv",
            '\ufeffsep=;\n"Label Value";Name;Color_R;Color_G;Color_B\n'
            "1,0;left limb;216;101;79\n;;;;\n"
            '300;"Schädel 2";0;1;254\n7;unused;1;1;1\n',
        ),
    ],
)
def test_a_colour_table_beside_the_file(tmp_path, name, text):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS[0].astype("f4")), tmp_path / "a-label.mha")
    (tmp_path / "a-label.csv").write_text("x,y\n1,2")
    (tmp_path / "other.ctbl").write_text("1 liver 1 2 3 255")
    assert read_labels(tmp_path / "a-label.mha").legend[1].name == "Label 1"
    (tmp_path / name).write_text(text, "utf-8")
    labels = read_labels(tmp_path / "a-label.mha")
    assert (labels.legend, labels.volumes.voxels.dtype) == (PLAIN, np.uint16)
    named = read_labels(tmp_path / "a-label.mha", colour_table=tmp_path / "other.ctbl")
    assert named.legend[1] == ("liver", "#010203")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"# a\n1 rib 1 2 3 255\n2 lung 256 0 0 255", "line 3: should give"),
        (b"1 rib 1 2 3 255\n1 lung 2 0 0 255", "line 2: describes label 1 a second"),
        (b"1 Sch\xe4del 1 2 3 255", "not UTF-8"),
        (b"LabelValue,Color_R,Color_G,Color_B\n#N/A,1,2,3", "line 2: should give"),
        (b"# Colours\n", "holds no colours"),
    ],
)
def test_a_bad_colour_table_is_named(tmp_path, text, cause):
    write_volumes(LABELS.volumes, tmp_path / "a.nii.gz")
    (tmp_path / "a.ctbl").write_bytes(text)
    with pytest.raises(FileError, match=rf"a\.ctbl.*{cause}"):
        read_labels(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("old", [False, True])
def test_layers_are_merged_with_the_smaller_on_top(tmp_path, old):
    layers = np.zeros((2, 4, 5, 6))
    layers[0, 1, 1, 1:3], layers[1, :2] = 1, 1
    segments = [{"Name": "marker"}, {"Name": "aorta"}]
    if not old:
        segments = [each | {"Layer": n, "LabelValue": 1} for n, each in enumerate(segments)]
    path = write_segmentation(tmp_path / "a.seg.nrrd", layers, segments)
    labels = read_labels(path)
    assert labels.legend == {1: ("marker", "#ff0033"), 2: ("aorta", "#ff0033")}
    np.testing.assert_array_equal(labels.volumes.volume(0), np.where(layers[0], 1, 2 * layers[1]))
    assert "overlap in 2 voxels" in labels.volumes.notes[0]
    second = read_labels(path, layer="2")
    assert second.legend == {1: ("aorta", "#ff0033")}
    np.testing.assert_array_equal(second.volumes.volume(0), layers[1])
    with pytest.raises(ChoiceNeeded, match="Which layer"):
        read_labels(path, layer="3")


def test_the_label_table_of_totalsegmentator(tmp_path):
    table = b"""<?xml version="1.0" encoding="UTF-8"?> <CaretExtension><VolumeInformation Index="0">
    <LabelTable><Label Key="1" Red="1.0" Green="0.0" Blue="0.2" Alpha="1"><![CDATA[aorta]]></Label>
    </LabelTable></VolumeInformation></CaretExtension>"""
    image = nibabel.Nifti1Image(VOXELS[0].T, np.eye(4))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table))
    image.to_filename(tmp_path / "a.nii.gz")
    assert read_labels(tmp_path / "a.nii.gz").legend[1] == ("aorta", "#ff0033")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".npy"])
def test_labels_are_told_from_scans_by_their_voxels(tmp_path, suffix):
    noise = random_voxels(VOXELS.shape)
    wires = np.zeros_like(VOXELS)
    wires[:, :, 4, 3], wires[:, :, 7, 9] = 1, 2
    labels = [VOXELS, VOXELS.astype("f8"), VOXELS > 0, wires]
    scans = [noise, noise.clip(0) // 100, VOXELS / 7, VOXELS + 24, VOXELS.astype("i2") - 1000]
    for number, voxels in enumerate(labels + scans):
        path = tmp_path / f"{number}{suffix}"
        np.save(path, voxels) if suffix == ".npy" else write_volumes(VolumeSequence(voxels), path)
        assert is_volume_file(path)
        assert is_label_file(path) == (number < len(labels)), number
    with pytest.raises(FileError, match="holds grey values"):
        read_labels(path)


def test_public_files(public_data):
    files = [*public_data.glob("formats/[nm][ire][frt]*/*"), public_data / "stent-ct/stent.npz"]
    labels = {path.name for path in files if is_label_file(path)}
    # seg4d_11f.nii.gz was shrunk with interpolation, which left fractions.
    assert labels == {"lung_mask.mha", "overlapping_list_first.seg.nrrd"}
    assert read_volumes(files[-1]).voxels.shape == (1, 256, 128, 128)
    chest = read_labels(public_data / "formats/nrrd/overlapping_list_first.seg.nrrd")
    assert (len(chest.legend), chest.legend[1]) == (8, ("ribs", "#fde89e"))
    scan = read_volumes(public_data / "formats/nrrd/CTChest4.nrrd")
    lung = chest.on_grid_of(scan).volumes.volume(0) == 5
    assert chest.legend[5].name == "right lung"
    assert np.median(scan.volume(0)[lung]) < -700


def write_masks(folder, starts):
    """A box of 6 × 12 × 12 voxels in each named file, from the given slice on."""
    for name, start in starts.items():
        mask = np.zeros((1, 24, 16, 16), np.uint8)
        mask[0, start : start + 6, 2:14, 2:14] = 1
        write_volumes(VolumeSequence(mask, np.eye(4)), folder / f"{name}.nii.gz")
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["Smith_aorta", "Smith_iliac_left", "Smith_spine"], ["aorta", "iliac left", "spine"]),
        (["vertebrae_L1", "vertebrae_L2", "vertebrae_L3"], ["L1", "L2", "L3"]),
    ],
)
def test_a_mask_for_each_structure_is_no_phase(tmp_path, files, names):
    paths = write_masks(tmp_path, dict(zip(files, (0, 8, 16), strict=True)))
    assert label_groups(paths) == [[path] for path in paths]
    assert is_label_file(tmp_path)
    for source in paths, tmp_path:
        labels = read_labels(source)
        assert [label.name for label in labels.legend.values()] == names
        assert labels.volumes.voxels[:, [1, 7, 9, 17], 5, 5].tolist() == [[1, 0, 2, 3]]


@pytest.mark.parametrize("starts", [{"mask_1": 4, "mask_2": 5}, {"wire_0%": 0, "wire_50%": 9}])
def test_a_mask_for_each_phase(tmp_path, starts):
    paths = write_masks(tmp_path, starts)
    assert (label_groups(paths), read_labels(tmp_path).volumes.n_phases) == ([paths], 2)


def test_masks_of_one_place_under_different_names_are_a_question(tmp_path):
    paths = write_masks(tmp_path, {"diastole": 4, "systole": 5})
    with pytest.raises(ChoiceNeeded, match="labels in one place"):
        read_labels(paths)
    assert read_labels(paths, masks="phases").volumes.n_phases == 2
    assert len(read_labels(paths, masks="structures").legend) == 2
