"""The `.shapemap` container: a zip of one JSON document and the plain arrays that it names."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError
from napari_shapemaps.study.seen_files import SeenFiles, checksums_of

FORMAT, VERSION = "napari-shapemaps study", 3
DOCUMENT = "study.json"

MAX_DOCUMENT_BYTES = 64 << 20
MAX_INFLATED_BYTES = 512 << 20
"""What unpacking may add to the file's own size. Larger studies are written uncompressed."""


def write_container(
    path: Path,
    document: dict[str, Any],
    arrays: Mapping[str, Any],
    seen: SeenFiles,
    *,
    overwrite: bool,
) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=1).encode()
    if len(text) > MAX_DOCUMENT_BYTES:
        raise FileError(path, "cannot hold so many names and corrections.")
    size = len(text) + sum(array.nbytes for array in arrays.values())
    method = zipfile.ZIP_DEFLATED if size < MAX_INFLATED_BYTES // 2 else zipfile.ZIP_STORED
    with atomic_path(path) as scratch:
        with zipfile.ZipFile(scratch, "w", method, compresslevel=1) as zip_:
            zip_.writestr(DOCUMENT, text)
            for name, array in arrays.items():
                with zip_.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array), (1, 0), allow_pickle=False)
        if not overwrite:
            seen.check(path)  # at the last moment, since writing can take a while
    seen.note(path, checksums_of(zip_))


def read_container(path: Path, seen: SeenFiles) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(path) as zip_:
            _check_size(path, zip_)
            document = json.loads(zip_.read(DOCUMENT))
            _check_version(path, document)
            arrays = {
                name: _read_array(zip_, name) for name in zip_.namelist() if name.endswith(".npy")
            }
            seen.note(path, checksums_of(zip_))
            return document, arrays
    except FileError:
        raise
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, *DAMAGE) as error:
        raise damaged(path, error) from error


DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError)
"""What unexpected content raises while it is being taken apart."""


def damaged(path: Path, error: Exception) -> FileError:
    return FileError(path, f"is not a study, or is damaged ({error}).")


def holds_other_data(path: Path) -> bool:
    """Whether a file is neither empty nor a study."""
    try:
        with zipfile.ZipFile(path) as zip_:
            return DOCUMENT not in zip_.namelist()
    except (OSError, zipfile.BadZipFile):
        return path.stat().st_size > 0


def _check_size(path: Path, zip_: zipfile.ZipFile) -> None:
    unpacked = sum(member.file_size for member in zip_.infolist())
    too_large = unpacked > path.stat().st_size + MAX_INFLATED_BYTES
    if too_large or zip_.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
        raise FileError(path, f"unpacks to {unpacked / 2**20:,.0f} MB, more than a study can.")


def _check_version(path: Path, document: dict[str, Any]) -> None:
    if document["format"] != FORMAT:
        raise FileError(path, "is not a study.")
    if document["version"] > VERSION:
        raise FileError(
            path,
            f"was saved by a newer napari-shapemaps (format {document['version']}; this one reads "
            f"up to {VERSION}). Upgrade to open it.",
        )


def _read_array(zip_: zipfile.ZipFile, name: str) -> np.ndarray:
    with zip_.open(name) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if math.prod(shape) * dtype.itemsize > zip_.getinfo(name).file_size:
            raise ValueError(f"an array declares the shape {shape} but holds less")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
