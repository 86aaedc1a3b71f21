import numpy as np
import pytest

from napari_shapemaps.samples import four_boxes


def test_each_box_is_a_rectangle_of_constant_area_that_changes_shape():
    boxes = four_boxes(noise=0)
    assert boxes.coords.shape == (75, 48, 2)
    for label in range(1, 5):
        corners = boxes.coords[:, boxes.labels == label][:, ::3]
        one, other = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
        width, height = np.linalg.norm([one, other], axis=-1)
        assert (one * other).sum(-1) == pytest.approx(0, abs=1e-9)
        assert width * height == pytest.approx(1600)
        assert np.ptp(width / height) > 0.5
