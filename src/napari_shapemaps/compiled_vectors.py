"""Vectors of three numbers for compiled loops, where a tuple costs no allocation.

Numba's cache watches only a loop's own file, so delete the `*.nbi` files after a change here.
"""

import numpy as np

from napari_shapemaps.compiling import compiled

Vector = tuple[float, float, float]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def mixed(p: float, a: Vector, q: float, b: Vector) -> Vector:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@compiled
def unit(a: Vector) -> Vector:
    length = np.sqrt(dot(a, a)) or 1.0  # a zero vector stays zero
    return a[0] / length, a[1] / length, a[2] / length
