"""Where a study lies in the viewer, and where the shape map lies beside it."""

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.layers.geometry import Frame
from napari_shapemaps.plugin.layers.picture_stack import stack_size
from napari_shapemaps.study import Study

LOOK_DOWN = np.radians(12)
NEIGHBOURS = 6
"""A lost landmark is expected to have moved as these many around it did."""


def bounds(study: Study, frame: Frame) -> np.ndarray:
    """The lowest and the highest corner of a study's data in the viewer."""
    if study.volumes is not None:
        last = np.array(study.volumes.grid_size) - 1
        points = frame.to_view(study.volumes.to_world(np.stack([0 * last, last])))
    else:
        landmarks = study.need_landmarks()
        points = frame.rows(landmarks.coords)[:, 1:]
        if any(landmarks.images):
            points = np.vstack([points, (0, 0), stack_size(landmarks.images)])
    return np.stack([points.min(0), points.max(0)]) if len(points) else np.zeros((2, frame.n_dims))


def first_points(study: Study, frame: Frame) -> np.ndarray:
    """The device's wire, or else the first example's landmarks, in the viewer."""
    if study.device is not None:
        return frame.to_view(study.device.points)
    coords = study.landmarks.coords[:1] if study.landmarks else np.empty((1, 0, 3))
    return frame.rows(coords)[:, 1:]


def screen_axes(study: Study, frame: Frame) -> np.ndarray:
    """The directions across, up and into the screen from which the data is seen best in 3D."""
    points = first_points(study, frame)
    up, across = np.eye(3)[[0, 2]]  # a patient, from the front
    has_limbs = study.device is not None and len(study.device.branches) > 1
    if not has_limbs and len(points) > 2 and np.ptp(points, axis=0).any():
        extent = np.ptp(points, axis=0)
        if study.scan is None and study.need_landmarks().ordering != "cycle":
            up = np.eye(3)[extent.argmax()]
        other, right = np.eye(3)[up == 0]
        turns = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75, 90])
        candidates = np.outer(np.cos(turns), right) + np.outer(np.sin(turns), other)
        cells = points[:: len(points) // 500 + 1] * 20 / extent.max()
        # The turn in which the landmarks cover most of the screen hides the fewest.
        covered = [len(np.unique(np.round(cells @ c + 1j * cells @ up))) for c in candidates]
        across = candidates[np.argmax(covered)]
    if study.device is not None:  # a little from above, so that rings are seen to be round
        up = np.cos(LOOK_DOWN) * up + np.sin(LOOK_DOWN) * np.cross(across, up)
    return np.stack([across, up, np.cross(across, up)])  # in z, y, x order, cross products flip


def beside_the_data(coords: np.ndarray, outline: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Map coordinates within -1 to 1, placed next to the points of `outline`.

    `axes` are the directions across, up and perhaps into the screen.
    """
    seen = outline @ axes.T
    sizes, middle = np.ptp(seen[:, :2], axis=0), (seen.min(0) + seen.max(0)) / 2
    half = 0.3 * max(sizes.min(), sizes.max() / 1.6) or 1.0
    placed = half * coords[:, : len(axes)]
    if sizes[0] > 1.2 * sizes[1]:
        middle[1] -= sizes[1] / 2 + 0.15 * half + placed[:, 1].max()
    else:
        middle[0] += sizes[0] / 2 + 0.15 * half - placed[:, 0].min()
    return (middle + placed) @ axes


def expected_position(
    landmarks: LandmarkSequence, example: int, landmark: int
) -> np.ndarray | None:
    """Where a landmark is or, if it is lost, where its neighbours say. None if it is never seen."""
    coords, missing = landmarks.coords, landmarks.missing
    seen = np.flatnonzero(~missing[:, landmark])
    if not seen.size:
        return None
    then = seen[np.abs(seen - example).argmin()]
    others, start = np.flatnonzero(~missing[then] & ~missing[example]), coords[then, landmark]
    if then == example or not others.size:
        return start
    near = KDTree(coords[then, others]).query(start, range(1, min(NEIGHBOURS, others.size) + 1))[1]
    return start + np.median(coords[example, others[near]] - coords[then, others[near]], axis=0)
