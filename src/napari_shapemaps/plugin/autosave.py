"""A copy of unsaved work, kept where the next start finds it."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_state_path
from qtpy.QtCore import QLockFile, QObject, Signal

from napari_shapemaps.errors import FileError
from napari_shapemaps.study.archive import SUFFIX, save_study
from napari_shapemaps.study.study import Study

if TYPE_CHECKING:
    from napari_shapemaps.plugin.session import Session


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
    failed = Signal(object)

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        # One thread keeps the writes in order, and Python waits for it at exit.
        self._writer = ThreadPoolExecutor(1)
        self._latest: Study | None = None
        self._file: tuple[Path, QLockFile] | None = None
        self.failed.connect(session.report)
        session.study_changed.connect(self.keep)

    def keep(self) -> None:
        if self._session.unsaved:
            self._latest = self._session.study
            self._writer.submit(self._write, self._latest)

    def discard(self) -> None:
        """Drop the copy, since the work has been saved."""
        self._writer.submit(self._release, delete=True)

    def set_aside(self) -> None:
        """Leave the copy to be offered back, since the viewer goes on to another case."""
        self._writer.submit(self._release, delete=False).result()

    def take_over(self, path: Path) -> None:
        """Go on with restored work in the file that it came from."""
        self._writer.submit(self._claim, path).result()
        self._session.unsaved = True

    def _claim(self, path: Path) -> Path:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = path, _lock(path)
        self._file[1].tryLock(0)
        return path

    def _release(self, *, delete: bool) -> None:
        if self._file is not None:
            (path, lock), self._file = self._file, None
            if delete:
                path.unlink(missing_ok=True)
            lock.unlock()

    def _write(self, study: Study) -> None:
        if study is not self._latest:
            return  # a newer edit is waiting behind this one
        try:
            path = (
                self._file[0]
                if self._file
                else self._claim(autosave_folder() / f"{uuid.uuid4()}{SUFFIX}")
            )
            save_study(study, path, embed_scan=False)
        except (OSError, FileError) as error:
            self.failed.emit(FileError("Autosave", f"failed, so save your work now. {error}"))
