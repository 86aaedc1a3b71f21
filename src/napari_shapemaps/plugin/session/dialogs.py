"""The few questions that need an answer before anything can go on."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from textwrap import wrap
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QWidget,
)

from napari_shapemaps.errors import Cancelled, ChoiceNeeded
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.layers import (
    Frame,
    ViewOptions,
    drawing,
    label_layers,
    landmarks_from_layer,
)
from napari_shapemaps.plugin.session.waiting import NOT_OPENED, TITLE, active_window, wait_for
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, combined, read_study


def read_asking(
    paths: Sequence[Path], options: dict[str, str] | None = None, present: Study | None = None
) -> Study:
    """Read files with the window alive, and ask what they leave open.

    Parameters
    ----------
    paths
        Of one case.
    options
        For the reader. The answers are added to it.
    present
        The study on which any labels are to be shown.

    Returns
    -------
    Study
        With what was read, and not yet joined to `present`.
    """
    options = {} if options is None else options
    while True:
        try:
            return _read_with_progress(paths, options, present or Study())
        except ChoiceNeeded as question:
            options[question.option] = ask(question)


def landmarks_asking(
    data: Any, state: dict[str, Any], kind: str, frame: Frame | None = None
) -> tuple[LandmarkSequence, Any]:
    """`landmarks_from_layer`, with a dialog if the layer leaves its axes open."""
    try:
        return landmarks_from_layer(data, state, kind, frame=frame)
    except ChoiceNeeded as question:
        if active_window() is None:
            raise
        return landmarks_from_layer(data, state, kind, ask(question), frame)


def ask(question: ChoiceNeeded) -> str:
    """The user's answer. Raises `Cancelled` if they give none."""
    window = active_window()
    text = (
        f"<b>{escape(question.path.name)}</b><p>{'<br>'.join(map(escape, wrap(question.question)))}"
    )
    if question.choices:
        items = {f"{value}: {meaning}": value for value, meaning in question.choices.items()}
        item, accepted = QInputDialog.getItem(window, TITLE, text, list(items), 0, False)
        answer = items.get(item, "")
    else:
        answer, accepted = QInputDialog.getText(window, TITLE, text)
    if not accepted:
        raise Cancelled(NOT_OPENED)
    return answer


def confirm(parent: QWidget, question: str) -> bool:
    """Whether the user says yes. No is the default."""
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, TITLE, question, buttons.Yes | buttons.No, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def ask_where(parent: QWidget, title: str, name: str, patterns: str) -> Path | None:
    """Ask for a file to write.

    Parameters
    ----------
    parent, title
        Of the dialog.
    name
        The one that is offered. A name that is typed without a suffix gets its suffix.
    patterns
        Such as "Table (*.csv *.xlsx)".

    Returns
    -------
    pathlib.Path or None
        None if the user cancels, or will not replace a file.
    """
    typed, _ = QFileDialog.getSaveFileName(parent, title, name, patterns)
    if not typed or typed.lower().endswith(tuple(re.findall(r"\*([.\w]+)", patterns))):
        return Path(typed) if typed else None
    path = Path(typed + Path(name).suffix)
    return path if not path.exists() or confirm(parent, f"Replace {path.name}?") else None


def _read_with_progress(paths: Sequence[Path], options: dict[str, str], present: Study) -> Study:
    def read(progress: Progress) -> Study:
        study = read_study(paths, progress, **options)
        drawing.prepare(study, ViewOptions().following(Study(), study), progress)
        if study.label_volumes:
            label_layers.prepare_labels(combined(present, study), present.label_volumes)
        return study

    return wait_for(read)
