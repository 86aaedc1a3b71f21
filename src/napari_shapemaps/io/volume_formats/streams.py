"""Bytes from anywhere in a raw or deflated stream, long after its file was opened."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

from zlib_ng import zlib_ng

from napari_shapemaps.errors import FileError

GZIP_MAGIC = b"\x1f\x8b"
_CUT_SHORT = "ends before its last voxel or its checksum. Copy or export it again."
_DAMAGED = "is damaged. Copy or export it again."
_GZIP_OR_ZLIB = 32 + zlib_ng.MAX_WBITS
_PACKED_PIECE = 2**16
_BETWEEN_STOPS = 4 * 2**20
"""Unpacked bytes. Each stop keeps some 40 kB of state, and a step back costs at most this much."""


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
class Raw:
    file: StampedFile
    start: int

    def check_length(self, length: int, stream_size: int | None) -> None:
        if self.file.size < self.start + length:
            raise FileError(self.file.path, _CUT_SHORT)

    def read(self, offset: int, count: int) -> bytes:
        with self.file.open() as file:
            file.seek(self.start + offset)
            return file.read(count)


class Deflated:
    """Random access to a gzip or zlib stream, by keeping the inflater's state where it stopped."""

    def __init__(self, file: StampedFile, start: int) -> None:
        self.file, self.start = file, start
        self._stops: dict[int, tuple[int, Any]] = {0: (start, zlib_ng.decompressobj(_GZIP_OR_ZLIB))}
        self._lock, self.is_verified = Lock(), False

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
                reached += len(self._inflate(file, reached, min(_BETWEEN_STOPS, offset - reached)))
            return self._inflate(file, offset, count)

    def verify(self) -> None:
        """Unpack on to the last checksum, from as far as reading has come."""
        if self.is_verified:
            return
        with self.file.open() as file:
            with self._lock:
                reached = max(self._stops)
            while not self.is_verified:
                reached += len(self._inflate(file, reached, _BETWEEN_STOPS, or_less=True))

    def _inflate(self, file: BinaryIO, offset: int, count: int, *, or_less: bool = False) -> bytes:
        position, inflater = self._stops[offset]
        inflater, pieces, filled = inflater.copy(), [], 0
        while filled < count:
            if inflater.eof:  # gzip members may follow one another
                if or_less and not _has_member(file, position):
                    break
                inflater = zlib_ng.decompressobj(_GZIP_OR_ZLIB)
            file.seek(position)
            packed = file.read(_PACKED_PIECE)
            piece = self._unpack(inflater, packed, count - filled)
            if not packed and not piece:
                raise FileError(self.file.path, _CUT_SHORT)
            left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            position += len(packed) - len(left)
            pieces.append(piece)
            filled += len(piece)
        if inflater.eof and not _has_member(file, position):
            self.is_verified = True
        with self._lock:
            self._stops[offset + filled] = position, inflater
        return b"".join(pieces)

    def _unpack(self, inflater: Any, packed: bytes, most: int) -> bytes:
        try:
            return inflater.decompress(packed, most)
        except zlib_ng.error as error:  # type: ignore[misc]
            raise FileError(self.file.path, _DAMAGED) from error


def _has_member(file: BinaryIO, position: int) -> bool:
    """Whether another gzip member starts here, and not the file's end or its padding."""
    file.seek(position)
    return file.read(len(GZIP_MAGIC)) == GZIP_MAGIC


class StreamFile(io.BufferedIOBase):
    """A stream as a file, for libraries to read from."""

    def __init__(self, stream: Raw | Deflated) -> None:
        self._stream, self._position = stream, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence]
        return self._position

    def read(self, size: int | None = None) -> bytes:
        if size is None or size < 0:
            raise io.UnsupportedOperation("the stream is read in parts only")
        data = self._stream.read(self._position, size)
        self._position += len(data)
        return data
