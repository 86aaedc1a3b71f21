import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import Delaunay

from napari_shapemaps.shapes.warping import rasterise, sample, simplex_maps


@pytest.mark.parametrize("dims", [2, 3])
def test_a_warp_matches_scipy(dims):
    rng = np.random.default_rng(0)
    shape = (1, 20, 24) if dims == 2 else (16, 20, 24)
    vertices = rng.uniform(-2, 22, (14, dims))
    moved = vertices + rng.normal(size=vertices.shape)
    mesh = Delaunay(vertices)
    pixels = np.indices(shape).reshape(3, -1).T[:, ::-1][:, :dims]
    owners = rasterise(vertices, mesh.simplices, shape)
    np.testing.assert_array_equal(owners.ravel(), mesh.find_simplex(pixels))

    inside = owners.ravel() >= 0
    affine = mesh.transform[owners.ravel()[inside]]
    weights = np.einsum("pij,pj->pi", affine[:, :dims], pixels[inside] - affine[:, dims])
    weights = np.column_stack([weights, 1 - weights.sum(1)])
    at = np.einsum("pc,pcd->dp", weights, moved[mesh.simplices[owners.ravel()[inside]]])
    image = rng.random(shape)
    expected = ndimage.map_coordinates(image.squeeze(), at[::-1], order=1, mode="nearest")
    found = sample(image[..., None], simplex_maps(vertices, moved, mesh.simplices), owners)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)


def test_a_flat_triangle_covers_nothing():
    line = np.array([[0.0, 0], [2, 2], [4, 4]])
    assert (rasterise(line, np.array([[0, 1, 2]]), (1, 5, 5)) == -1).all()
