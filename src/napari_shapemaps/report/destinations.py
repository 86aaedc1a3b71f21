"""Find out before long work whether its results can be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from napari_shapemaps.errors import FileError


class AlreadyExists(FileError):
    """Writing would replace a file, and the user has not said that it may."""


def check_writable(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse now what could not or should not be written later.

    Parameters
    ----------
    paths
        The files to come.
    overwrite
        Whether files that exist may be replaced.

    Raises
    ------
    AlreadyExists
        If a file is in the way. Any other obstacle is a `FileError`.
    """
    for path in paths:
        if path.is_dir():
            raise FileError(
                path, "is a folder, so no file can take its name. Choose another place."
            )
        if path.exists() and not overwrite:
            raise AlreadyExists(path, "already exists. Choose another place, or overwrite it.")
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        if not nearest.is_dir():
            raise FileError(nearest, "is a file, not a folder. Choose another place.")
        if not os.access(nearest, os.W_OK):
            raise FileError(nearest, "may not be written to. Choose another folder.")
