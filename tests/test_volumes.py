import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import napari_shapemaps as sm
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.volumes import VolumeSequence


def named(phases, **fields):
    return VolumeSequence(np.zeros((len(phases), 1, 1, 1)), phases=phases, **fields)


@pytest.mark.parametrize(
    ("values", "unit", "heart_rate", "ordering"),
    [
        (range(0, 100, 10), "%", None, "cycle"),
        (range(0, 101, 5), "%", None, "cycle"),
        (range(10, 100, 10), "%", None, "cycle"),
        ([0, 33, 66], "%", None, "cycle"),
        (range(40, 80, 10), "%", None, "sequence"),
        (range(10, 90, 10), "%", None, "sequence"),
        ([0, 25, 50], "%", None, "sequence"),
        ([0, 10, 20, 80, 90], "%", None, "sequence"),
        ([40, 75], "%", None, "sequence"),
        (range(0, 101, 25), "% in", None, "sequence"),
        (range(0, 900, 50), " ms", 65, "cycle"),
        (range(0, 900, 50), " ms", None, "cycle"),
        (range(0, 600, 50), " ms", 55, "sequence"),
        (range(0, 120, 10), " ms", 500, "cycle"),
        (range(200, 700, 50), " ms", None, "sequence"),
        (range(4), "", None, "cycle"),
    ],
)
def test_whether_phases_close_a_cycle(values, unit, heart_rate, ordering):
    assert named([f"{v}{unit}" for v in values], heart_rate=heart_rate).ordering == ordering


def test_a_selection_of_phases_may_open_the_cycle():
    scan = named(range(10))
    assert scan.reordered([*range(3, 10), 0, 1, 2]).ordering == "cycle"
    assert scan.reordered([0, 2, 4, 6, 8]).ordering == "cycle"
    assert scan.reordered([0, 1, 2, 3]).ordering == "sequence"


def random_grid(rng, shape, turned):
    affine = np.diag([*rng.uniform(0.5, 2, 3) * rng.choice([-1, 1], 3), 1])
    if turned:
        affine[:3] = Rotation.random(random_state=rng).as_matrix() @ affine[:3]
    affine[:3, 3] = rng.normal(size=3) - affine[:3, :3] @ np.array(shape[:0:-1]) / 2
    voxels = np.pad(rng.integers(0, 5, shape, np.uint8), [(0, 0), (1, 0), (0, 2), (1, 1)])
    return VolumeSequence(voxels, affine)


def in_itk(volumes, phase):
    image = sitk.GetImageFromArray(volumes.volume(phase))
    image.SetSpacing(volumes.spacing)
    image.SetOrigin(volumes.affine[:3, 3])
    image.SetDirection((volumes.affine[:3, :3] / volumes.spacing).ravel())
    return image


@given(st.integers(0, 10_000), st.booleans(), st.integers(1, 2))
def test_labels_land_on_another_grid_as_in_itk(seed, turned, n_phases):
    rng = np.random.default_rng(seed)
    labels = LabelVolume(random_grid(rng, (n_phases, 5, 6, 7), turned))
    scan = random_grid(rng, (2, 9, 8, 6), False)
    expected = sitk.GetArrayFromImage(
        sitk.Resample(
            in_itk(labels.volumes, -1), in_itk(scan, 0), interpolator=sitk.sitkNearestNeighbor
        )
    )
    np.testing.assert_array_equal(labels.on_grid_of(scan).volumes.volume(-1), expected)
    centres = scan.to_world(np.moveaxis(np.indices(expected.shape)[::-1], 0, -1))
    np.testing.assert_array_equal(labels.at(centres, 1), expected)
    assert labels.at([[np.nan] * 3]) == [0]


def test_labels_that_do_not_belong_to_the_scan():
    ones, far = np.ones((3, 4, 4, 4), int), np.eye(4)
    far[2, 3] = 50
    with pytest.raises(InputError, match="outside the scan"):
        LabelVolume(VolumeSequence(ones, far)).on_grid_of(VolumeSequence(ones))
    with pytest.raises(InputError, match="3 phases and the scan has 2"):
        LabelVolume(VolumeSequence(ones)).on_grid_of(VolumeSequence(ones[:2]))
    bare = LabelVolume(VolumeSequence(ones, units="px")).on_grid_of(VolumeSequence(ones, far))
    np.testing.assert_array_equal(bare.volumes.voxels, ones)


def test_a_legend_is_checked():
    with pytest.raises(InputError, match="colour of rib should be like"):
        LabelVolume(VolumeSequence(np.ones((1, 1, 1, 1), int)), {1: ("rib", "red")})


@pytest.mark.parametrize("mistake", ["dicom/", np.zeros((4, 4, 4))], ids=["path", "array"])
@pytest.mark.parametrize(
    "call",
    [
        sm.find_device,
        sm.detect_landmarks,
        sm.Study().with_visit,
        lambda scan: sm.measure_device(scan, None),
        lambda scan: sm.track_landmarks(scan, [[0, 0, 0]]),
        lambda scan: sm.compare_visits(scan, scan),
        lambda scan: sm.Study.of(volumes=scan),
    ],
)
def test_what_is_no_scan_is_explained(call, mistake):
    with pytest.raises(InputError, match="Open files with read_volumes"):
        call(mistake)


def test_a_scan_in_the_place_of_landmarks_is_explained():
    with pytest.raises(InputError, match=r"Study.of\(volumes=scan\)"):
        sm.Study.of(VolumeSequence(np.zeros((1, 4, 4, 4))))


def test_the_box_around_points_holds_their_voxels_and_stays_on_the_scan():
    scan = VolumeSequence(np.zeros((1, 10, 20, 30)), np.diag([1.0, 1, 2, 1]))
    points = np.array([[3.4, 5, 4], [6.6, 19, 8], [np.nan] * 3])
    assert scan.grid_size == (30, 20, 10)
    assert scan.box_around(points) == ((3, 5, 2), (8, 20, 5))
    assert scan.box_around(points, margin=4) == ((0, 1, 0), (12, 20, 7))
