"""Put a scan with gantry tilt on a rectangular grid, for programs that know no other."""

from dataclasses import replace
from functools import partial

import dask.array as da
import numpy as np

from napari_shapemaps.volumes import VolumeSequence

_NEGLIGIBLE = 0.05
"""Voxels by which shear may move the far corner and still count as rounding in the header."""


def without_shear(volumes: VolumeSequence) -> VolumeSequence:
    """Slide each slice within its plane onto a wider grid whose axes meet at right angles.

    Whole-numbered voxels, which may be labels, take the nearest value; others are interpolated.
    """
    directions, triangle = np.linalg.qr(volumes.affine[:3, :3])
    steps = np.diag(triangle)
    slide = triangle / steps[:, None]  # from old voxel indices to new ones
    last = np.array(volumes.grid_size) - 1
    reach = (slide - np.eye(3)) * last
    affine = volumes.affine.copy()
    affine[:3, :3] = directions * steps
    if np.abs(reach).sum(axis=1).max() < _NEGLIGIBLE:
        return replace(volumes, affine=affine)
    low = np.floor(reach.clip(max=0).sum(axis=1).round(6))
    high = last + np.ceil(reach.clip(min=0).sum(axis=1).round(6))
    affine[:3, 3] += affine[:3, :3] @ low
    shape = tuple((high - low + 1).astype(int).tolist())[::-1]
    back = np.linalg.inv(slide)
    voxels = da.asarray(volumes.voxels).rechunk((1, -1, -1, -1))
    resample = partial(_resample, matrix=back[::-1, ::-1], offset=(back @ low)[::-1], shape=shape)
    voxels = voxels.map_blocks(resample, chunks=(1, *shape), meta=np.empty((0,) * 4, voxels.dtype))
    return replace(volumes, voxels=voxels, affine=affine)


def _resample(
    phase: np.ndarray, matrix: np.ndarray, offset: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    from scipy.ndimage import affine_transform

    order, background = int(phase.dtype.kind == "f"), float(np.nanmin(phase))
    slid = np.empty(shape, phase.dtype)
    for z, plane in enumerate(phase[0]):
        shift = offset[1:] + z * matrix[1:, 0]
        affine_transform(
            plane, matrix[1:, 1:], shift, shape[1:], slid[z], order, "grid-constant", background
        )
    return slid[None]
