"""From a click in a 3D view to the wire under the cursor."""

from typing import Any

import numpy as np

from napari_shapemaps.ct.region import Region, check_phase
from napari_shapemaps.ct.wire import FAINTEST, centred, standing_out
from napari_shapemaps.errors import InputError
from napari_shapemaps.volumes import VolumeSequence

AIM = 2.0
"""Grains by which the ray may miss the axis of the wire."""
THICKNESS = 3.0
"""Grains along the ray that still belong to the first wire."""


def snap_to_wire(
    volumes: VolumeSequence, phase: int, start_mm: Any, end_mm: Any
) -> np.ndarray | None:
    """The centre of the first wire on the way from `start_mm` to `end_mm`, or None."""
    check_phase(volumes, phase)
    ends = np.array([start_mm, end_mm], dtype=float)
    if ends.shape != (2, 3) or not np.isfinite(ends).all():
        raise InputError("A ray runs between two positions x, y, z.")
    region = Region.whole(volumes).around(ends, 12)
    if not region.shape.all():
        return None
    voxels, along, aside = _beside_ray(region, *region.to_index(ends))
    if not len(voxels):
        return None
    image = region.read(phase)
    values, contrast = standing_out(image, region, voxels)
    wire = (contrast > max(FAINTEST, 0.35 * contrast.max())) & (contrast > 0.5 * values)
    if not wire.any():
        return None
    first = wire & (along <= along[wire].min() + THICKNESS)
    best = np.argmax(first * contrast / (1 + (aside / AIM) ** 2))
    return region.to_world(centred(image, region, voxels[[best]].astype(float)))[0]


def _beside_ray(
    region: Region, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels near the ray, with their distances in grains along it and from it."""
    length = np.linalg.norm((end - start) * region.step)
    direction = (end - start) * region.step / max(length, 1e-9)
    middle = (region.shape / 2 - start) * region.step @ direction
    half = np.linalg.norm(region.shape * region.step) / 2
    stations = np.arange(max(middle - half, 0), min(middle + half, length) + 1)
    line = (start + stations[:, None] * direction / region.step).round().astype(int)
    voxels = np.unique((line[:, None] + region.ball(60)).reshape(-1, 3), axis=0)
    voxels = voxels[region.holds(voxels)]
    offsets = (voxels - start) * region.step
    along = offsets @ direction
    aside = np.linalg.norm(offsets - along[:, None] * direction, axis=1)
    return voxels[aside <= AIM], along[aside <= AIM], aside[aside <= AIM]
