"""The corrections of a device, for the open scan or for a later visit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QInputDialog, QMenu, QPushButton

from napari_shapemaps.plugin.session import TITLE, Session
from napari_shapemaps.plugin.widgets.canvas_cover import CanvasCover
from napari_shapemaps.plugin.widgets.controls import add_entry, fill_when_opened
from napari_shapemaps.plugin.widgets.device_jobs import correct_device
from napari_shapemaps.plugin.widgets.sections import open_dock
from napari_shapemaps.study import Study, describe_corrections, device_editing

BY_HAND = {
    "Add or redraw a ring…": "Ring",
    "Add or extend a branch…": "Vessel",
    "Move a centreline…": "Centreline",
    "Remove a strut or a branch…": "Remove",
}
"""The tools above the views."""


class CorrectMenu(QPushButton):
    """Corrects the session's own device. A subclass can name another."""

    def __init__(self, session: Session, text: str = "Correct") -> None:
        super().__init__(text)
        self.session = session
        self.setToolTip("Change what was found. Undo takes it back.")
        fill_when_opened(self, self._fill)

    @property
    def study(self) -> Study:
        return self.session.study

    @property
    def rings(self) -> Sequence[int]:
        """Those of its device that are selected."""
        return self.session.selection.rings

    def wire_shown(self) -> np.ndarray | None:
        """Where the main view shows the device's points, if they are not the session's wire."""
        return None

    def rename(self, ring: int, name: str) -> None:
        self.session.edit(device_editing.rename_ring, ring, name)

    def correct(self, change: Callable[..., Study], *arguments: Any) -> None:
        correct_device(self.session, None, change, *arguments, with_segments=True)

    def _fill(self, menu: QMenu) -> None:
        device, rings, fix = self.study.need_device(), self.rings, partial(partial, self.correct)
        for text, tool in BY_HAND.items():
            add_entry(menu, text, partial(self._take_up, tool))
        menu.addSeparator()
        for text, is_possible, action in (
            ("Rename the ring…", len(rings) == 1, self._ask_name),
            ("Split the ring in two", len(rings) == 1, fix(device_editing.split_ring, *rings)),
            ("Merge the selected rings", len(rings) > 1, fix(device_editing.merge_rings, rings)),
            (
                "Take rows of wire as rings",
                0 in device.wire_rings,
                fix(device_editing.rows_to_rings),
            ),
            ("Count from the other end", True, fix(device_editing.flip_direction)),
            ("Leave out a piece of metal…", True, self._ask_for_metal),
        ):
            add_entry(menu, text, action, enabled=is_possible)
        others = menu.addMenu("Take in other metal")
        others.setEnabled(bool(device.other_metal))
        for index, metal in enumerate(device.other_metal):
            add_entry(
                others, f"{index + 1}: {metal.description}", fix(device_editing.take_in, index)
            )
        add_entry(
            menu,
            "Discard the corrections and find it again",
            fix(_forgotten),
            enabled=bool(device.corrections),
        )
        menu.addSeparator()
        if self.study is not self.session.study:  # the open study's is beside its table
            reviewed = menu.addAction("Reviewed", partial(self._mark_later, not device.reviewed))
            reviewed.setCheckable(True)
            reviewed.setChecked(device.reviewed)
        for line in describe_corrections(self.study)[: len(device.corrections)]:
            add_entry(menu, line)

    def _take_up(self, tool: str) -> None:
        is_later = self.study is not self.session.study
        (pictures,) = open_dock(
            self.session.viewer, "Visit pictures" if is_later else "Views"
        ).parts
        pictures.repair.choose(tool)

    def _mark_later(self, reviewed: bool) -> None:
        index = [visit.study is self.study for visit in self.session.study.visits].index(True)
        self.session.edit(device_editing.in_visit, index, device_editing.mark_reviewed, reviewed)

    def _ask_name(self) -> None:
        old = self.study.ring_names[ring := self.rings[0]]
        name, accepted = QInputDialog.getText(self, TITLE, "The ring's name", text=old)
        if accepted:
            self.rename(ring, name)

    def _ask_for_metal(self) -> None:
        points = self.study.need_device().points
        if (cover := CanvasCover.of(self.session)) is not None:
            cover.ask_for_wire(
                "Click on the metal to leave out, in the main view.",
                lambda index: self.correct(device_editing.leave_out, points[index]),
                self.wire_shown(),
            )


def _forgotten(study: Study) -> Study:
    return study.with_device(None)
