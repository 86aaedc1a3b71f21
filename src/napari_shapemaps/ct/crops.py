"""Boxes of a scan on disk, kept so that adding a landmark or painting need not read it again."""

from weakref import WeakKeyDictionary

import numpy as np

from napari_shapemaps.volumes import VolumeSequence

KEPT_BYTES = 768 * 2**20
"""For all phases of one scan: enough for the stent, but not for the whole patient."""
SPARE = 16
"""Voxels kept around a box, for landmarks that are added at its edge."""

_kept: WeakKeyDictionary[VolumeSequence, dict[int, tuple[np.ndarray, np.ndarray]]]
_kept = WeakKeyDictionary()


def read_crop(
    volumes: VolumeSequence, phase: int, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """The stored voxels from index `start` (z, y, x) up to `stop`. Do not write to them."""
    voxels = volumes.voxels
    low, high = np.maximum(start - SPARE, 0), np.minimum(stop + SPARE, voxels.shape[1:])
    kept = _kept.setdefault(volumes, {})
    corner, crop = kept.get(phase, (low, np.empty((0, 0, 0))))
    if (start < corner).any() or (stop > corner + crop.shape).any():
        size = (high - low).prod()
        fits = size * len(voxels) * voxels.dtype.itemsize <= KEPT_BYTES
        if isinstance(voxels, np.ndarray) or not fits or size < crop.size / 2:
            return np.asarray(voxels[(phase, *map(slice, start, stop))])
        kept[phase] = corner, crop = low, np.asarray(voxels[(phase, *map(slice, low, high))])
    return crop[tuple(map(slice, start - corner, stop - corner))]
