"""Noticing that someone else has saved a study since it was opened here."""

import zipfile
from pathlib import Path

from napari_shapemaps.errors import FileError

Checksums = tuple[tuple[str, int], ...]


class ChangedOnDisk(FileError):
    """Saving would replace work that was saved elsewhere in the meantime."""


class SeenFiles:
    """What each study file held when one line of work last read or wrote it.

    Edits and undo pass the same object on, so it holds for whichever state is saved next.
    """

    def __init__(self) -> None:
        self._checksums: dict[Path, Checksums] = {}

    def note(self, path: Path, checksums: Checksums) -> None:
        self._checksums[path.resolve()] = checksums

    def check(self, path: Path) -> None:
        """Raise `ChangedOnDisk` if the file is no longer as it was seen."""
        seen = self._checksums.get(path.resolve())
        if seen is not None and path.exists() and _checksums_on_disk(path) != seen:
            raise ChangedOnDisk(
                path,
                "has been saved by another window or program since it was opened here. Save under "
                "another name to keep both, or overwrite it.",
            )


def checksums_of(archive: zipfile.ZipFile) -> Checksums:
    """Of the content alone, so a backup or a sync that only touches the file changes nothing."""
    return tuple((member.filename, member.CRC) for member in archive.infolist())


def _checksums_on_disk(path: Path) -> Checksums:
    try:
        with zipfile.ZipFile(path) as archive:
            return checksums_of(archive)
    except (OSError, zipfile.BadZipFile):
        return ()
