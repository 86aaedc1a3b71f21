"""A checksum covers a whole file, however little of it is read."""

import gzip

import numpy as np
import pytest

from napari_shapemaps import detect_landmarks, find_device, track_landmarks
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import read_volumes, write_volumes
from napari_shapemaps.io.volume_formats import slabs
from napari_shapemaps.volumes import VolumeSequence, check_scan
from tests.dicom_sets import AFFINE, random_voxels

VOXELS = random_voxels((2, 24, 32, 32))
BOX = (0, 0, 0), (16, 16, 8)


@pytest.fixture
def large(monkeypatch):
    """Make a small scan be read as a large one is."""
    monkeypatch.setattr(slabs, "SLAB_BYTES", VOXELS[0, :4].nbytes)
    monkeypatch.setattr(slabs, "VERIFIED_AT_ONCE", 0)


def damaged(path, voxels):
    write_volumes(VolumeSequence(voxels, AFFINE), path)
    data = bytearray(path.read_bytes())
    data[-6] ^= 1  # of the checksum
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_no_slice_of_a_small_damaged_scan_is_given(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(slabs, "SLAB_BYTES", VOXELS[0, :4].nbytes)
    with pytest.raises(FileError, match="damaged"):
        read_volumes(damaged(tmp_path / f"ct{suffix}", VOXELS)).cropped(*BOX).volume(0)


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize(
    "use",
    [
        lambda scan, folder: find_device(scan),
        lambda scan, folder: detect_landmarks(scan, 5),
        lambda scan, folder: track_landmarks(scan, scan.to_world([[8, 8, 4]])),
        lambda scan, folder: write_volumes(scan, folder / "crop.nii"),
    ],
)
def test_work_on_a_crop_tests_the_whole_file(tmp_path, one_file, use):
    paths = [damaged(tmp_path / "ct_1.nii.gz", VOXELS if one_file else VOXELS[:1])]
    if not one_file:
        paths.append(tmp_path / "ct_2.nii.gz")
        write_volumes(VolumeSequence(VOXELS[1:], AFFINE), paths[1])
    crop = read_volumes(paths).cropped(*BOX)
    np.testing.assert_array_equal(crop.volume(0), VOXELS[0, :8, :16, :16])  # a look need not wait
    with pytest.raises(FileError, match=r"ct_1.* is damaged"):
        use(crop, tmp_path)


@pytest.mark.usefixtures("large")
def test_several_gzip_members_and_padding_pass(tmp_path):
    write_volumes(VolumeSequence(VOXELS, AFFINE), tmp_path / "ct.nii")
    data = (tmp_path / "ct.nii").read_bytes()
    members = [gzip.compress(part) for part in (data[:9000], data[9000:], b"")]
    (tmp_path / "ct.nii.gz").write_bytes(b"".join(members) + bytes(99))
    check_scan(scan := read_volumes(tmp_path / "ct.nii.gz"))
    np.testing.assert_array_equal(scan.voxels, VOXELS)
