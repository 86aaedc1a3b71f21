import dask.array as da
import numpy as np

from napari_shapemaps.ct import crops
from napari_shapemaps.volumes import VolumeSequence

VOXELS = np.random.default_rng(0).integers(0, 999, (2, 90, 20, 20))


def reads_for(boxes):
    """How many of these spans of slices have to be read from a lazy scan."""
    blocks, reads = [], 0
    lazy = da.from_array(VOXELS, (1, 10, -1, -1))
    volumes = VolumeSequence(lazy.map_blocks(lambda b: blocks.append(1) or b, meta=VOXELS[:0]))
    for low, high in boxes:
        blocks.clear()
        crop = crops.read_crop(volumes, 1, np.array([low, 2, 3]), np.array([high, 9, 20]))
        np.testing.assert_array_equal(crop, VOXELS[1, low:high, 2:9, 3:])
        reads += bool(blocks)
    return reads


def test_what_lies_in_or_just_beside_a_kept_box_is_not_read_again():
    assert reads_for([(20, 50), (25, 30), (10, 60)]) == 1


def test_a_small_box_elsewhere_does_not_push_out_the_large_one():
    assert reads_for([(0, 50), (88, 90), (0, 50)]) == 2


def test_nothing_is_kept_beyond_the_budget(monkeypatch):
    monkeypatch.setattr(crops, "KEPT_BYTES", 1000)
    assert reads_for([(20, 50), (20, 50)]) == 2
