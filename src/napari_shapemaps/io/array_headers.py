"""What a NumPy file holds, told without loading or unpickling anything."""

import zipfile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy


class ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    start: int
    """The byte at which its values begin."""

    @property
    def could_be_points(self) -> bool:
        """Whether it has numbers in two or three axes, a later one of which could be x, y, z."""
        is_numeric = self.dtype.kind in "fiu"
        return is_numeric and len(self.shape) in (2, 3) and bool({2, 3} & {*self.shape[1:]})


def npy_header(path: Path) -> ArrayHeader:
    with path.open("rb") as stream:
        return _header(stream)


def npz_headers(path: Path) -> dict[str, ArrayHeader]:
    """By the arrays' names."""
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as stream:
                    headers[name.removesuffix(".npy")] = _header(stream)
    return headers


def _header(stream: IO[bytes]) -> ArrayHeader:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    return ArrayHeader(*read(stream), stream.tell())
