"""NumPy's .npy and .npz. The native array file is an .npz with `coords`."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any, cast, get_args

import numpy as np
from numpy.lib import format as npy

from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.landmarks import MAX_POSITIONS, POSITION_FIELDS, LandmarkSequence, Ordering

Header = tuple[tuple[int, ...], np.dtype]

_ARRAYS = ("labels", *POSITION_FIELDS)
_TEXTS = ("names", "example_names", "units", "ordering")


def recognises_npz(source: Source) -> bool:
    if not source.head.startswith("PK"):
        return False
    headers = _headers(source.path)
    return "coords" in headers and _could_be_points(headers["coords"])


def recognises_npy(source: Source) -> bool:
    """Floats only, since whole numbers of this shape are usually a colour picture."""
    if source.head[1:6] != "NUMPY":
        return False
    with source.path.open("rb") as stream:
        header = _header(stream)
    return _could_be_points(header) and header[0][-1] in (2, 3) and header[1].kind == "f"


def read_npy(source: Source) -> Content:
    with source.path.open("rb") as stream:
        _check(source, _header(stream))
    return _arranged(source, np.load(source.path, allow_pickle=False))


def read_npz(source: Source) -> Content:
    headers = _headers(source.path)
    name = _coords_name(source, headers)
    _check(source, headers[name])
    with np.load(source.path, allow_pickle=False) as archive:
        fields: dict[str, Any] = dict(_arranged(source, archive[name]))
        for key in (key for key in (*_ARRAYS, *_TEXTS) if key in headers):
            shape, kind = headers[key]
            source.check_size(math.prod(shape) * max(1, kind.itemsize // 32))
            if kind.hasobject:
                source.notes.append(f"`{key}` was left out: it is pickled, which is not safe.")
            else:
                fields[key] = archive[key].astype(str).tolist() if key in _TEXTS else archive[key]
    source.is_ours = "ordering" in headers
    if fields.get("ordering", "cycle") not in get_args(Ordering):
        raise source.error("its ordering should be cycle, sequence or specimens.")
    if not isinstance(fields.get("units", ""), str):
        raise source.error("its units should be one word, such as mm.")
    if "labels" in fields and fields["labels"].dtype.kind in "if":
        fields["labels"] = fields["labels"].ravel().clip(0)  # -1 is the usual mark of an outlier
    return cast(Content, fields)


def write_npz(landmarks: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    fields = {key: getattr(landmarks, key) for key in ("coords", *_ARRAYS, *_TEXTS)}
    fields["segments"] = segments
    with path.open("wb") as stream:
        np.savez(stream, **{key: value for key, value in fields.items() if value is not None})


def _header(stream: IO[bytes]) -> Header:
    old = npy.read_magic(stream) == (1, 0)
    shape, _, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    return shape, kind


def _headers(path: Path) -> dict[str, Header]:
    """Each array's shape and type, without unpacking it."""
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as stream:
                    headers[name.removesuffix(".npy")] = _header(stream)
    return headers


def _could_be_points(header: Header) -> bool:
    shape, kind = header
    return kind.kind in "fiu" and len(shape) in (2, 3) and bool({2, 3} & set(shape[1:]))


def _coords_name(source: Source, headers: dict[str, Header]) -> str:
    choices = {name: f"shape {h[0]}" for name, h in headers.items() if _could_be_points(h)}
    if "array" not in source.options:
        if "coords" in headers:
            return "coords"
        if len(choices) == 1:
            return next(iter(choices))
    if not choices:
        raise source.error("has no array `coords` of the shape (example, landmark, 2 or 3).")
    return source.choice("array", "Which array holds the landmarks?", choices)


def _check(source: Source, header: Header) -> None:
    shape, kind = header
    if not _could_be_points(header):
        raise source.error(
            f"holds {kind} of the shape {shape}. Save numbers as (example, landmark, 2 or 3)."
        )
    if math.prod(shape) > MAX_POSITIONS:
        source.check_size(math.prod(shape) // (shape[-1] if shape[-1] in (2, 3) else shape[1]))


def _arranged(source: Source, array: np.ndarray) -> Content:
    if array.ndim == 2:
        return Content(coords=array[None].astype(float))
    if array.shape[2] in (2, 3):
        return Content(coords=array.astype(float, copy=False))
    source.notes.append("The array was read as (landmark, axis, specimen), the order of R.")
    return Content(coords=array.transpose(2, 0, 1).astype(float), ordering="specimens")
