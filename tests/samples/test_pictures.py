import numpy as np
from skimage.draw import polygon2mask

from napari_shapemaps.samples import leaf_pictures


def test_the_landmarks_outline_the_leaf():
    leaves = leaf_pictures(count=4)
    for image, outline in zip(leaves.images, leaves.landmarks.coords, strict=True):
        inside, leaf = polygon2mask(image.shape[:2], outline[:, ::-1]), image[..., 1] > 80
        assert (inside & leaf).sum() / (inside | leaf).sum() > 0.92
    np.testing.assert_array_equal(leaf_pictures(count=4).images, leaves.images)
