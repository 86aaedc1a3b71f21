"""The still anatomy of the synthetic CT: a spine, lungs, airway and soft tissue."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.samples.graft import ARCH_CENTRE

SPINE = np.array([-4.0, 24.0, ARCH_CENTRE[2]])
"""The middle of one vertebral body."""
VERTEBRA_PITCH = 24.0
BODY_HALF_SIZE = np.array([15.0, 12.0, 9.5])

# Hounsfield units.
AIR, LUNG, FAT, MUSCLE, DISC, MARROW, CORTEX = -1000, -820, -70, 50, 85, 210, 850

Axes = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The x, y and z of the voxels, shaped to broadcast to (z, y, x)."""


def thorax(axes: Axes, spacing: np.ndarray, rng: np.random.Generator, spine: bool) -> np.ndarray:
    """Hounsfield units (z, y, x), without the aorta."""
    x, y, z = axes
    lobes, mottle = _texture(rng, axes, 9.0), _texture(rng, axes, 2.5)
    voxels = FAT + (MUSCLE - FAT) * _inside(3 * lobes - 1) + 6 * mottle
    behind = np.maximum(y - 25, 0) ** 2
    for centre, half_width in ((-88, 46), (96, 44)):
        reach = ((x - centre) / half_width) ** 2 + ((y + 10) / 95) ** 2 + behind / 4000
        depth = 24 * (reach + ((z - SPINE[2] + 50) / 190) ** 2 - 1)
        _blend(voxels, depth, LUNG + 700 * _inside(3 * (2.0 - mottle)))
    airway = np.hypot(x + 20, y + 14 + 0.1 * (z - SPINE[2])) - 7
    _blend(voxels, airway - 1.5, MUSCLE)
    _blend(voxels, airway, AIR)
    if spine:
        box = np.s_[:, y.ravel() > SPINE[1] - 16]
        voxels[box] = _with_spine(voxels[box], (x, y[box], z), mottle[box])
    return ndimage.gaussian_filter(voxels, 0.4 / spacing[::-1], truncate=2.5)


def spine_points(rng: np.random.Generator, count: int) -> np.ndarray:
    """Points (count, 3) on the rims of three vertebral bodies."""
    angle = rng.uniform(0, 2 * np.pi, count)
    rim = np.c_[np.cos(angle), np.sin(angle), rng.choice([-1, 1], count)] * (BODY_HALF_SIZE - 0.8)
    return SPINE + rim + np.outer(rng.integers(-1, 2, count), [0, 0, VERTEBRA_PITCH])


def _with_spine(voxels: np.ndarray, axes: Axes, mottle: np.ndarray) -> np.ndarray:
    x, y, z = (axis - np.float32(centre) for axis, centre in zip(axes, SPINE, strict=True))
    z = (z + VERTEBRA_PITCH / 2) % VERTEBRA_PITCH - VERTEBRA_PITCH / 2
    width, depth, height = BODY_HALF_SIZE.tolist()
    column = depth * (np.hypot(x / width, y / depth) - 1)
    waist = 1.8 * np.maximum(1 - (z / height) ** 2, 0)
    body = np.maximum(column + waist, np.abs(z) - height)
    canal = np.hypot(x, y - 19) - 7
    arch = np.hypot(np.hypot(x, y - 19) - 10, (z - 2) / 2) - 3
    wings = 3 * (np.hypot(np.hypot(x / 27, (y - 22 - np.abs(x) / 4) / 4), (z - 3) / 4.5) - 1)
    thorn = 3 * (np.hypot(np.hypot(x / 3, (y - 35) / 11), (z + (y - 33) / 2) / 5) - 1)
    processes = np.maximum(np.minimum(arch, np.minimum(wings, thorn)), -canal)
    bone = np.minimum(body, processes)
    _blend(voxels, canal, MUSCLE)
    _blend(voxels, column, DISC)
    _blend(voxels, bone, CORTEX + 50 * mottle)
    _blend(voxels, bone + 1.5, MARROW + 45 * mottle)
    return voxels


def _inside(depth: np.ndarray) -> np.ndarray:
    """1 inside a surface (negative depth), 0 outside, with an edge of one millimetre."""
    return np.clip(0.5 - depth, 0, 1)


def _blend(voxels: np.ndarray, depth: np.ndarray, value: np.ndarray | float) -> None:
    voxels += _inside(depth) * (value - voxels)


def _texture(rng: np.random.Generator, axes: Axes, size: float) -> np.ndarray:
    """Smooth noise of about unit spread, with features `size` millimetres across."""
    bases = []
    for axis in axes[::-1]:
        knots = np.arange(axis.min() - size, axis.max() + 2 * size, size)
        basis = np.exp(-(((axis.reshape(-1, 1) - knots) / size) ** 2))
        bases.append((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))
    knots = rng.standard_normal([basis.shape[1] for basis in bases], dtype=np.float32)
    return np.ascontiguousarray(np.einsum("ijk,zi,yj,xk->zyx", knots, *bases, optimize=True))
