import pandas as pd
import pytest

import napari_shapemaps as sm
from tests.vessel.sacs import TUBE, measured


def test_the_users_labels_stand_in_for_the_proposed_wall(shapemaps):
    phantom, _, vessel = measured(TUBE)
    labels = vessel.label_volume(phantom.volumes)
    labels.volumes.voxels[labels.volumes.voxels > 1] = 0  # the lumen alone, so no sac
    sm.write_volumes(phantom.volumes, "ct.nii")
    sm.write_labels(labels, "lumen.seg.nrrd")
    run = shapemaps("device", "ct.nii", "--outline", "lumen.seg.nrrd", "--out", "out")
    assert run.status == 0
    assert "Proximal seal" in run.out and "No aneurysm was found" in run.out + run.err
    widest = phantom.truth.diameters["body"].max()
    assert pd.read_csv("out/sac.csv").diameter_mm[0] == pytest.approx(widest + 2, abs=1.5)
