"""Where parts lie. A part's region is a Gaussian, which predicts labels from positions."""

import numpy as np
from scipy.spatial import KDTree


def landmark_reach(positions: np.ndarray) -> float:
    """Half the typical distance to the next landmark: the surroundings that each stands for."""
    gaps = KDTree(positions).query(positions, [2])[0]
    gaps = gaps[np.isfinite(gaps) & (gaps > 1e-6)]
    return float(np.median(gaps)) / 2 if len(gaps) else 1.0


def position_features(positions: np.ndarray) -> np.ndarray:
    """(landmark, feature): all products of two of (x, y, z, 1), in which a Gaussian is linear."""
    homogeneous = np.c_[positions, np.ones(len(positions))]
    return (homogeneous[:, :, None] * homogeneous[:, None]).reshape(len(positions), -1)


def region_forms(memberships: np.ndarray, features: np.ndarray, reach: float) -> np.ndarray:
    """(..., feature): times a landmark's features, the log of how densely a part lies there.

    `memberships` is (..., landmark). Each landmark is blurred by `reach`, since nothing finer
    can be known of a region.
    """
    dims = round(features.shape[1] ** 0.5) - 1
    sums = (memberships @ features).reshape(*memberships.shape[:-1], dims + 1, dims + 1)
    sizes = sums[..., -1, -1] + 1e-9
    moments = sums / sizes[..., None, None] + np.diag([reach**2] * dims + [1e-9])
    forms = np.linalg.inv(moments) / -2
    forms[..., -1, -1] += np.log(sizes) - np.linalg.slogdet(moments)[1] / 2
    return forms.reshape(*sizes.shape, -1)


def label_nats(log_densities: np.ndarray, landmarks: int) -> np.ndarray:
    """(label, landmark): the surprise at each label there. One landmark in all may lie anywhere."""
    odds = np.exp(log_densities - log_densities.max(0))
    return -np.log(odds / odds.sum(0) + 1 / (landmarks * len(odds)))


def size_nats(sizes: np.ndarray) -> float:
    """To state the parts' sizes. Like sizes, as of rings, take less, down to a tenth apart."""
    return (len(sizes) - 1) * float(np.log(min(np.log(sizes).var(), 1.0) + 0.1**2)) / 2
