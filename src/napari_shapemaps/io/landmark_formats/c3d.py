"""Motion capture in C3D."""

from itertools import count, product, takewhile

import numpy as np

from napari_shapemaps.io.landmark_formats.c3d_metadata import BLOCK, WORD, C3dMetadata
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.units import unit_name

_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")


def recognises(source: Source) -> bool:
    """The second byte is a key, and the first points to a block that names the processor."""
    with source.path.open("rb") as stream:
        start = stream.read(2)
        if start[1:] != b"P" or not start[0]:
            return False
        stream.seek((start[0] - 1) * BLOCK + 3)
        return stream.read(1) in (b"T", b"U", b"V") and "\0" in source.head


def read(source: Source) -> Content:
    with source.path.open("rb") as stream:
        stated = C3dMetadata(stream)
        block = stated.data_block if stated.data_block > 1 else stated.count("POINT:DATA_START")
        if block < 2:
            raise source.error("does not say where its positions start. Export it again.")
        stream.seek((block - 1) * BLOCK)
        data = stream.read()
    scale = stated.number("POINT:SCALE") or stated.scale
    word_bytes = 4 if scale < 0 else 2
    markers, words = _frame_layout(source, stated, data, word_bytes)
    frame_bytes = words * word_bytes
    if not markers or len(data) < frame_bytes:
        raise source.error("holds no marker positions.")
    first, declared = _frames(stated, data, frame_bytes)
    if (held := min(declared, len(data) // frame_bytes)) < declared:
        source.notes.append(f"The file declares {declared:,} frames but holds {held:,}.")
    source.check_size(held * markers)
    data = data[: held * frame_bytes]
    frames = stated.floats(data) if scale < 0 else np.frombuffer(data, f"{stated.order}i2")
    values = frames.reshape(held, words)[:, : 4 * markers].reshape(held, markers, 4)
    seen = (values[..., 3] > -1) & np.isfinite(values).all(axis=-1)  # by the residual
    coords = np.full((held, markers, 3), np.nan)
    coords[seen] = values[seen, :3] * np.float32(1 if scale < 0 else scale)

    pages = (stated.texts(f"POINT:LABELS{page if page > 1 else ''}") for page in count(1))
    labels = [label for page in takewhile(bool, pages) for label in page]
    labels = [*labels, *[""] * markers][:markers]
    outputs = {label for kind in _MODEL_OUTPUTS for label in stated.texts(f"POINT:{kind}")}
    kept = np.array([not label or label not in outputs for label in labels])
    if not kept.all():
        source.notes.append(f"Angles, forces and the like were left out: {(~kept).sum()} channels.")
    return Content(
        coords=coords[:, kept],
        names=np.array(unique_names(labels))[kept].tolist(),
        example_names=list(map(str, range(first, first + held))),
        units=unit_name(next(iter(stated.texts("POINT:UNITS")), "")),
    )


def _frame_layout(
    source: Source, stated: C3dMetadata, data: bytes, word_bytes: int
) -> tuple[int, int]:
    """The markers of a frame, and all its words.

    The header and the parameters both count markers and analog values. Where they disagree, the
    length of the data tells which is right.
    """
    markers = dict.fromkeys([stated.markers, stated.count("POINT:USED") or stated.markers])
    analog = dict.fromkeys([stated.analog_values, stated.count("ANALOG:USED") * stated.samples])
    layouts = [(own, 4 * own + values) for own, values in product(markers, analog) if own]
    for own, words in layouts:
        frame_bytes = words * word_bytes
        if 0 <= len(data) - _frames(stated, data, frame_bytes)[1] * frame_bytes <= BLOCK:
            return own, words
    if len(markers) > 1 and stated.markers:
        by_header, by_parameters = markers
        problem = f"has {by_header} markers by its header, but {by_parameters} by its parameters."
        raise source.error(f"{problem} Export it again.")
    return layouts[0] if layouts else (0, 0)


def _frames(metadata: C3dMetadata, data: bytes, frame_bytes: int) -> tuple[int, int]:
    """The first frame's number, and how many there are.

    The header has 16 bits for each. Past that, programs state the count in a parameter, let it
    wrap around, or leave it at the largest value.
    """
    first, last = metadata.first, metadata.last
    start, end = (metadata.count(f"TRIAL:ACTUAL_{name}_FIELD") for name in ("START", "END"))
    first = start if start and start >= WORD - 1 else first
    counts = [end and end - (start or first) + 1, metadata.count("POINT:LONG_FRAMES")]
    stated = [number for number in (*counts, metadata.count("POINT:FRAMES")) if number]
    room = len(data) // frame_bytes
    wrapped = room - (room - (last - first + 1)) % WORD
    for number in ([] if last == WORD - 1 else [last - first + 1, wrapped]) + stated:
        if 0 <= len(data) - number * frame_bytes <= BLOCK and number > 0:
            return first, number
    if last < WORD - 1:
        return first, last - first + 1 if last >= max(first, 1) else max(stated, default=room)
    if longer := [number for number in stated if number >= WORD]:
        return first, longer[0]
    unpadded = max(len(data.rstrip(b"\0")), len(data) - BLOCK + 1)
    return first, min(room, -(-unpadded // frame_bytes))
