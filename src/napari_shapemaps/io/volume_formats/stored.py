"""The block of voxels, raw or deflated, that follows a header."""

import math
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, BinaryIO

import numpy as np
from zlib_ng import gzip_ng

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.slabs import Slabs, check_size
from napari_shapemaps.io.volume_formats.streams import Deflated, Raw, StampedFile
from napari_shapemaps.progress import Progress


def stored_slabs(
    path: Path,
    shape: tuple[int, int, int, int],
    dtype: np.dtype,
    *,
    start: int,
    deflated: bool,
    interleaved: bool = False,
    stream_size: int | None = None,
) -> Slabs:
    """Voxels in a stream that begins at byte `start`.

    They lie in the order (phase, z, y, x), or (z, y, x, phase) if `interleaved`. A file that is
    cut short is refused here and now. `stream_size` is the packed size, if the header states it.
    """
    check_size(path, shape, dtype)
    stream = (Deflated if deflated else Raw)(StampedFile.of(path), start)
    stream.check_length(math.prod(shape) * dtype.itemsize, stream_size)
    source = stream, shape, dtype
    read = _Interleaved(*source) if interleaved else partial(_read_slices, *source)
    streams = [stream] if isinstance(stream, Deflated) else []
    return Slabs(shape, dtype.newbyteorder("="), read, streams)


def deferred_slabs(
    path: Path, shape: tuple[int, int, int, int], dtype: np.dtype, load: Callable[[], np.ndarray]
) -> Slabs:
    """For files that can only be read whole. `load` does that, once a voxel is looked at."""
    check_size(path, (1, shape[0] * shape[1], *shape[2:]), dtype)
    read = _Deferred(StampedFile.of(path), shape, load)
    return Slabs(shape, dtype.newbyteorder("="), read, whole_phases=True)


def storable_type(dtype: np.dtype) -> np.dtype:
    """The little-endian type in which voxels are written."""
    return np.dtype({"?": "u1", "e": "f4"}.get(dtype.char, dtype)).newbyteorder("<")


def gzip_writer(file: BinaryIO) -> Any:
    """A quick compressor whose header holds neither the file's name nor the time."""
    return gzip_ng.GzipFile(filename="", mode="wb", compresslevel=2, fileobj=file, mtime=0)


def write_phases(file: BinaryIO, voxels: Any, progress: Progress) -> None:
    """Write (phase, z, y, x) voxels with one phase in memory at a time."""
    for phase in range(len(voxels)):
        volume = np.asarray(voxels[phase])
        for z, plane in enumerate(volume):
            progress((phase + z / len(volume)) / len(voxels), "Writing voxels")
            file.write(plane.astype(storable_type(voxels.dtype), copy=False).tobytes())


def _read_slices(
    stream: Raw | Deflated, shape: tuple, dtype: np.dtype, phase: int, slices: range
) -> np.ndarray:
    _, depth, height, width = shape
    size = height * width * dtype.itemsize
    data = stream.read((phase * depth + slices.start) * size, len(slices) * size)
    return np.frombuffer(data, dtype).reshape(-1, height, width)


class _Interleaved:
    """Phases that alternate voxel by voxel, so that reading one means reading all.

    To do that only once, they are sorted into a nameless scratch file on the way.
    """

    def __init__(self, stream: Raw | Deflated, shape: tuple, dtype: np.dtype) -> None:
        self._source = stream, shape, dtype
        self._sorted_slices, self._lock = 0, Lock()

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), self._source

    @cached_property
    def _scratch(self) -> BinaryIO:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def __call__(self, phase: int, slices: range) -> np.ndarray:
        stream, (n_phases, _, height, width), dtype = self._source
        size = height * width * dtype.itemsize
        voxels = np.empty((len(slices), height, width), dtype)
        with self._lock:
            for z in range(self._sorted_slices, slices.stop):
                mixed = np.frombuffer(stream.read(z * n_phases * size, n_phases * size), dtype)
                self._scratch.seek(z * n_phases * size)
                self._scratch.write(mixed.reshape(-1, n_phases).T.tobytes())
                self._sorted_slices = z + 1
            for plane, z in zip(voxels, slices, strict=True):
                self._scratch.seek((z * n_phases + phase) * size)
                plane.ravel()[:] = np.frombuffer(self._scratch.read(size), dtype)
        return voxels


class _Deferred:
    """Holds on to a file of several phases. A single phase is left to the cache of slabs."""

    def __init__(self, file: StampedFile, shape: tuple, load: Callable[[], np.ndarray]) -> None:
        self._source = file, shape, load
        self._kept: np.ndarray | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), self._source

    def __call__(self, phase: int, slices: range) -> np.ndarray:
        with self._lock:
            voxels = self._loaded() if self._kept is None else self._kept
            self._kept = voxels if len(voxels) > 1 else None
        return _take(voxels, phase, slices)

    def _loaded(self) -> np.ndarray:
        file, shape, load = self._source
        with file.open():
            try:
                return load().reshape(shape)
            except Exception as error:  # each library has its own ways to fail
                raise FileError(file.path, "is damaged. Copy or export it again.") from error


def _take(voxels: np.ndarray, phase: int, slices: range) -> np.ndarray:
    return voxels[phase, slices.start : slices.stop]
