from dataclasses import replace

import numpy as np

from napari_shapemaps.reformat import Calliper
from napari_shapemaps.study import Study, combined
from napari_shapemaps.volumes import VolumeSequence

SCAN = VolumeSequence(np.arange(3 * 4**3).reshape(3, 4, 4, 4))
CALLIPER = Calliper((0.0, 0.0, 0.0), (2.0, 3.0, 6.0), "section")


def test_callipers_are_saved_and_outlast_a_crop_and_a_new_order(tmp_path):
    study = replace(Study.of(volumes=SCAN), callipers=(CALLIPER,))
    study.reordered([2, 0, 1]).cropped(((0, 0, 0), (2, 2, 2))).save(tmp_path / "a.shapemap")
    (again,) = Study.load(tmp_path / "a.shapemap").callipers
    assert again == CALLIPER
    assert again.length == 7


def test_callipers_wait_for_a_lost_scan_and_leave_with_theirs(tmp_path):
    study = replace(Study.of(volumes=SCAN), callipers=(CALLIPER,))
    study.save(tmp_path / "a.shapemap", embed_scan=False)
    found = combined(Study.load(tmp_path / "a.shapemap"), Study.of(volumes=SCAN))
    assert found.callipers == (CALLIPER,)
    assert study.with_volumes(replace(SCAN, voxels=SCAN.voxels + 1)).callipers == ()
