"""The few questions that need an answer before anything can go on."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from textwrap import wrap

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QInputDialog, QMessageBox, QProgressDialog, QWidget

from napari_shapemaps.errors import Cancelled, ChoiceNeeded
from napari_shapemaps.study.opening import read_study
from napari_shapemaps.study.study import Study

TITLE = "Shape Maps"


def read_asking(paths: Sequence[Path], options: dict[str, str]) -> Study:
    """Read files, and ask what they leave open. The answers are added to `options`."""
    while True:
        try:
            return _read_with_progress(paths, options)
        except ChoiceNeeded as question:
            options[question.option] = ask(question)


def ask(question: ChoiceNeeded) -> str:
    window = QApplication.activeWindow()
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
        raise Cancelled("Nothing was opened.")
    return answer


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, TITLE, question, buttons.Yes | buttons.No, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def _read_with_progress(paths: Sequence[Path], options: dict[str, str]) -> Study:
    """napari's readers must return their layers, so the dialog keeps the window alive meanwhile."""
    dialog = QProgressDialog("Opening", "Cancel", 0, 100, QApplication.activeWindow())
    dialog.setWindowTitle(TITLE)
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.setMinimumDuration(400)

    def progress(done: float, step: str) -> None:
        dialog.setLabelText(step)
        dialog.setValue(int(99 * done))
        if dialog.wasCanceled():
            raise Cancelled("Nothing was opened.")

    try:
        return read_study(paths, progress, **options)
    finally:
        dialog.reset()
        dialog.deleteLater()
