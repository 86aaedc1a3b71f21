"""Removing what is no part of the device. What a click would remove is shown first."""

from typing import Any, NamedTuple

import numpy as np

from napari_shapemaps.device import Device, strut_at, wire_beyond
from napari_shapemaps.errors import InputError
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.pane import GRIP_PIXELS, Pane
from napari_shapemaps.plugin.views.repair_tools import Pointed, RepairTool
from napari_shapemaps.reformat import Plane
from napari_shapemaps.study import Study, device_editing
from napari_shapemaps.vectors import lengths

REMOVED = "#ff4d4d"
REMOVALS = ("a strut", "a ring", "a branch", "an end")


class _Removal(NamedTuple):
    pane: Pane
    call: tuple[Any, ...]
    """The function of `device_editing`, and its arguments."""
    wire: np.ndarray
    """Which of the device's points would go."""
    stretch: marks.Mark | None = None


class RemovalTool(RepairTool):
    hint = "Click what turns red under the pointer."
    tooltip = "Remove a stray strut, a false ring or branch, or the end of a branch."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.kind = REMOVALS[0]
        self._aimed: _Removal | None = None

    def move(self, pane: Pane, at: Pointed) -> None:
        self._aimed = None
        if at.study.device is not None:
            find = self._wire_at if self.kind in REMOVALS[:2] else self._branch_at
            self._aimed = find(pane, at, at.study.device)

    def press(self, pane: Pane, at: Pointed) -> None:
        self.move(pane, at)
        if self._aimed is None:
            raise InputError(f"That is not {self.kind}. {self.hint}")
        if not self.session.jobs.busy:  # or a double click would also remove what lies beside
            self.correct(at, *self._aimed.call)

    def leave(self, pane: Pane, at: Pointed) -> None:
        self._aimed = None

    def reset(self) -> None:
        self._aimed = None
        super().reset()

    def marks_on(self, pane: Pane, study: Study) -> list[marks.Mark]:
        if (aimed := self._aimed) is None or aimed.pane is not pane:
            return []
        return [marks.ChosenWire(aimed.wire, REMOVED), *([aimed.stretch] if aimed.stretch else [])]

    def _wire_at(self, pane: Pane, at: Pointed, device: Device) -> _Removal | None:
        rendered = pane.renderer.latest
        wire = rendered and rendered.content.wire
        if rendered is None or rendered.strokes is None or not wire or wire.device is not device:
            return None
        if (
            index := rendered.strokes.nearest(at.x, at.y, GRIP_PIXELS / pane.viewport.zoom)
        ) is None:
            return None
        point, ring = device.points[index], device.point_rings[index]
        if self.kind == "a strut":
            return _Removal(pane, (device_editing.remove_strut, point), strut_at(device, point))
        if not ring:
            return None
        centre = device.rings[ring - 1].centre
        return _Removal(pane, (device_editing.leave_out, centre), device.point_rings == ring)

    def _branch_at(self, pane: Pane, at: Pointed, device: Device) -> _Removal | None:
        point = at.content.surface.point_at(at.x, at.y)
        if np.isnan(point).any():
            return None
        index, position = at.place
        branch = device.branches[index]
        tube, own = branch.tube, device.point_branches == branch.name
        if (
            isinstance(at.content.surface, Plane)
            and lengths(tube.centreline - point).min() > 2 * tube.radii.max()
        ):
            return None
        if self.kind == "a branch":
            call = device_editing.remove_branch, branch.name
            return _Removal(pane, call, own, marks.Stretch(branch, 0, tube.along[-1], REMOVED))
        start, stop = (0, position) if position < tube.along[-1] / 2 else (position, tube.along[-1])
        wire = wire_beyond(device, branch.name, position)
        cut = device_editing.cut_branch, branch.name, position
        return _Removal(pane, cut, wire, marks.Stretch(branch, start, stop, REMOVED))
