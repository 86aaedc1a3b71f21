"""The pictures that landmarks were marked on."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.landmarks import ExampleImage

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")
_OTHER_SUFFIXES = (".ply", ".stl", ".obj", ".dcm", ".nii", ".gz", ".nrrd", ".fcsv", ".json", ".txt")


def find_picture(source: Source, name: str = "") -> Path | None:
    """The picture called `name`, or else the one that shares the landmark file's stem.

    Names often come from another computer, so the landmark file's folder is searched too.
    """
    folder, written = source.path.parent, PureWindowsPath(name)
    stem = written.stem if name else source.path.stem
    places = [folder / written.name]
    if not written.drive:  # looking at a network share can hang, or hand it the user's login
        places.insert(0, folder / written.as_posix())
    places += [folder / (stem + case(suffix)) for suffix in SUFFIXES for case in (str, str.upper)]
    return next((place.absolute() for place in places if _is_picture(place)), None)


def files_named(source: Source, heading: str, names: Sequence[str]) -> list[Path | None]:
    """The files that a column of example names refers to, if its heading or a suffix says so."""
    says_so = re.search("file|path|image|picture|photo", heading, re.IGNORECASE)
    if not (says_so or names[0].lower().endswith(SUFFIXES + _OTHER_SUFFIXES)):
        return []
    return [source.path.parent.absolute() / PureWindowsPath(name).name for name in names]


def pictures_in(folder: Path) -> list[Path]:
    found = (file.absolute() for file in folder.iterdir() if not file.name.startswith("."))
    return sorted(filter(_is_picture, found), key=lambda file: natural_key(file.name))


def picture_size(path: Path | None) -> tuple[int, int] | None:
    """Measure a picture by its header alone.

    Parameters
    ----------
    path
        A file that Pillow opens.

    Returns
    -------
    tuple of int, or None
        Width and height in pixels, or None if it cannot be read.
    """
    if path is None:
        return None
    try:
        with Image.open(path) as picture:
            return picture.size
    except (OSError, Image.DecompressionBombError):
        return None


def in_pixels(paths: Iterable[Path | None]) -> list[ExampleImage | None]:
    """Pictures whose landmarks are already columns and rows."""
    images = [ExampleImage(path, np.eye(3)) if path else None for path in paths]
    return images if any(images) else []


def note_absent(source: Source, names: Sequence[str], images: Sequence[object]) -> None:
    found = images or [None] * len(names)
    if absent := [name for name, image in zip(names, found, strict=True) if name and not image]:
        source.notes.append(
            f"Pictures that are not beside the file, or cannot be read: {len(absent):,}. "
            f"The first is {absent[0]}."
        )


def _is_picture(path: Path) -> bool:
    try:
        return path.suffix.lower() in SUFFIXES and path.is_file()
    except OSError:
        return False
