import pytest

from napari_shapemaps.samples.stent import stent_landmarks, stent_phantom
from napari_shapemaps.study import Study


@pytest.fixture(scope="session")
def rings():
    """Three segmented rings, with reference labels and no scan."""
    landmarks = stent_landmarks(rings=3, spine=False, count=90, phases=6, noise=0.05)
    return Study.of(landmarks, n_segments=3).segmented()


@pytest.fixture(scope="session")
def rings_on_ct():
    phantom = stent_phantom(rings=2, spine=False, count=60, phases=4, spacing=(0.9, 1.0, 1.2))
    return Study.of(phantom.landmarks, phantom.volumes, n_segments=2).segmented()
