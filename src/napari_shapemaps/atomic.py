"""Write a file so that it is either whole or not there."""

import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from napari_shapemaps.errors import FileError

_DRAFT_FOLDER = re.compile(r"\.writing-(?:(?P<machine>\w{8})-(?P<process>\d+)-)?\w{8}")
_CLAIM = ".claim"
_ABANDONED_AFTER = 24 * 3600
"""Seconds. Whether a process on another machine still runs cannot be told."""

_open_drafts: dict[Path, Path] = {}
"""This process's draft folders, and the folder that holds each."""


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path of the same name, which replaces `path` once the block succeeds.

    Drafts that a killed process left in the same folder are removed.

    Parameters
    ----------
    path
        The file to write. Its folder is made if need be.

    Yields
    ------
    pathlib.Path
        Where to write.
    """
    target = Path(path).resolve()
    if target.parent in _open_drafts:  # already a draft
        yield target
        return
    try:
        with _draft_folder(target.parent) as folder:
            draft = folder / target.name
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}.") from error


@contextmanager
def sole_writer(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Keep others who ask for this folder out of it while the block runs.

    Parameters
    ----------
    folder
        It is made if need be. The claim of a killed process lapses as its drafts do.

    Yields
    ------
    None

    Raises
    ------
    FileError
        If another thread, process or machine has claimed it.
    """
    folder = Path(folder).resolve()
    with ExitStack() as stack:
        try:
            (own := stack.enter_context(_draft_folder(folder)) / _CLAIM).touch()
        except OSError as error:
            raise FileError(folder, f"cannot be written: {error.strerror or error}.") from error
        # Each claims first and looks second, so two can never both miss the other.
        if rivals := [each for each in folder.glob(f".writing-*/{_CLAIM}") if each != own]:
            raise FileError(
                folder,
                "is being written by another run. Choose another folder, or wait. If that run was "
                f"killed, remove its hidden folder {rivals[0].parent.name}.",
            )
        yield


def remove_drafts(folder: Path, *, all_abandoned: bool = False) -> None:
    """Remove what killed processes were writing.

    Parameters
    ----------
    folder
        Where they wrote.
    all_abandoned
        Whether it is known that nobody writes there now. Otherwise running processes are spared.
    """
    for draft in folder.glob(".writing-*"):
        with suppress(OSError):  # another process may be removing it too
            if all_abandoned or _is_abandoned(draft):
                shutil.rmtree(draft)


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    # Not from tempfile: on Windows, files keep its owner-only permissions when they are moved out.
    if parent not in list(_open_drafts.values()):
        remove_drafts(parent)
    folder = parent / f".writing-{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"
    _open_drafts[folder] = parent
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        del _open_drafts[folder]


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _is_abandoned(draft: Path) -> bool:
    import psutil

    if (named := _DRAFT_FOLDER.fullmatch(draft.name)) is None:
        return False
    touched = max(each.stat().st_mtime for each in (draft, *draft.iterdir()))
    if time.time() - touched > _ABANDONED_AFTER:
        return True
    if named["machine"] != _machine():
        return False
    try:
        return psutil.Process(int(named["process"])).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
