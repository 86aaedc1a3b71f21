"""The block of voxels, raw or deflated, that follows a NIfTI, NRRD or MetaImage header."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import numpy as np
from zlib_ng import gzip_ng, zlib_ng

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.slabs import SLAB_BYTES, Slabs, check_size
from napari_shapemaps.progress import Progress

CUT_SHORT = "ends before its last voxel. Copy or export it again."
_GZIP_OR_ZLIB = 32 + zlib_ng.MAX_WBITS


def stored_slabs(
    path: Path,
    shape: tuple[int, int, int, int],
    dtype: np.dtype,
    *,
    start: int,
    deflated: bool,
    skip: int = 0,
    interleaved: bool = False,
    stream_size: int | None = None,
) -> Slabs:
    """Voxels in a stream that begins at byte `start`, after `skip` of its unpacked bytes.

    They lie in the order (phase, z, y, x), or (z, y, x, phase) if `interleaved`. A file that is
    cut short is refused here and now. `stream_size` is the packed size, if the header states it.
    """
    check_size(path, shape, dtype)
    stream = (_Deflated if deflated else _Raw)(StampedFile.of(path), start)
    stream.check_length(skip + math.prod(shape) * dtype.itemsize, stream_size)
    read = partial(_read_interleaved if interleaved else _read_slices, stream, skip, shape, dtype)
    return Slabs(shape, dtype.newbyteorder("="), read, sequential=deflated)


def loaded_slabs(voxels: np.ndarray) -> Slabs:
    """For the rare encodings that can only be read whole."""
    return Slabs(voxels.shape, voxels.dtype.newbyteorder("="), partial(_take, voxels))


def storable_type(dtype: np.dtype) -> np.dtype:
    """The little-endian type in which voxels are written."""
    return np.dtype({"?": "u1", "e": "f4"}.get(dtype.char, dtype)).newbyteorder("<")


def gzip_reader(file: BinaryIO) -> Any:
    return gzip_ng.GzipFile(fileobj=file, mode="rb")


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


@dataclass(frozen=True)
class StampedFile:
    """A file that is read long after its header, and so may have been replaced meanwhile."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "StampedFile":
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                status = os.fstat(file.fileno())
                if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                    raise FileError(self.path, "has changed on disk. Open the scan again.")
                yield file
        except OSError as error:
            problem = f"cannot be read any more: {error.strerror}. Open the scan again."
            raise FileError(self.path, problem) from error


@dataclass(frozen=True)
class _Raw:
    file: StampedFile
    start: int

    def check_length(self, length: int, stream_size: int | None) -> None:
        if self.file.size < self.start + length:
            raise FileError(self.file.path, CUT_SHORT)

    def read(self, offset: int, count: int) -> bytes:
        with self.file.open() as file:
            file.seek(self.start + offset)
            return file.read(count)


class _Deflated:
    """Random access to a gzip or zlib stream, by keeping the inflater's state where it stopped."""

    def __init__(self, file: StampedFile, start: int) -> None:
        self.file, self.start = file, start
        self._stops = {0: (start, zlib_ng.decompressobj(_GZIP_OR_ZLIB))}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[StampedFile, int]]:
        return type(self), (self.file, self.start)

    def check_length(self, length: int, stream_size: int | None) -> None:
        with self.file.open() as file:
            file.seek(max(0, self.file.size - 4))
            gzip_length = int.from_bytes(file.read(), "little")
        if gzip_length != length % 2**32 and stream_size != self.file.size - self.start:
            self.read(length - 1, 1)  # only unpacking tells a short file from an unusual one

    def read(self, offset: int, count: int) -> bytes:
        with self.file.open() as file:
            with self._lock:
                reached = max(stop for stop in self._stops if stop <= offset)
            while reached < offset:
                reached += len(self._inflate(file, reached, min(SLAB_BYTES, offset - reached)))
            return self._inflate(file, offset, count)

    def _inflate(self, file: BinaryIO, offset: int, count: int) -> bytes:
        position, inflater = self._stops[offset]
        inflater, pieces, wanted = inflater.copy(), [], count
        while wanted:
            if inflater.eof:  # gzip members may follow one another
                inflater = zlib_ng.decompressobj(_GZIP_OR_ZLIB)
            file.seek(position)
            packed = file.read(2**16)
            try:
                pieces.append(inflater.decompress(packed, wanted))
            except zlib_ng.error as error:
                raise FileError(self.file.path, "is damaged. Copy or export it again.") from error
            if not packed and not pieces[-1]:
                raise FileError(self.file.path, CUT_SHORT)
            left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            position += len(packed) - len(left)
            wanted -= len(pieces[-1])
        with self._lock:
            self._stops[offset + count] = position, inflater
        return b"".join(pieces)


def _read_slices(
    stream: _Raw | _Deflated, skip: int, shape: tuple, dtype: np.dtype, phase: int, slices: range
) -> np.ndarray:
    _, depth, height, width = shape
    size = height * width * dtype.itemsize
    data = stream.read(skip + (phase * depth + slices.start) * size, len(slices) * size)
    return np.frombuffer(data, dtype).reshape(-1, height, width)


def _read_interleaved(
    stream: _Raw | _Deflated, skip: int, shape: tuple, dtype: np.dtype, phase: int, slices: range
) -> np.ndarray:
    n_phases, depth, height, width = shape
    rows = _read_slices(stream, skip, (1, depth, height, width * n_phases), dtype, 0, slices)
    return rows[..., phase::n_phases]


def _take(voxels: np.ndarray, phase: int, slices: range) -> np.ndarray:
    return voxels[phase, slices.start : slices.stop]
