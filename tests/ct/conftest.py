import numpy as np
import pytest
from scipy import ndimage

from napari_shapemaps.samples import stent_phantom
from napari_shapemaps.volumes import VolumeSequence


@pytest.fixture(scope="session")
def rings():
    """Three rings, of which two touch, with exact landmarks."""
    return stent_phantom(rings=3, spine=False, phases=5, count=90, noise=0)


@pytest.fixture(scope="session")
def chest():
    """The whole phantom, with its spine."""
    return stent_phantom(phases=3, noise=0)


@pytest.fixture(scope="session")
def film():
    """Makes a 2D sequence of one texture under affine maps (frame, 2, 3) of x, y."""

    def make(maps, size=128, noise=1.0):
        rng = np.random.default_rng(0)
        texture = ndimage.gaussian_filter(rng.normal(size=(size, size)), 2, mode="wrap")
        texture = 100 + 40 * texture / texture.std()
        frames = []
        for forward in maps:
            back = np.linalg.inv(np.r_[forward, [[0, 0, 1]]])
            frames.append(ndimage.affine_transform(texture.T, back, mode="grid-wrap").T)
        voxels = np.array(frames)[:, None]
        return VolumeSequence(voxels + rng.normal(0, noise, voxels.shape), units="px")

    return make
