"""What the mouse does in a pane while the device is repaired. The study does the repairs."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.errors import InputError
from napari_shapemaps.plugin.layers import wire_positions
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.content import PaneContent
from napari_shapemaps.plugin.views.pane import GRIP_PIXELS, Pane
from napari_shapemaps.plugin.widgets import correct_device
from napari_shapemaps.reformat import WALL_THICKNESS, Plane, Sheets, Unrolled
from napari_shapemaps.study import Study, Visit, device_editing
from napari_shapemaps.vectors import lengths

DRAWN = "#ffe14d"


class Pointed(NamedTuple):
    """A place in a pane, and the study whose scan that pane shows."""

    study: Study
    visit: int | None
    """Its index among the later visits, or None for the open study."""
    content: PaneContent
    x: float
    y: float

    @property
    def point(self) -> np.ndarray:
        point = self.content.surface.point_at(self.x, self.y).astype(float)
        if np.isnan(point).any():
            raise InputError("There is nothing there. Point at the scan.")
        return point

    def in_device_phase(self, point: np.ndarray) -> np.ndarray:
        """A point of the phase that is shown, moved to the device's as the wire near it moves."""
        device = self.study.device
        if device is None or not device.wires:
            return point
        wire = wire_positions(self.study)[self.content.phase]
        nearest = np.nan_to_num(lengths(wire - point), nan=np.inf).argmin()
        return point + np.nan_to_num(device.points[nearest] - wire[nearest])

    @property
    def place(self) -> tuple[int, float]:
        """The index of the branch that is pointed at, and the position along it."""
        if isinstance(self.content.surface, Sheets):
            return self.content.surface.place_at(self.x, self.y)
        tubes, point = [it.tube for it in self.study.need_device().branches], self.point
        away = [lengths(tube.centreline - point) / tube.radii for tube in tubes]
        branch = int(np.argmin([each.min() for each in away]))
        return branch, float(tubes[branch].along[away[branch].argmin()])


class RepairTool(QObject):
    """Subclasses say what a press, a move and a release do, and what they draw meanwhile."""

    changed = Signal()
    hint: str
    tooltip: ClassVar[str]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.said, self.is_problem = session, "", False

    def press(self, pane: Pane, at: Pointed) -> None: ...

    def move(self, pane: Pane, at: Pointed) -> None: ...

    def release(self, pane: Pane, at: Pointed) -> None: ...

    def leave(self, pane: Pane, at: Pointed) -> None: ...

    def marks_on(self, pane: Pane, study: Study) -> list[marks.Mark]:
        return []

    def follow_study(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.say("")

    def say(self, text: str, *, problem: bool = False) -> None:
        self.said, self.is_problem = text, problem
        self.changed.emit()

    def report(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.say(str(error), problem=True)
        else:
            self.say("")
            self.session.messages.report(error)

    def correct(self, at: Pointed, change: Callable[..., Study], *arguments: Any) -> None:
        def done(text: str) -> None:
            self.say(f"{text} {self.hint}")

        self.say("Working…")
        correct_device(self.session, at.visit, change, *arguments, done=done, failed=self.report)


class VesselTool(RepairTool):
    hint = "Click inside a stent that is missing, or past the end of a branch."
    tooltip = "Point at a stented vessel, to find a branch there or to extend one."

    def press(self, pane: Pane, at: Pointed) -> None:
        point, surface = at.point, at.content.surface
        if isinstance(surface, Unrolled):  # it shows only the wall, so the vessel is beside that
            branch, position = at.place
            axes, beyond = surface.branches[branch], at.y - surface.y_of(branch, position)
            if abs(beyond) > 1e-6:
                point = axes.at(axes.centres, position + beyond)
            else:
                point = surface.to_world(np.array([at.x]), np.array([at.y]), -WALL_THICKNESS)[0, 0]
        self.correct(at, device_editing.add_branch, at.in_device_phase(point))


class CentrelineTool(RepairTool):
    hint = "Drag the centreline to the middle of the vessel, in a section or a plane."
    tooltip = "Move a centreline that has strayed. The wall is measured again around it."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._held: tuple[Pane, Pointed, Pointed] | None = None
        """Where the drag began, and where it is."""

    def press(self, pane: Pane, at: Pointed) -> None:
        if isinstance(at.content.surface, Unrolled):
            raise InputError(f"The unrolled view shows only the wall. {self.hint}")
        at.study.need_device()
        self._held = pane, at, at

    def move(self, pane: Pane, at: Pointed) -> None:
        if self._held is not None:
            start = self._held[1]
            self._held = (
                pane,
                start,
                at if isinstance(at.content.surface, Plane) else at._replace(y=start.y),
            )

    def release(self, pane: Pane, at: Pointed) -> None:
        if self._held is None:
            return
        (_, start, stop), self._held = self._held, None
        if np.hypot(stop.x - start.x, stop.y - start.y) * pane.viewport.zoom > GRIP_PIXELS / 2:
            (branch, position), surface = start.place, stop.content.surface
            point = stop.point
            if isinstance(surface, Plane):  # the centreline keeps its distance from the plane
                point += self._grip(start)[0][2] * surface.axes[2]
            name = start.study.need_device().branches[branch].name
            self.correct(
                stop, device_editing.move_centreline, stop.in_device_phase(point), name, position
            )

    def reset(self) -> None:
        self._held = None
        super().reset()

    def marks_on(self, pane: Pane, study: Study) -> list[marks.Mark]:
        if (
            study.device is None
            or pane.content is None
            or isinstance(pane.content.surface, Unrolled)
        ):
            return []
        shown: list[marks.Mark] = [marks.Centreline(it, DRAWN) for it in study.device.branches]
        if self._held is not None and self._held[0] is pane:
            _, start, stop = self._held
            (x, y, _), radius = self._grip(start)
            shown.append(marks.Arrows(np.array([[(x, y), (stop.x, stop.y)]]), DRAWN))
            shown.append(
                marks.Circles(np.array([[stop.x, stop.y]]), DRAWN, radius * pane.viewport.zoom)
            )
        return shown

    def _grip(self, at: Pointed) -> tuple[np.ndarray, float]:
        """The centreline's place (x y depth) in the picture where it is held, and its radius."""
        index, position = at.place
        branch = at.study.need_device().branches[index]
        station = branch.tube.station_at(position)
        centre = branch.centreline[station : station + 1]
        return at.content.surface.to_picture(centre, np.array([branch.name]))[0], branch.radii[
            station
        ]


def study_of(session: Session, content: PaneContent) -> tuple[Study, int | None] | None:
    """The study whose scan a pane shows, and its index if it is a later visit."""
    visits: tuple[Visit, ...] = session.study.visits
    studies = [session.study, *(visit.study for visit in visits)]
    for study, visit in zip(studies, [None, *range(len(studies) - 1)], strict=True):
        if study.volumes is content.volumes:
            return study, visit
    return None
