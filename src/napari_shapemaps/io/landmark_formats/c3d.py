"""Motion capture in C3D."""

import warnings
from itertools import count, takewhile
from typing import Any

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names, unit_name

_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")


def recognises(source: Source) -> bool:
    """The second byte is a key, and the first points to a block that names the processor."""
    with source.path.open("rb") as stream:
        start = stream.read(2)
        if start[1:] != b"P" or not start[0]:
            return False
        stream.seek((start[0] - 1) * 512 + 3)
        return stream.read(1) in (b"T", b"U", b"V") and "\0" in source.head


def read(source: Source) -> Content:
    import c3d

    # The library warns of absent analog data, and of a short file, which gets a note below.
    with warnings.catch_warnings(action="ignore"), source.path.open("rb") as stream:
        reader = c3d.Reader(stream)
        declared, markers = int(reader.frame_count), int(reader.point_used)
        source.check_size(declared * markers)
        frames = [(n, points) for n, points, _ in reader.read_frames()] if markers else []
    if not frames:
        raise source.error("holds no marker positions.")
    if len(frames) != declared:
        source.notes.append(f"The file declares {declared:,} frames but holds {len(frames):,}.")
    values = np.array([points for _, points in frames])
    coords = np.where(values[..., 3:4] < 0, np.nan, values[..., :3])  # by the residual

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
        example_names=[str(number) for number, _ in frames],
        units=unit_name(next(iter(_texts(reader, "UNITS")), "")),
    )


def _texts(reader: Any, name: str) -> list[str]:
    """A parameter of the group POINT, as one text or a list of them."""
    parameter = reader.get(f"POINT:{name}")
    if parameter is None or not parameter.bytes_value:
        return []
    return [str(text).strip(" \0") for text in np.ravel(parameter.string_array)]
