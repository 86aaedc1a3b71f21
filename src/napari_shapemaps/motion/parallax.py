"""A first guess at the depths of a body's landmarks, from two views of it."""

import numpy as np


def first_depths(
    points: np.ndarray, seen: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Projective coordinates (x, y, parallax, 1) by the eight-point algorithm, and who has them.

    Started from a flat body, a fit never finds a camera that moves into the scene. The views are
    those that share most motion. Without eight landmarks in two views, there is no guess.
    """
    shown = seen * weights
    apart = np.abs(np.subtract.outer(*[np.arange(len(seen))] * 2))
    first, second = divmod(int(((shown @ seen.T) ** 2 * apart).argmax()), len(seen))
    first, second = sorted((first, second))
    both = seen[first] * seen[second]
    if both.sum() < 8:
        return None
    weights = both * weights
    before, after = (_normalised(points[view], weights) for view in (first, second))
    products = (after[:, None] * before).reshape(9, -1)
    fundamental = np.linalg.eigh(products * weights @ products.T)[1][:, 0].reshape(3, 3)
    epipole = np.linalg.svd(fundamental)[0][:, 2]
    to_epipole = np.cross(epipole, np.eye(3))
    moved = to_epipole @ fundamental @ before
    # Solve after × (moved + parallax · epipole) = 0, in two of its three rows.
    slopes, gaps = after[:2] * epipole[2] - epipole[:2, None], moved[:2] - after[:2] * moved[2]
    precision, pull = (slopes**2).sum(0), (slopes * gaps).sum(0)
    plane = np.linalg.lstsq(before * (weights * precision) @ before.T, before @ (weights * pull))[0]
    # Near the epipole nothing shows the depth, so there the guess stays on the body's main plane.
    parallax = (pull - precision * (plane @ before)) / (precision + precision.mean() / 100 + 1e-30)
    return np.vstack([before[:2], parallax * both, before[2]]), both


def _normalised(view: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = view - (view @ weights / weights.sum())[:, None]
    size = np.sqrt((centred**2 @ weights).sum() / weights.sum()) + 1e-30
    return np.vstack([centred / size, np.ones(len(weights))])
