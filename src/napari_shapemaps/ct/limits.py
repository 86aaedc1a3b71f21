"""The box and mask within which landmarks are wanted."""

from typing import Any

import numpy as np

from napari_shapemaps.ct.region import Region
from napari_shapemaps.errors import InputError
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import VolumeSequence

MARGIN = 10.0
"""Voxel widths read around the limits, so that what lies at their edge is seen whole."""


class Limits:
    """Holds the `region` to read, and tells which of its positions are allowed."""

    def __init__(self, volumes: VolumeSequence, box: Any, mask: Any) -> None:
        self.region = whole = Region.whole(volumes)
        self.mask = None if mask is None else _checked_mask(mask, volumes)
        self.box = None if box is None else _checked_box(box)
        if self.mask is not None:
            others = ((1, 2), (0, 2), (0, 1))
            spans = [np.flatnonzero(self.mask.any(axes))[[0, -1]] for axes in others]
            self.region = self.region.around(whole.to_world(np.transpose(spans)), MARGIN)
        if self.box is not None:
            self.region = self.region.around(box_corners(*self.box), MARGIN)
        if not self.region.shape.all():
            raise InputError("The box holds no voxels. Move it onto the scan, and onto any mask.")

    def allow(self, indices: np.ndarray) -> np.ndarray:
        """Which voxel indices within `region` are allowed."""
        allowed = np.ones(len(indices), bool)
        if self.mask is not None:
            allowed &= self.mask[tuple((indices.round().astype(int) + self.region.start).T)]
        if self.box is not None:
            points = self.region.to_world(indices)[:, : self.box.shape[1]]
            allowed &= ((points >= self.box[0]) & (points <= self.box[1])).all(1)
        return allowed

    def hold(self, points: np.ndarray) -> np.ndarray:
        """Which positions in millimetres are allowed, wherever they lie."""
        indices = self.region.to_index(points)
        held = self.region.holds(indices)
        held[held] = self.allow(indices[held].clip(0, self.region.shape - 1))
        return held


def _checked_mask(values: Any, volumes: VolumeSequence) -> np.ndarray:
    mask, shape = np.asarray(values, dtype=bool), volumes.voxels.shape[1:]
    if mask.ndim == 2:
        mask = mask[None]
    if mask.shape != shape:
        raise InputError(f"The mask must have the scan's shape {shape}, z y x, not {mask.shape}.")
    if not mask.any():
        raise InputError("The mask is empty. Paint over the stent, or use no mask.")
    return mask


def _checked_box(values: Any) -> np.ndarray:
    corners = np.asarray(values, dtype=float)
    if corners.shape not in ((2, 3), (2, 2)) or not np.isfinite(corners).all():
        raise InputError("A box is two opposite corners, each x, y, z in millimetres.")
    return np.sort(corners, axis=0)
