"""The open study, and every way of changing it. This knows nothing of layers."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_shapemaps.plugin.session.background import Jobs
from napari_shapemaps.plugin.session.history import History, OpenCase
from napari_shapemaps.plugin.session.messages import Messages
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import STUDY_FILE, Study

_FIELDS = [field.name for field in fields(Study)]


class Document(QObject):
    """A study with its history, and the queues of work on it."""

    changed = Signal(bool)
    """The study has been replaced. The argument says whether it was by opening one."""
    settings_changed = Signal()
    saved = Signal()
    collecting = Signal()
    """Whoever holds edits that have not reached the study should hand them in now."""

    def __init__(self, messages: Messages, prepare: Callable[[Study, Progress], None]) -> None:
        """`prepare` is called in the worker with each result, to make showing it quick."""
        super().__init__()
        self.messages, self._prepare = messages, prepare
        self.study, self.case, self.history = Study(), OpenCase(), History()
        self.settings = self.study.settings
        """As the forms show them. They reach the study with the next run."""
        self.jobs = Jobs(messages.report)
        self.saves = Jobs(messages.report)
        """A queue of their own, so that a save never waits for a run."""

    @property
    def unsaved(self) -> bool:
        return self.case.edited and self.study is not self.case.saved

    @property
    def title(self) -> str:
        """What the case is called on the screen."""
        path = self.case.path
        name = path.name if path else self.case.title
        if path and name == STUDY_FILE:  # as in every folder of results
            name = f"{path.parent.name}/{name}"
        name = name or ("Synthetic sample" if self.study.synthetic else "Untitled" * self.unsaved)
        return name + " (not saved)" * self.unsaved

    def open(self, study: Study, case: OpenCase | None = None, *, own_step: bool = True) -> None:
        """Start on a study. Undo goes back."""
        before = self.study
        notes = [*(study.landmarks.notes if study.landmarks else ()), *study.lost_files.notes]
        self.jobs.drop()
        if own_step and (before.landmarks or before.scan):
            self.history.leave((before, self.case))
        if _gained_a_scan(before, study):
            case = self.case
        elif own_step and before.landmarks is not None:
            notes.append("Undo returns to the study that was open before.")
        self.study, self.case, self.settings = study, case or OpenCase(), study.settings
        self.messages.say("\n".join(notes))
        self.changed.emit(True)

    def edit(self, change: Callable[..., Study], *arguments: Any) -> None:
        """Apply a quick change of the user's, `change(study, *arguments)`, as one undo step."""
        with self.messages.reporting():
            study = change(self.study, *arguments)
            self.case.edited = True
            self.messages.say("")
            self._commit(study)

    def run(
        self,
        title: str,
        job: Callable[[Study, Progress], Study],
        then: Callable[[], None] | None = None,
        *,
        own_step: bool = True,
        is_edit: bool = False,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        """Replace the study by what `job` makes of it in the worker, then call `then`.

        If it `is_edit`, the result holds work of the user's, and counts as not saved.
        """

        def work(progress: Progress) -> tuple[Study, Study]:
            start = self.study
            result = job(start, progress)
            self._prepare(result, progress)
            return start, result

        def finish(outcome: tuple[Study, Study]) -> None:
            start, result = outcome
            self.collect_edits()
            edited = {
                name for name in _FIELDS if getattr(start, name) is not getattr(self.study, name)
            }
            if edited - {"callipers"}:  # an edit made meanwhile must not be overwritten
                self.jobs.start(title, work, finish, on_error=on_error)
                return
            if edited:
                result = replace(result, callipers=self.study.callipers)
            self.case.edited |= is_edit
            with self.messages.reporting():
                self._commit(result, own_step=own_step)
                if then is not None:
                    then()

        self.messages.say("")
        self.jobs.start(title, work, finish, on_error=on_error)

    def save(
        self,
        title: str,
        write: Callable[[Study, Progress], str],
        *,
        is_long: bool = False,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        """Run `write`, which stores the study as it is now and returns what to tell the user.

        Opening another file does not stop it. If it `is_long`, it shows progress and Cancel.
        """
        self.collect_edits()
        study, case = self.study, self.case

        def written(message: str) -> None:
            case.saved = study
            self.messages.say(message)
            self.saved.emit()

        queue = self.jobs if is_long else self.saves
        queue.start(
            title, lambda report: write(study, report), written, on_error=on_error, keep=True
        )

    def collect_edits(self) -> None:
        self.collecting.emit()

    def choose(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)
        self.settings_changed.emit()

    def undo(self) -> None:
        self._travel(back=True)

    def redo(self) -> None:
        self._travel(back=False)

    def close(self) -> None:
        self.jobs.close()
        self.saves.close()

    def _commit(self, study: Study, *, own_step: bool = True) -> None:
        if study is not self.study and own_step:
            self.history.leave((self.study, self.case))
        self.study = study
        self.changed.emit(False)

    def _travel(self, *, back: bool) -> None:
        self.collect_edits()
        before, step = self.case, self.history.travel((self.study, self.case), back=back)
        if step is None:
            return
        self.jobs.drop()
        self.messages.say("")
        self.study, self.case = step
        self.settings = self.study.settings
        self.changed.emit(self.case is not before)


def _gained_a_scan(before: Study, study: Study) -> bool:
    held = [before.landmarks, before.device]
    return any(part is not None and part in (study.landmarks, study.device) for part in held) and (
        before.scan is None
    )
