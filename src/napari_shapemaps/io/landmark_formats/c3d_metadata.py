"""The header and the parameters of a C3D file.

The c3d package refuses files that repeat a parameter, lack one, or miscount their blocks, all of
which real programs write. Only the few parameters that are asked for need make sense here.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

BLOCK = 512
"""Bytes. The format counts its sections in blocks, and pads the last."""
WORD = 2**16
"""Where the header's numbers wrap around."""
_DEC, _MIPS = b"UV"
"""The processors other than Intel's, as the parameter section names them."""
_MOST_BLOCKS = 2**12
"""Of parameters. Their stated count is one byte, which large files overflow."""


@dataclass(frozen=True)
class _Parameter:
    size: int
    """Bytes of an element, or -1 for text."""
    shape: tuple[int, ...]
    data: bytes


class C3dMetadata:
    """What the header states, as attributes, and the parameters by names such as "POINT:USED"."""

    def __init__(self, stream: IO[bytes]) -> None:
        header = stream.read(BLOCK)
        stream.seek((header[0] - 1) * BLOCK)
        section = stream.read(_MOST_BLOCKS * BLOCK)
        self._processor = section[3]
        self.order = ">" if self._processor == _MIPS else "<"
        words = struct.unpack_from(f"{self.order}2x4H6x2H", header)
        self.markers, self.analog_values, self.first, self.last, self.data_block, self.samples = (
            words
        )
        self.scale = float(self.floats(header[12:16])[0])
        if self.data_block > header[0]:
            section = section[: (self.data_block - header[0]) * BLOCK]
        records = list(self._records(section))
        groups = {-number: name for number, name, _ in records if number < 0}
        self._parameters = {
            f"{groups[number]}:{name}": parameter
            for number, name, body in records
            if number in groups and (parameter := _parameter(body))
        }

    def floats(self, data: bytes) -> np.ndarray:
        if self._processor != _DEC:
            return np.frombuffer(data, f"{self.order}f4")
        # DEC's floats have their two words swapped, and an exponent that is higher by 2.
        with np.errstate(invalid="ignore"):
            return np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].ravel().view("<f4") / 4

    def number(self, name: str) -> float | None:
        """One float, one unsigned byte or word, or a count as a low and a high word."""
        parameter = self._parameters.get(name)
        if parameter is None or parameter.size < 0:
            return None
        if parameter.size == 4:
            return float(np.nan_to_num(self.floats(parameter.data)[0], posinf=0, neginf=0))
        words = np.frombuffer(parameter.data, f"{self.order}u{parameter.size}")
        return int(words[0]) + WORD * int(words[1:2].sum())

    def count(self, name: str) -> int:
        """0 if it is not stated."""
        return max(0, int(self.number(name) or 0))

    def texts(self, name: str) -> list[str]:
        """One text, or a list of them."""
        parameter = self._parameters.get(name)
        if parameter is None or parameter.size > 0:
            return []
        data, (width, *_) = parameter.data, (*parameter.shape, 1)
        texts = (data[at : at + width].partition(b"\0")[0] for at in range(0, len(data), width))
        return [_decoded(text).strip() for text in texts]

    def _records(self, section: bytes) -> Iterator[tuple[int, str, bytes]]:
        """Each one's number, which is negative for a group, its name and its body."""
        at = 4
        while at + 2 <= len(section):
            letters, number = struct.unpack_from("bb", section, at)
            link = at + 2 + abs(letters)  # a negative length marks it as locked
            if not (letters and number) or link + 2 > len(section):
                return
            (offset,) = struct.unpack_from(f"{self.order}H", section, link)
            name = _decoded(section[at + 2 : link]).strip(" \0").upper()
            at = link + offset if offset else len(section)
            yield number, name, section[link + 2 : at]


def _parameter(body: bytes) -> _Parameter | None:
    """None if it is empty or damaged."""
    if len(body) < 2:
        return None
    size, axes = struct.unpack_from("bB", body)
    shape = tuple(body[2 : 2 + axes])
    length = abs(size) * math.prod(shape)
    data = body[2 + axes :][:length]
    return (
        _Parameter(size, shape, data) if size in (-1, 1, 2, 4) and len(data) == length > 0 else None
    )


def _decoded(text: bytes) -> str:
    """The format names no encoding. New programs write UTF-8, and old ones Windows' code page."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")
