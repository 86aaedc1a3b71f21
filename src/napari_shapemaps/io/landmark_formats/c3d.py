"""Motion capture in C3D.

The c3d package reads the header and the parameters. The positions are taken as one array here,
because its loop over frames stops at 65,535 of them, and fails on analog channels that we ignore.
"""

import warnings
from itertools import count, takewhile
from typing import IO, Any

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.units import unit_name

_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")
_BLOCK = 512
"""Bytes. The format counts its sections in blocks, and pads the last."""
_WORD = 2**16
"""Where the header's frame numbers wrap around."""


def recognises(source: Source) -> bool:
    """The second byte is a key, and the first points to a block that names the processor."""
    with source.path.open("rb") as stream:
        start = stream.read(2)
        if start[1:] != b"P" or not start[0]:
            return False
        stream.seek((start[0] - 1) * _BLOCK + 3)
        return stream.read(1) in (b"T", b"U", b"V") and "\0" in source.head


def read(source: Source) -> Content:
    with source.path.open("rb") as stream:
        reader = _reader(stream)
        stream.seek((int(reader.header.data_block) - 1) * _BLOCK)
        data = stream.read()
    markers, scale = int(reader.header.point_count), float(reader.point_scale)
    if markers != reader.point_used:
        problem = f"has {markers} markers by its header, but {reader.point_used} by its parameters."
        raise source.error(f"{problem} Export it again.")
    words = 4 * markers + int(reader.header.analog_count)
    frame_bytes = words * (4 if scale < 0 else 2)
    if not markers or len(data) < frame_bytes:
        raise source.error("holds no marker positions.")
    first, declared = _frames(reader, data, frame_bytes)
    if (held := min(declared, len(data) // frame_bytes)) < declared:
        source.notes.append(f"The file declares {declared:,} frames but holds {held:,}.")
    source.check_size(held * markers)
    frames = _values(reader, data[: held * frame_bytes]).reshape(held, words)
    values = frames[:, : 4 * markers].reshape(held, markers, 4)
    seen = (values[..., 3] > -1) & np.isfinite(values).all(axis=-1)  # by the residual
    coords = np.full((held, markers, 3), np.nan)
    coords[seen] = values[seen, :3] * np.float32(1 if scale < 0 else scale)

    pages = (_texts(reader, f"LABELS{page if page > 1 else ''}") for page in count(1))
    labels = [label for page in takewhile(bool, pages) for label in page]
    labels = [*labels, *[""] * markers][:markers]
    outputs = {label for kind in _MODEL_OUTPUTS for label in _texts(reader, kind) if label}
    kept = np.array([label not in outputs for label in labels])
    if not kept.all():
        source.notes.append(f"Angles, forces and the like were left out: {(~kept).sum()} channels.")
    return Content(
        coords=coords[:, kept],
        names=np.array(unique_names(labels))[kept].tolist(),
        example_names=list(map(str, range(first, first + held))),
        units=unit_name(next(iter(_texts(reader, "UNITS")), "")),
    )


def _reader(stream: IO[bytes]) -> Any:
    import c3d

    class PointReader(c3d.Reader):
        def _check_metadata(self) -> None:
            """Real files round their rates in two ways, which is no reason to refuse them."""

    with warnings.catch_warnings(action="ignore"):  # of groups that share a name
        return PointReader(stream)


def _frames(reader: Any, data: bytes, frame_bytes: int) -> tuple[int, int]:
    """The first frame's number, and how many there are.

    The header has 16 bits for each. Past that, programs state the count in a parameter, let it
    wrap around, or leave it at the largest value.
    """
    first, last = int(reader.header.first_frame), int(reader.header.last_frame)
    start, end = (_whole(reader, f"TRIAL:ACTUAL_{name}_FIELD") for name in ("START", "END"))
    first = start if start and start >= _WORD - 1 else first
    counts = [end and end - (start or first) + 1, _whole(reader, "POINT:LONG_FRAMES")]
    stated = [number for number in (*counts, _whole(reader, "POINT:FRAMES")) if number]
    room = len(data) // frame_bytes
    wrapped = room - (room - (last - first + 1)) % _WORD
    for number in ([] if last == _WORD - 1 else [last - first + 1, wrapped]) + stated:
        if 0 <= len(data) - number * frame_bytes <= _BLOCK and number > 0:
            return first, number
    if last < _WORD - 1:
        return first, last - first + 1 if last >= max(first, 1) else max(stated, default=room)
    if longer := [number for number in stated if number >= _WORD]:
        return first, longer[0]
    unpadded = max(len(data.rstrip(b"\0")), len(data) - _BLOCK + 1)
    return first, min(room, -(-unpadded // frame_bytes))


def _whole(reader: Any, name: str) -> int | None:
    """A count that is stored as one float, as one word, or as a low and a high word."""
    parameter = reader.get(name)
    if parameter is None or parameter.bytes_per_element not in (2, 4) or not parameter.bytes:
        return None
    if parameter.bytes_per_element == 4:
        return int(np.nan_to_num(parameter.float_value, posinf=0, neginf=0))
    words = np.frombuffer(parameter.bytes, ">u2" if reader.proc_type == "MIPS" else "<u2")
    return int(words[0]) + _WORD * int(words[1:2].sum())


def _values(reader: Any, data: bytes) -> np.ndarray:
    from c3d.c3d import DEC_to_IEEE_BYTES

    if reader.point_scale < 0 and reader.proc_type == "DEC":
        return DEC_to_IEEE_BYTES(data)
    order = ">" if reader.proc_type == "MIPS" else "<"
    return np.frombuffer(data, order + ("f4" if reader.point_scale < 0 else "i2"))


def _texts(reader: Any, name: str) -> list[str]:
    """A parameter of the group POINT, as one text or a list of them."""
    parameter = reader.get(f"POINT:{name}")
    if parameter is None or not parameter.bytes_value:
        return []
    texts = np.ravel(parameter.string_array) if parameter.dimensions else [parameter.string_value]
    return [str(text).strip(" \0") for text in texts]
