"""The best rotation between two point sets, for many pairs at once."""

import numpy as np

from napari_shapemaps.compiled_vectors import Vector, cross, dot, mixed, unit
from napari_shapemaps.compiling import compiled


def best_rotations(covariance: np.ndarray, *, reflect: bool = False) -> np.ndarray:
    """The rotations R that bring centred points X nearest to Y as X @ R.

    Parameters
    ----------
    covariance
        (..., d, d): X.T @ Y, in 2 or 3 dimensions.
    reflect
        Whether R may mirror.

    Returns
    -------
    numpy.ndarray
        (..., d, d)
    """
    if reflect:
        left, _, right = np.linalg.svd(covariance)
        return left @ right
    if covariance.shape[-1] == 2:
        angle = np.arctan2(
            covariance[..., 0, 1] - covariance[..., 1, 0],
            covariance[..., 0, 0] + covariance[..., 1, 1],
        )
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos, sin, -sin, cos], axis=-1).reshape(covariance.shape)
    rotations = np.array(covariance, dtype=float, order="C")
    _to_rotations(rotations.reshape(-1, 3, 3))
    return rotations


@compiled
def _to_rotations(matrices: np.ndarray) -> None:
    """Replace each 3x3 matrix by its nearest rotation, many times faster than LAPACK's SVD.

    Jacobi turns make the rows perpendicular (Hestenes 1958). The two longest and their cross
    product then form one right-handed frame, and the same turns of the axes form the other.
    """
    for m in matrices:
        a, b, c = (
            (m[0, 0], m[0, 1], m[0, 2]),
            (m[1, 0], m[1, 1], m[1, 2]),
            (m[2, 0], m[2, 1], m[2, 2]),
        )
        u, v, w = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
        for _ in range(30):
            a, b, u, v, first = _turned(a, b, u, v)
            a, c, u, w, second = _turned(a, c, u, w)
            b, c, v, w, third = _turned(b, c, v, w)
            if not (first or second or third):
                break
        # Collinear or coincident points leave the rotation open. Take one that turns little.
        length = dot(a, a)
        a = unit(a) if length > 0 else u
        if not dot(b, b) > 1e-24 * length:
            b = cross(cross(u, v), a) if abs(dot(v, a)) > 0.7 else mixed(1.0, v, -dot(v, a), a)
        b = unit(b)
        c, w = cross(a, b), cross(u, v)
        for i in range(3):
            for j in range(3):
                m[i, j] = u[i] * a[j] + v[i] * b[j] + w[i] * c[j]


@compiled
def _turned(
    a: Vector, b: Vector, u: Vector, v: Vector
) -> tuple[Vector, Vector, Vector, Vector, bool]:
    """Both pairs turned until a and b are perpendicular, a the longer, and if anything changed."""
    aa, bb, ab = dot(a, a), dot(b, b), dot(a, b)
    needed = ab * ab > 1e-28 * aa * bb and min(aa, bb) > 1e-30 * max(aa, bb)
    if needed:
        half = (bb - aa) / 2
        tan = ab / (half + np.copysign(np.sqrt(half * half + ab * ab), half))
        cos = 1 / np.sqrt(1 + tan * tan)
        a, b = mixed(cos, a, -cos * tan, b), mixed(cos * tan, a, cos, b)
        u, v = mixed(cos, u, -cos * tan, v), mixed(cos * tan, u, cos, v)
    return (a, b, u, v, needed) if aa >= bb else (b, a, v, u, True)
