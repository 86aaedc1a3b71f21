import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from napari_shapemaps.ct import snap_to_wire
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples.thorax import SPINE


@given(st.integers(0, 1000))
def test_a_ray_aimed_near_wire_lands_on_the_first_wire_that_it_meets(rings, seed):
    rng = np.random.default_rng(seed)
    wire = rings.wire.coords[2]
    target = rng.choice(wire) + rng.uniform(-0.4, 0.4, 3)
    direction = rng.normal(size=3)
    direction /= np.linalg.norm(direction)
    point = snap_to_wire(rings.volumes, 2, target - 1e4 * direction, target + 1e4 * direction)
    assert KDTree(wire).query(point)[0] < 0.7
    assert np.linalg.norm(np.cross(point - target, direction)) < 1.6
    assert (point - target) @ direction < 2.5


def test_the_ray_passes_through_bone(chest):
    target = chest.wire.coords[0, -1]
    behind = np.array([*SPINE[:2], target[2]])
    point = snap_to_wire(chest.volumes, 0, 3 * behind - 2 * target, target)
    assert KDTree(chest.wire.coords[0]).query(point)[0] < 0.7


def test_a_miss_gives_none(chest):
    assert (
        snap_to_wire(chest.volumes, 0, SPINE - [0, 0, 200], SPINE + np.array([0, 0, 200])) is None
    )
    assert snap_to_wire(chest.volumes, 0, [900, 0, 0], [900, 50, 0]) is None


def test_a_ray_needs_two_positions(rings):
    with pytest.raises(InputError, match="two positions"):
        snap_to_wire(rings.volumes, 0, [0, 0, np.nan], [1, 1, 1])
