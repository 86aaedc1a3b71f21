"""Opening, saving, exporting and undoing, and work that is waiting to be taken up."""

import os
import re
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image, Points, Tracks
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QInputDialog, QMenu

from napari_shapemaps.errors import InputError
from napari_shapemaps.plugin.layers import volumes_from_layer
from napari_shapemaps.plugin.session import (
    TITLE,
    OpenCase,
    Session,
    abandoned_autosaves,
    confirm,
    landmarks_asking,
    read_asking,
)
from napari_shapemaps.plugin.widgets.base import Section, button, note, set_note
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import SUFFIX, Study

OPTION = re.compile(r"(\w+)\s*=\s*(\S+)")


class Files(Section):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self.open = button("Open", "Or drop files and folders on the viewer.")
        self.open.setMenu(menu := QMenu(self.open))
        menu.addAction("Files…", self._open_files)
        menu.addAction("Folder…", self._open_folder)
        menu.addAction("Files with options…", self.open_with_options)
        menu.addAction("Selected layer", self.use_selected_layer)
        menu.addSeparator()
        sample = partial(session.viewer.open_sample, "napari-shapemaps", "stent")
        menu.addAction("Synthetic stent sample", lambda: sample())
        self.save = button(
            "Save", "Keep landmarks, corrections and results in a study.", self._save
        )
        self.export = button("Export", "Write the report and all results into a folder.")
        self.export.setMenu(menu := QMenu(self.export))
        menu.addAction(
            "Report, tables, movie and NIfTI volumes…", partial(self._ask_export, "nifti")
        )
        menu.addAction("The same with NRRD volumes…", partial(self._ask_export, "nrrd"))
        self.show_report = menu.addAction("Show the last report", self._show_report)
        self.undo = button("Undo", "Ctrl+Z", session.undo)
        self.redo = button("Redo", "Ctrl+Shift+Z", session.redo)
        self.add(self.open, self.save, self.export, self.undo, self.redo)
        self._report: Path | None = None
        self.listen(session.opened, self._forget_report)

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        self.save.setEnabled(study.landmarks is not None or study.scan is not None)
        self.export.setEnabled(study.segmentation is not None and not session.jobs.busy)
        self.show_report.setEnabled(self._report is not None)
        self.undo.setEnabled(bool(session.document.history.past))
        self.redo.setEnabled(bool(session.document.history.future))

    def use_selected_layer(self) -> None:
        session = self.session
        layer = session.viewer.layers.selection.active
        with session.reporting():
            if not isinstance(layer, Image | Points | Tracks) or session.layers.role_of(layer):
                raise InputError("Select an Image, Points or Tracks layer of your own first.")
            data, state, kind = layer.as_layer_data_tuple()
            if kind == "image":
                study = Study.of(volumes=volumes_from_layer(data, state))
            else:
                frame = session.frame if session.study.scan else None
                study = Study.of(landmarks_asking(data, state, kind, frame)[0])
            layer.visible = False
            session.opener.receive(study)

    def export_to(self, folder: Path, volume_format: str = "nifti") -> None:
        from napari_shapemaps.report import export_paths, export_study, left_over

        session, study = self.session, self.session.study
        options: dict[str, Any] = {"volume_format": volume_format}
        existing = [path.name for path in export_paths(study, folder, **options) if path.exists()]
        if existing and not confirm(self, f"Replace {', '.join(existing)}?"):
            return

        options |= {"overwrite": bool(existing), "relative_to": session.relative_to}

        def write(study: Study, progress: Progress) -> str:
            paths = export_study(study, folder, progress=progress, **options)
            self._report = folder / "report.html"
            stale = ", ".join(path.name for path in left_over(paths))
            earlier = f" From an earlier export: {stale}." * bool(stale)
            return f"Wrote {len(paths)} files to {folder.name}. Start with report.html.{earlier}"

        session.document.save("Exporting", write, is_long=True)

    def save_to(self, path: Path) -> None:
        def write(study: Study, progress: Progress) -> str:
            study.save(path)
            return f"Saved {path.name}."

        self.session.document.case.path = path
        self.session.document.save("Saving", write)

    def _forget_report(self) -> None:
        self._report = None

    def _open_files(self, **options: str) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Open a scan, landmarks or a study")
        self.session.opener.open_paths(list(map(Path, names)), **options)

    def open_with_options(self) -> None:
        text, accepted = QInputDialog.getText(self, TITLE, "Options, such as curves=yes units=mm")
        with self.session.reporting():
            if not accepted:
                return
            if OPTION.sub("", text).strip():
                raise InputError(f"Write options as NAME=VALUE, such as units=mm, not {text!r}.")
            self._open_files(**dict(OPTION.findall(text)))

    def _open_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a DICOM or landmark folder"):
            self.session.opener.open_paths([Path(name)])

    def _save(self) -> None:
        offered = os.fspath(self.session.document.case.path or f"study{SUFFIX}")
        name, _ = QFileDialog.getSaveFileName(self, "Save the study", offered, f"Study (*{SUFFIX})")
        if not name:
            return
        path = Path(name if name.lower().endswith(SUFFIX) else name + SUFFIX)
        asked_already = os.fspath(path) == name
        if asked_already or not path.exists() or confirm(self, f"Replace {path.name}?"):
            self.save_to(path)

    def _ask_export(self, volume_format: str) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Export into"):
            self.export_to(Path(name), volume_format)

    def _show_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report)))


class Recovery(Section):
    """Offers autosaved work back, and asks for a scan that has moved."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.autosaved, self.lost = note(), note()
        self.restore = button("Restore", "Open the unsaved work.", self._restore)
        self.discard = button("Discard", "Delete the unsaved work.", self._discard)
        self.later = button("Later", "Offer it again at the next start.", self._postpone)
        self.add(self.autosaved)
        self._offer = self.add(self.restore, self.discard, self.later)
        self.add(self.lost)
        self._waiting = abandoned_autosaves()

    def refresh(self) -> None:
        self._waiting = [path for path in self._waiting if path.exists()]
        lost, text = self.session.study.lost_scan, ""
        if self._waiting:
            when = datetime.fromtimestamp(self._waiting[0].stat().st_mtime)
            text = f"There is unsaved work from {when:%d %B, %H:%M}."
        set_note(self.autosaved, text, problem=True)
        self._offer.setVisible(bool(text))
        asking = (
            f"The scan has moved ({lost.summary}). Where is it? Open it or drop it here."
            if lost
            else ""
        )
        set_note(self.lost, asking, problem=True)

    def _restore(self) -> None:
        with self.session.reporting():
            case = OpenCase(self._waiting[0].stem, edited=True)
            self.session.open(read_asking(self._waiting[:1], {}), case)
            self._postpone()

    def _discard(self) -> None:
        if confirm(self, "Delete the unsaved work for good?"):
            self._waiting[0].unlink(missing_ok=True)
            self._postpone()

    def _postpone(self) -> None:
        del self._waiting[:1]
        self.request_refresh()
