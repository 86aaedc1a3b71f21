"""A copy of unsaved work, kept where the next start finds it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_state_path
from qtpy.QtCore import QLockFile, QObject, QTimer, Signal

from napari_shapemaps.errors import FileError
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.document import Document
from napari_shapemaps.study import SUFFIX, Study


def autosave_folder() -> Path:
    return user_state_path("napari-shapemaps", appauthor=False) / "autosave"


def abandoned_autosaves() -> list[Path]:
    """Unsaved work that no running viewer is at, newest first."""
    paths = [path for path in autosave_folder().glob(f"*{SUFFIX}") if _lock(path).tryLock(0)]
    return sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True)


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(f"{path}.lock")
    lock.setStaleLockTime(0)  # stale only once its process is gone
    return lock


class Autosave(QObject):
    """Writes the study in a thread of its own after each change that is not saved."""

    failed = Signal(object)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        # One thread keeps the writes in order, and Python waits for it at exit.
        self._writer = ThreadPoolExecutor(1)
        self._latest: dict[Path, Study | None] = {}
        self._held: tuple[Path, QLockFile] | None = None
        self._kept: tuple[object, ...] = ()
        # A result can be marked as the user's work only after it has been announced.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._connections = Connections()
        self._connections.add(self._soon.timeout, self._keep)
        self._connections.add(document.changed, self._keep_soon)
        self._connections.add(self.failed, document.messages.report)
        self._connections.add(document.changed, self._keep)
        self._connections.add(document.saved, self._keep)

    def close(self) -> None:
        self._keep()
        self._connections.close()
        self._writer.submit(self._update, Path())  # lets go of the copy, so that it is offered

    def _keep_soon(self, *_: object) -> None:
        self._soon.start()

    def _keep(self, *_: object) -> None:
        """Make the copy match the study. That of a case left behind stays, to be offered back."""
        document = self._document
        if (state := (document.case, document.study, document.unsaved)) == self._kept:
            return
        self._kept = state
        path = autosave_folder() / f"{document.case.name}{SUFFIX}"
        if document.case.edited:
            self._latest[path] = document.study if document.unsaved else None
        self._writer.submit(self._update, path)

    def _update(self, path: Path) -> None:
        if self._held is not None and self._held[0] != path:
            self._held = None  # a lock ends with its object
        if path not in self._latest:
            return  # nothing to keep, or an earlier turn has written this already
        study = self._latest.pop(path)
        try:
            if study is None:
                path.unlink(missing_ok=True)
                self._held = None
                return
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._held = self._held or (path, _lock(path))
            self._held[1].tryLock(0)
            study.save(path, overwrite=True, embed_scan=False)
        except (OSError, FileError) as error:
            self.failed.emit(FileError("Autosave", f"failed, so save your work now. {error}"))
