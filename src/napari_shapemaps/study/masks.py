"""Masks that were painted in another program."""

import numpy as np
from scipy.ndimage import affine_transform

from napari_shapemaps.errors import InputError
from napari_shapemaps.volumes import VolumeSequence

_TO_ARRAY_ORDER = np.ix_([2, 1, 0, 3], [2, 1, 0, 3])


def mask_on(volumes: VolumeSequence, painted: VolumeSequence) -> np.ndarray:
    """(z, y, x): the scan's voxels that `painted` covers in its first phase, on whatever grid."""
    to_painted = np.linalg.inv(painted.affine) @ volumes.affine
    mask = affine_transform(
        painted.volume(0) > 0,
        to_painted[_TO_ARRAY_ORDER],
        output_shape=volumes.voxels.shape[1:],
        order=0,
        mode="grid-constant",
    )
    if not mask.any():
        raise InputError("The mask covers none of the scan. Check that it was painted on this one.")
    return mask
