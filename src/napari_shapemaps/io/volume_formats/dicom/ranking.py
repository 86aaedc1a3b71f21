"""Count off the images at each position, where no field states their phase."""

from collections.abc import Sequence

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.acquisitions import seconds
from napari_shapemaps.io.volume_formats.dicom.descriptions import is_gated
from napari_shapemaps.io.volume_formats.dicom.images import Image

_MOST_FRAMES = 10**6
"""In one file, so that an instance's number and a frame's make one key."""


def ranks(levels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each image's rank by its key, among the images of its level."""
    order = np.lexsort((keys, levels))
    result = np.empty(len(order), int)
    result[order] = np.arange(len(order)) - np.searchsorted(levels[order], levels[order])
    return result


def best_order(images: Sequence[Image], levels: np.ndarray) -> tuple[np.ndarray, str | None]:
    """A key for each image, and what the keys are. That is None if nothing orders the images."""
    instances = np.array(
        [
            each.number("InstanceNumber") * _MOST_FRAMES
            + each.number("ConcatenationFrameOffsetNumber")
            + each.frame
            for each in images
        ]
    )
    acquisitions = np.array([each.number("AcquisitionNumber") for each in images])
    acquired, made = seconds(images), seconds(images, ["ContentTime"])
    numbered = _tells_apart(levels, instances) and _is_regular(levels, instances)
    # A gated helix passes each position at another point of the heartbeat, so there the earliest
    # image is not always of the first phase.
    helix = numbered and is_gated(images[0])
    for keys, name, doubtful in (
        (acquired, "acquisition times", helix),
        (acquisitions, "acquisition numbers", False),
        (made, "content times", numbered),  # may be the time of reconstruction
    ):
        if _tells_apart(levels, keys) and (not doubtful or _in_whole_volumes(levels, keys)):
            return keys, name
    return instances, "instance numbers" if numbered else None


def _tells_apart(levels: np.ndarray, keys: np.ndarray) -> bool:
    distinct = len(set(zip(levels.tolist(), keys.tolist(), strict=True)))
    return distinct == len(keys) and not np.isnan(keys).any()


def _table(levels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The keys as (level, rank), for the levels that have the usual number of images."""
    counts = np.bincount(levels)
    usual = np.bincount(counts).argmax()
    kept = counts[levels] == usual
    return keys[kept][np.lexsort((keys[kept], levels[kept]))].reshape(-1, usual)


def _in_blocks(table: np.ndarray) -> bool:
    """Whether no two rows overlap in their range."""
    return bool((np.sort(table.max(axis=1))[:-1] < np.sort(table.min(axis=1))[1:]).all())


def _in_whole_volumes(levels: np.ndarray, keys: np.ndarray) -> bool:
    return _in_blocks(_table(levels, keys).T)


def _is_regular(levels: np.ndarray, keys: np.ndarray) -> bool:
    """Whether the numbers run volume by volume, position by position, or slab by slab."""
    table = _table(levels, keys)
    return _in_blocks(table.T) or _in_blocks(table) or not np.diff(table, n=2).any()
