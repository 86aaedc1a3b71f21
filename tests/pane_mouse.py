"""Using a pane as a person would, at places given in its picture's millimetres."""

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QImage, QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QApplication

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier


def drawn(qtbot, *panes):
    qtbot.wait(1)
    qtbot.waitUntil(lambda: not any(pane.renderer.busy for pane in panes), timeout=120_000)


def _send(pane, kind, pixel, button, buttons, modifiers=PLAIN):
    at = QPointF(*map(float, pixel))
    event = QMouseEvent(kind, at, pane.mapToGlobal(at), button, buttons, modifiers)
    QApplication.sendEvent(pane, event)


def drag(pane, *places, button=LEFT, modifiers=PLAIN):
    """Press at the first place, move through the others and let go. One place is a click."""
    pixels = pane.viewport.to_screen(places)
    _send(pane, QEvent.Type.MouseButtonPress, pixels[0], button, button, modifiers)
    for pixel in pixels[1:]:
        _send(pane, QEvent.Type.MouseMove, pixel, NONE, button, modifiers)
    _send(pane, QEvent.Type.MouseButtonRelease, pixels[-1], button, NONE, modifiers)


def double_click(pane):
    _send(pane, QEvent.Type.MouseButtonDblClick, (5, 5), LEFT, LEFT)


def hover(pane, place):
    _send(pane, QEvent.Type.MouseMove, pane.viewport.to_screen(place), NONE, NONE)
    return pane.readout()


def roll(pane, notches, place=(0, 0), modifiers=PLAIN):
    at, turn = QPointF(*pane.viewport.to_screen(place).tolist()), QPoint(0, round(120 * notches))
    phase = Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(at, pane.mapToGlobal(at), QPoint(), turn, NONE, modifiers, phase, False)
    QApplication.sendEvent(pane, event)


def colour_at(pane, place):
    """RGB from 0 to 1, as it is on screen."""
    column, row = pane.viewport.to_screen(place).astype(int).tolist()
    image = QImage(pane.size(), QImage.Format.Format_RGB32)
    pane.render(image)
    return np.array(image.pixelColor(column, row).getRgbF()[:3])
