"""Rigid transforms as 4x4 matrices, and small motions as a turn in radians and a shift."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from napari_shapemaps.errors import InputError
from napari_shapemaps.shapes import best_rotations, fit_similarity
from napari_shapemaps.vectors import moved


def carrying(rotation: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The transform with this rotation that takes the point `source` to `target`."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, target - rotation @ source
    return transform


def transform_of(motion: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return carrying(Rotation.from_rotvec(motion[:3]).as_matrix(), centre, centre + motion[3:6])


def motion_of(transform: np.ndarray, centre: np.ndarray) -> np.ndarray:
    turn = Rotation.from_matrix(transform[:3, :3]).as_rotvec()
    return np.r_[turn, moved(transform, centre) - centre]


def levers(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(point, 3, 6): how each point moves with a small motion about `centre`."""
    turning = np.cross(np.eye(3), (points - centre)[:, None]).mT
    return np.concatenate([turning, np.broadcast_to(np.eye(3), turning.shape)], axis=2)


def best_transform(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least-squares transform of the points `source` onto `target`."""
    fit = fit_similarity(source, target, weights, scale=False)
    return carrying(fit.rotation.T, np.zeros(3), fit.translation)


def checked_transform(matrix: ArrayLike, name: str) -> np.ndarray:
    """A user's matrix, made exactly rigid if it is so within rounding."""
    given = np.array(matrix, float)
    if given.shape == (4, 4) and np.isfinite(given).all():
        transform = carrying(best_rotations(given[:3, :3]), np.zeros(3), given[:3, 3])
        if np.allclose(transform, given, rtol=0, atol=2e-3):
            return transform
    raise InputError(f"`{name}` must be a 4x4 matrix that only turns and shifts.")
