"""Around every reader of landmarks or tables: a size limit, and errors that name the file."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_shapemaps.errors import Cancelled, FileError, ShapeMapsError

AnyPath = str | os.PathLike[str]

MAX_BYTES = 1_500_000_000
"""The largest file, or unpacked archive, that is read."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into an error that names the file."""
    try:
        yield
    except (FileError, Cancelled):
        raise
    except ShapeMapsError as error:
        raise FileError(path, str(error)) from error
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.start].split(b"\n")[-1]
        where = f" after {near.decode(errors='ignore')!r}" if near else ""
        problem = f"is not UTF-8 text: it has a letter of another encoding{where}."
        raise FileError(path, f"{problem} Save it as UTF-8.") from error
    except MemoryError as error:
        raise FileError(path, "does not fit in memory. Use fewer examples.") from error
    except Exception as error:  # parsers of zip, XML and C3D raise nearly every kind
        if row := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise FileError(path, "has a quote that is never closed.", int(row[1]) + 1) from error
        line = re.search(r"\bline (\d+)", str(error))
        problem = f"is damaged ({str(error).strip()}). Export it again."
        raise FileError(path, problem, int(line[1]) if line else None) from error


def check_bytes(path: Path) -> None:
    """Refuse a file that is empty or too large, or an archive that would be once unpacked."""
    if not (size := path.stat().st_size):
        raise FileError(path, "is empty. Export it again.")
    if path.suffix.lower() in (".xlsx", ".npz"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES:
        problem = f"holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9} GB. Split it."
        raise FileError(path, problem)
