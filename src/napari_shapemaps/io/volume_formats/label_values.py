"""Tell labels from grey values by looking at them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.file_formats import open_file, stated_legend
from napari_shapemaps.io.volume_formats.slabs import Slabs
from napari_shapemaps.volumes import VolumeSequence

MAX_LABEL = 2**24
"""Up to here, a file of 32-bit floats holds every whole number."""
_SAME_AS_NEIGHBOUR = 0.75
"""Of two labelled neighbours, at least this share agree. Noise keeps grey values far below it."""
_ENOUGH_PAIRS = 100_000
"""If most of so many differ, the rest of the scan need not be read."""
_SLICES_AT_ONCE = 8


def could_be_labels(voxels: np.ndarray) -> bool:
    """Whether all are whole numbers from 0. Many programs store labels as floats."""
    in_range = voxels.min() >= 0 and voxels.max() <= MAX_LABEL
    return bool(in_range and (voxels.dtype.kind != "f" or (voxels == np.rint(voxels)).all()))


def smaller_on_top(
    regions: Mapping[int, np.ndarray], shape: tuple[int, ...]
) -> tuple[np.ndarray, list[str]]:
    """One array from each label's flat indices, and a note on any that were covered up."""
    merged = np.zeros(shape, np.min_scalar_type(max(regions, default=0)))
    for number in sorted(regions, key=lambda number: -len(regions[number])):
        merged.ravel()[regions[number]] = number
    hidden = sum(map(len, regions.values())) - np.count_nonzero(merged)
    note = f"Structures overlap in {hidden:,} voxels, which went to the smaller one."
    return merged, [note] if hidden else []


def holds_labels(path: Path) -> bool:
    """Whether the header of a volume file says so, or else its first phase looks so."""
    try:
        return stated_legend(path) is not None or _looks_like_labels(open_file(path, {}))
    except FileError:
        return False


def _looks_like_labels(volumes: VolumeSequence) -> bool:
    """Whether the first phase is made of even patches on a background of 0.

    The voxels are `Slabs`. A scan gives itself away within a few slices.
    """
    pairs = agreeing = background = 0
    for slab in _slabs_of_first_phase(volumes.voxels):
        if not could_be_labels(slab):
            return False
        labelled = slab != 0
        both = labelled[..., 1:] & labelled[..., :-1]
        pairs += int(np.count_nonzero(both))
        agreeing += int(np.count_nonzero(both & (slab[..., 1:] == slab[..., :-1])))
        background += labelled.size - np.count_nonzero(labelled)
        if pairs > _ENOUGH_PAIRS and agreeing < pairs / 2:
            return False
    return bool(background and agreeing >= _SAME_AS_NEIGHBOUR * pairs)


def _slabs_of_first_phase(slabs: Slabs) -> Iterator[np.ndarray]:
    slices = range(slabs.shape[1])
    step = len(slices) if slabs.whole_phases else _SLICES_AT_ONCE
    for start in slices[::step]:
        voxels = slabs.read(0, slices[start : start + step])
        yield from np.split(voxels, range(_SLICES_AT_ONCE, len(voxels), _SLICES_AT_ONCE))
