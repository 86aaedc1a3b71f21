import numpy as np
import pytest

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.io import read_volumes
from tests.dicom_sets import AFFINE, IDENTIFIERS, random_voxels

VOXELS = random_voxels()


def assert_reads(source, voxels=VOXELS, affine=AFFINE, **options):
    """Check the scan, that it can be opened again, and that nothing identifies the patient."""
    volumes = read_volumes(source, **options)
    for each in volumes, read_volumes(volumes.paths, **volumes.read_options):
        np.testing.assert_array_equal(each.voxels, voxels)
        np.testing.assert_allclose(each.affine, affine, atol=1e-4)
    assert_anonymous(volumes.phases, volumes.phase_source, volumes.notes, volumes.read_options)
    return volumes


def assert_anonymous(*things):
    assert not [word for word in IDENTIFIERS if word in str(things)]


def question(source, **options):
    with pytest.raises(ChoiceNeeded) as asked:
        read_volumes(source, **options)
    assert_anonymous(asked.value.choices, asked.value.question)
    return asked.value
