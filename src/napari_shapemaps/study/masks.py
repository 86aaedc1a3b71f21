"""Masks that were painted in another program."""

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.volumes import VolumeSequence


def mask_on(volumes: VolumeSequence, painted: VolumeSequence | LabelVolume) -> np.ndarray:
    """Where a volume on any grid is above 0.

    Parameters
    ----------
    volumes
        The scan.
    painted
        The mask or the labels, of which the first phase counts.

    Returns
    -------
    numpy.ndarray
        (z, y, x): True for the scan's voxels that it covers.
    """
    painted = painted.volumes if isinstance(painted, LabelVolume) else painted
    inside = (painted.volume(0)[None] > 0).astype(np.uint8)
    labels = LabelVolume(VolumeSequence(inside, painted.affine, units=painted.units))
    mask = labels.on_grid_of(volumes).volumes.volume(0) > 0
    if not mask.any():
        raise InputError("The mask covers none of the scan. Check that it was painted on this one.")
    return mask
