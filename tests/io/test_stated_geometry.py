"""A scan says itself what its files leave open."""

import nibabel
import nrrd
import numpy as np
import pytest

from napari_shapemaps.io import read_volumes, write_volumes
from napari_shapemaps.volumes import ASSUMED_ORIENTATION, VolumeSequence
from tests.dicom_sets import AFFINE, random_voxels, write_scan

VOLUME = random_voxels((1, 5, 6, 7))[0]
STEPS = (0.5, 0.75, 2.0)
LINES = "NDims = 3\nDimSize = 7 6 5\n{}ElementType = MET_SHORT\nElementDataFile = LOCAL\n"


def nifti(steps=None):
    def write(path):
        image = nibabel.Nifti1Image(VOLUME.T, None)
        image.header.set_zooms(steps or (1, 1, 1))
        nibabel.save(image, path)

    return "ct.nii", write


def with_header(header):
    return "ct.nrrd", lambda path: nrrd.write(str(path), VOLUME.T, header)


def metaimage(fields=""):
    return "ct.mha", lambda path: path.write_bytes(LINES.format(fields).encode() + VOLUME.tobytes())


SPACING = "ElementSpacing = 0.5 0.75 2\n"
DIRECTIONS = {"space directions": np.diag(STEPS)}


@pytest.mark.parametrize(
    ("file", "assumed"),
    [
        (nifti(STEPS), True),
        (with_header({"spacings": STEPS}), True),
        (with_header({"space": "scanner-xyz", **DIRECTIONS}), True),
        (with_header({"space dimension": 3, **DIRECTIONS}), True),
        (with_header({"space": "LPS", **DIRECTIONS}), False),
        (metaimage(SPACING), True),
        (metaimage(f"{SPACING}TransformMatrix = 1 0 0 0 1 0 0 0 1\n"), False),
    ],
)
def test_a_voxel_size_without_an_orientation(tmp_path, file, assumed):
    name, write = file
    write(tmp_path / name)
    scan = read_volumes(tmp_path / name)
    assert (scan.orientation_assumed, scan.voxel_size_unknown, scan.units) == (assumed, False, "mm")
    assert list(scan.notes) == [ASSUMED_ORIENTATION] * assumed
    np.testing.assert_allclose(scan.affine, np.diag([*STEPS, 1]))


@pytest.mark.parametrize(
    "file", [nifti(), with_header({}), metaimage(), ("ct.npy", lambda path: np.save(path, VOLUME))]
)
def test_lengths_are_in_voxels_until_a_size_is_given(tmp_path, file):
    name, write = file
    write(tmp_path / name)
    bare = read_volumes(tmp_path / name)
    assert (bare.voxel_size_unknown, bare.orientation_assumed, bare.units) == (True, True, "px")
    sized = read_volumes(tmp_path / name, voxel_size="0.5,0.75,2")
    again = read_volumes(sized.paths, **sized.read_options)
    assert (again.voxel_size_unknown, again.orientation_assumed, again.units) == (False, True, "mm")
    np.testing.assert_allclose(again.spacing, STEPS)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_writing_makes_no_fact_of_an_assumption(tmp_path, suffix):
    np.save(tmp_path / "ct.npy", VOLUME)
    for options in {}, {"voxel_size": "2"}:
        write_volumes(read_volumes(tmp_path / "ct.npy", **options), tmp_path / f"out{suffix}")
        scan = read_volumes(tmp_path / f"out{suffix}")
        assert (scan.orientation_assumed, scan.voxel_size_unknown) == (True, not options)


def test_an_affine_and_dicom_state_the_orientation(tmp_path):
    write_scan(tmp_path, VOLUME[None])
    assert not read_volumes(tmp_path).orientation_assumed
    assert not VolumeSequence(VOLUME[None], AFFINE).orientation_assumed
    assert VolumeSequence(VOLUME[None]).cropped((1, 1, 1), (3, 3, 3)).orientation_assumed
