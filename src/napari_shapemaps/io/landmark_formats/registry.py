"""The table of landmark formats, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.landmark_formats import arrays, long_table
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.table_layout import reading
from napari_shapemaps.landmarks import LandmarkSequence, Ordering


def _read_only(landmarks: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    raise FileError(path, "is in a format that can only be read.")


@dataclass(frozen=True)
class Format:
    key: str
    """The value of the option `format`."""
    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Content]
    options: tuple[str, ...] = ()
    ordering: Ordering | None = None
    """What the format's examples are, unless that varies."""
    write: Callable[[LandmarkSequence, Path, np.ndarray | None], None] = _read_only
    file_per_example: bool = False

    @property
    def writes(self) -> bool:
        return self.write is not _read_only

    def has_suffix(self, path: Path) -> bool:
        return path.name.lower().endswith(self.suffixes)


_TABLES = (".csv", ".tsv", ".xlsx", ".txt")

# The first format to recognise a file reads it, so the loosely defined ones come last.
FORMATS = (
    Format(
        "npz",
        "NumPy archive",
        (".npz",),
        arrays.recognises_npz,
        arrays.read_npz,
        ("array",),
        write=arrays.write_npz,
    ),
    Format("npy", "NumPy array", (".npy",), arrays.recognises_npy, arrays.read_npy),
    Format(
        "table",
        "landmark table",
        _TABLES,
        long_table.recognises,
        long_table.read,
        ("sheet", "frame", "landmark"),
        write=long_table.write,
    ),
)


def recognised_format(source: Source) -> Format | None:
    """The format that the file's start shows it to be in."""
    for known in sorted(FORMATS, key=lambda known: not known.has_suffix(source.path)):
        try:
            with reading(source.path):
                if known.recognises(source):
                    return known
        except FileError:
            continue  # damaged, or in another format: reading it will say which
    return None


def format_to_read(source: Source) -> Format:
    """By the user's word, by content, or else by suffix, so that its reader names the fault."""
    if "format" in source.options:
        keys = {known.key: known for known in FORMATS}
        choices = {key: known.name for key, known in keys.items()}
        return keys[source.choice("format", "Which format is it in?", choices)]
    if not source.head:
        raise source.error("is empty. Export it again.")
    if known := recognised_format(source):
        return known
    suited = [known for known in FORMATS if known.has_suffix(source.path)]
    if not suited:
        names = ", ".join(known.name for known in FORMATS)
        raise source.error(f"is in none of the landmark formats, which are: {names}.")
    return max(suited, key=lambda known: known.writes)


def format_to_write(path: Path) -> Format:
    writers = [known for known in FORMATS if known.writes]
    for known in writers:
        if known.has_suffix(path):
            return known
    suffixes = ", ".join(suffix for known in writers for suffix in known.suffixes)
    raise FileError(path, f"cannot be written with this suffix. Use one of {suffixes}.")
