"""Public files from real scanners and programs, against values found by other readers."""

import json

import numpy as np
import pytest

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.io import is_volume_file, read_volumes


@pytest.fixture(scope="module")
def samples(public_data):
    def of(*kinds):
        folder = public_data / "formats"
        listed = json.loads((folder / "EXPECTED.json").read_text())["files"]
        found = {
            folder / k: entry["expected"] for k, entry in listed.items() if k.startswith(kinds)
        }
        assert found
        return found.items()

    return of


def test_dicom(samples):
    for path, expected in samples("dicom"):
        volumes = read_volumes(path)
        assert volumes.voxels.shape == tuple(expected["shape_tzyx"])
        assert volumes.modality == expected["modality"]
        assert volumes.volume(0).mean() == pytest.approx(
            expected["first_phase_rescaled_mean"], abs=0.01
        )
        in_plane = (
            np.reshape(expected["orientation"], (2, 3)).T * expected["pixel_spacing_row_col"][::-1]
        )
        np.testing.assert_allclose(volumes.affine[:3, :2], in_plane, atol=1e-4)
        np.testing.assert_allclose(volumes.affine[:3, 3], expected["origin"], atol=1e-3)
        if expected["slice_step_vector"]:
            np.testing.assert_allclose(
                volumes.affine[:3, 2], expected["slice_step_vector"], atol=1e-3
            )
        assert [float(name.split()[0]) for name in volumes.phases] == (
            expected["phase_values"] or [1]
        )


def test_nifti(samples):
    for path, expected in samples("nifti"):
        volumes = read_volumes(path)
        assert volumes.voxels.shape[::-1] == tuple(expected["shape_xyzt"])
        assert np.asarray(volumes.voxels).mean() == pytest.approx(expected["mean"], abs=1e-4)
        ras = np.diag([-1, -1, 1, 1]) @ volumes.affine
        np.testing.assert_allclose(ras, expected["affine"], atol=1e-4)


def test_nrrd(samples):
    for path, expected in samples("nrrd"):
        try:
            layers = [read_volumes(path)]
        except ChoiceNeeded as asked:
            layers = [read_volumes(path, layer=layer) for layer in asked.choices]
        assert all(layer.n_phases == 1 for layer in layers)
        assert np.mean([each.volume(0) for each in layers]) == pytest.approx(
            expected["mean"], abs=1e-4
        )
        signs = (-1, -1, 1) if expected["coordinate_system"].startswith("right") else 1
        stated = [*expected["space_directions"], expected["origin"] or [0, 0, 0]]
        np.testing.assert_allclose(layers[0].affine[:3].T * signs, stated, atol=1e-4)


def test_metaimage(samples):
    import SimpleITK

    for path, expected in samples("metaimage"):
        volumes = read_volumes(path)
        np.testing.assert_array_equal(
            volumes.volume(0), SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
        )
        np.testing.assert_allclose(volumes.affine[:3, :3], np.diag(expected["spacing"]))
        np.testing.assert_allclose(volumes.affine[:3, 3], expected["origin"])


def test_only_scans_are_taken_for_scans(samples):
    for path, expected in samples(""):
        assert is_volume_file(path) == (
            path.parent.name in ("dicom", "nifti", "nrrd", "metaimage")
        ), expected
