"""Bare arrays in .npy and .npz files, as (z, y, x) or (phase, z, y, x). Nothing is unpickled."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.io.array_headers import ArrayHeader, npy_header, npz_headers
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.slabs import MOST_COMPONENTS
from napari_shapemaps.volumes import VolumeSequence


def holds_volume(path: Path) -> bool:
    """Whether the file is a scan rather than landmarks. Only the arrays' headers are read."""
    try:
        arrays = _arrays(path)
    except Exception:  # zipfile and NumPy have many ways to fail, and the landmark reader names it
        return False
    # A scan may come with the 3 x 3 matrix of its axes.
    has_points = any(each.could_be_points and each.shape != (3, 3) for each in arrays.values())
    return not (has_points or "coords" in arrays) and any(map(_is_volume, arrays.values()))


def read(path: Path, volume: str | None = None) -> VolumeSequence:
    arrays = [(name, each) for name, each in _arrays(path).items() if _is_volume(each)]
    choices = {str(n): f"{a.dtype} of the shape {a.shape}" for n, (_, a) in enumerate(arrays, 1)}
    if len(arrays) > 1 and volume not in choices:
        raise ChoiceNeeded(path, "holds several volumes. Which one?", "volume", choices)
    name, array = arrays[int(volume or 1) - 1 if len(arrays) > 1 else 0]
    t, z, y, x = (1, *array.shape)[-4:]
    if name or array.fortran_order:
        slabs = stored.deferred_slabs(path, (t, z, y, x), array.dtype, partial(_load, path, name))
    else:
        slabs = stored.stored_slabs(
            path, (t, z, y, x), array.dtype, start=array.start, deflated=False
        )
    answers = {"volume": volume} if volume else {}
    return VolumeSequence(slabs, read_options=answers, voxel_size_unknown=True)


def _is_volume(array: ArrayHeader) -> bool:
    if len(array.shape) not in (3, 4) or array.dtype.kind not in "biuf":
        return False
    picture_axes = array.shape[2:] if len(array.shape) == 4 else array.shape
    return min(picture_axes) > MOST_COMPONENTS


def _arrays(path: Path) -> dict[str, ArrayHeader]:
    """By name. The one array of a .npy file has none."""
    return {"": npy_header(path)} if path.suffix.lower() == ".npy" else npz_headers(path)


def _load(path: Path, name: str) -> np.ndarray:
    if not name:
        return np.load(path, allow_pickle=False)
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]
