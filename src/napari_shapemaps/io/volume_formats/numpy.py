"""Bare arrays in .npy and .npz files, as (z, y, x) or (phase, z, y, x). Nothing is unpickled."""

import re
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from napari_shapemaps.errors import ChoiceNeeded, FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.volumes import VolumeSequence

_MOST_COMPONENTS = 4
"""An axis no longer than this holds coordinates or colours."""
_NO_GEOMETRY = (
    "The file states no voxel size, so lengths are in voxels. For millimetres, set voxel_size to "
    "the steps along x, y and z, such as 0.8,0.8,1."
)


class _Array(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    start: int

    @property
    def is_volume(self) -> bool:
        picture_axes = self.shape[2:] if len(self.shape) == 4 else self.shape
        numeric = self.dtype.kind in "biuf"
        return numeric and len(self.shape) in (3, 4) and min(picture_axes) > _MOST_COMPONENTS

    @property
    def may_be_points(self) -> bool:
        return (
            len(self.shape) in (2, 3) and self.shape != (3, 3) and bool({2, 3} & {*self.shape[1:]})
        )


def holds_volume(path: Path) -> bool:
    """Whether the file is a scan rather than landmarks. Only the arrays' headers are read."""
    try:
        arrays = _arrays(path)
    except Exception:  # zipfile and NumPy have many ways to fail, and the landmark reader names it
        return False
    landmarks = "coords" in arrays or any(each.may_be_points for each in arrays.values())
    return not landmarks and any(each.is_volume for each in arrays.values())


def read(path: Path, voxel_size: str | None = None, volume: str | None = None) -> VolumeSequence:
    arrays = [(name, each) for name, each in _arrays(path).items() if each.is_volume]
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
    answers = {"voxel_size": voxel_size, "volume": volume}
    return VolumeSequence(
        slabs,
        np.diag([*_steps(path, voxel_size or "1"), 1]),
        units="mm" if voxel_size else "px",
        read_options={option: answer for option, answer in answers.items() if answer},
        notes=[] if voxel_size else [_NO_GEOMETRY],
    )


def _steps(path: Path, voxel_size: str) -> list[float]:
    texts = re.split(r"[\s,x×]+", voxel_size.strip("()[] "))
    steps = [float(text) if re.fullmatch(r"\d*\.?\d+", text) else 0.0 for text in texts]
    if len(steps) not in (1, 3) or not all(steps):
        problem = f"cannot have the voxel_size {voxel_size!r}. Give x, y and z in mm, as 0.8,0.8,1."
        raise FileError(path, problem)
    return (steps * 3)[:3]


def _arrays(path: Path) -> dict[str, _Array]:
    """By name. The one array of a .npy file has none."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return {"": _array(file)}
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = _array(member)
    return arrays


def _array(file: IO[bytes]) -> _Array:
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    return _Array(*read_header(file), file.tell())


def _load(path: Path, name: str) -> np.ndarray:
    if not name:
        return np.load(path, allow_pickle=False)
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]
