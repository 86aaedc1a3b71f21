"""Find the files below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.natural_order import natural_key

MAX_FILES = 200_000


def walk(folder: Path, nested: bool = True) -> Iterator[Path]:
    """Regular files in natural order, a folder's own first. Hidden ones are left out.

    Parameters
    ----------
    folder
        Where to look.
    nested
        Whether to look in the folders below it too.

    Yields
    ------
    pathlib.Path
    """
    pending, seen, count = [folder], set(), 0
    while pending:
        current = pending.pop()
        if (real := current.resolve()) in seen:  # links may lead in a circle
            continue
        seen.add(real)
        try:
            with os.scandir(current) as listing:
                entries = [each for each in listing if not each.name.startswith((".", "__MACOSX"))]
        except OSError as error:
            if current.name in ("System Volume Information", "lost+found", "$RECYCLE.BIN"):
                continue
            raise FileError(current, f"cannot be listed: {error.strerror}.") from error
        if (count := count + len(entries)) > MAX_FILES:
            raise FileError(folder, f"holds over {MAX_FILES:,} files. Open one patient's folder.")
        entries.sort(key=lambda entry: natural_key(entry.name))
        yield from (current / entry.name for entry in entries if entry.is_file())
        pending += [current / entry.name for entry in entries[::-1] if nested and entry.is_dir()]
