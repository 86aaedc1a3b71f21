"""Which later visit is shown beside the baseline, and what the user does to its comparison."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from qtpy.QtCore import QObject, Signal
from scipy.spatial.transform import Rotation

from napari_shapemaps.errors import InputError
from napari_shapemaps.plugin.session import Connections, Session
from napari_shapemaps.plugin.visits.visit_layers import ARROWS, LATER_WIRE, show_visit_layers
from napari_shapemaps.progress import Progress, part
from napari_shapemaps.study import Study, Visit
from napari_shapemaps.visits import Change, NotComparable

REGISTRATION_OPTIONS = ("reference", "reference_names", "start", "level_shift", "registration")


class ShownVisit(QObject):
    """One for each session, shared by the docks. The visits themselves are in the study."""

    changed = Signal()

    @classmethod
    def of(cls, session: Session) -> Self:
        return session.findChild(cls) or cls(session)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.index = session, 0
        self.refused: Visit | None = None
        """A visit that could not be compared. It may be another patient's, so it stays out of the
        study, but the user can look at it and register it by hand."""
        self.nudge = np.zeros(6)
        """Not yet applied: millimetres along and degrees about the axes L, P and S."""
        self.marked: dict[str, np.ndarray] = {}
        """Reference landmarks by name, (baseline and later, 3), NaN where still to mark."""
        self._followed: Visit | None = None
        self._connections = Connections()
        self._connections.add(session.opened, self._start_afresh)
        self._connections.add(session.study_changed, self._follow)
        self._connections.add(session.navigator.mode_changed, self._follow_mode)
        self._connections.add(session.closed, self._connections.close)
        self._follow_mode(session.navigator.in_3d)
        self._follow()

    @property
    def visits(self) -> tuple[Visit, ...]:
        return (*self._session.study.visits, *([self.refused] if self.refused else []))

    @property
    def visit(self) -> Visit | None:
        return self.visits[self.index] if self.index < len(self.visits) else None

    @property
    def change(self) -> Change | None:
        return self.visit.change if self.visit else None

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.visit.options) if self.visit else {}

    @property
    def name(self) -> str:
        return self.name_of(self.index)

    @property
    def transform(self) -> np.ndarray:
        """4x4, from the later scan to the baseline, as it is shown."""
        first, later = self._session.study.device, self.visit and self.visit.study.device
        fitted, nudge = np.eye(4), np.eye(4)
        if not first or not later:
            return fitted
        centre = first.points.mean(0)
        if self.change is not None:
            fitted = self.change.registration.transform
        else:
            fitted[:3, 3] = centre - later.points.mean(0)
        nudge[:3, :3] = Rotation.from_rotvec(self.nudge[3:], degrees=True).as_matrix()
        nudge[:3, 3] = self.nudge[:3] + centre - nudge[:3, :3] @ centre
        return nudge @ fitted

    @property
    def later_rings(self) -> dict[int, int]:
        """For each of the baseline's rings that was followed, its number at the later visit."""
        if self.change is None:
            return {}
        return dict(zip(self.change.rings["ring"], self.change.rings["later_ring"], strict=True))

    def baseline_ring(self, later_ring: int) -> int:
        """0 if the ring has no partner."""
        return next((ring for ring, later in self.later_rings.items() if later == later_ring), 0)

    def name_of(self, index: int) -> str:
        days, name = self.visits[index].days, self.visits[index].study.visit_name
        return (name or f"Visit {index + 2}") + ("" if days is None else f", day {days:g}")

    def choose(self, index: int) -> None:
        self.index = index
        self._follow()

    def set_nudge(self, nudge: np.ndarray) -> None:
        self.nudge = nudge
        self.changed.emit()

    def mark(self, name: str, point: np.ndarray, *, later: bool) -> None:
        """Set a reference landmark of one visit at a point given in the baseline's coordinates."""
        pair = self.marked.setdefault(name, np.full((2, 3), np.nan))
        pair[int(later)] = np.linalg.solve(self.transform, [*point, 1])[:3] if later else point
        self.changed.emit()

    def add(self, later: Study) -> None:
        if later.scan is None:
            raise InputError("A visit is a scan, or a study with its scan. This has none.")
        visit = self._session.study.with_visit(later if later.device else later.scan.volumes)
        self._compare(visit.visits[-1], len(self._session.study.visits))

    def remove(self) -> None:
        if self.visit is self.refused:
            self.refused = None
            self._follow()
        else:
            self._session.edit(Study.without_visit, self.index)

    def edit(self, **fields: Any) -> None:
        """Change the visit in a way that its comparison outlasts."""
        if (visit := self.visit) is None:
            return
        if visit is self.refused:
            self.refused = replace(visit, **fields)
            self._follow()
        else:
            self._session.edit(_with_visit, replace(visit, **fields), self.index)

    def compare(self, **corrections: Any) -> None:
        """Compare again, with these corrections on top of the earlier ones."""
        self._compare_with(self.options | corrections)

    def register(self, **how: Any) -> None:
        """Compare again, with a registration that replaces the earlier one."""
        kept = {key: it for key, it in self.options.items() if key not in REGISTRATION_OPTIONS}
        self._compare_with(kept | how)

    def correct(self, change: Callable[..., Study], *arguments: Any) -> None:
        """Apply `change(study, *arguments)` to the later visit's device, and compare again."""
        if (visit := self.visit) is not None:
            self._compare(visit, self.index, lambda later: change(later, *arguments))

    def _compare_with(self, options: dict[str, Any]) -> None:
        if (visit := self.visit) is not None:
            self._compare(replace(visit, options=options, change=None, refusal=""), self.index)

    def _compare(
        self, visit: Visit, index: int, change: Callable[[Study], Study] = lambda it: it
    ) -> None:
        session, done, refusal = self._session, visit, ""
        is_new = index >= len(session.study.visits)

        def work(study: Study, progress: Progress) -> Study:
            nonlocal done, refusal
            measured = study.measured(part(progress, 0, 0.35))
            later = change(visit.study).measured(part(progress, 0.35, 0.7))
            done = visit.rematched(study.device, measured.device, later)
            try:
                return _with_visit(measured, done, index).compared(
                    part(progress, 0.7, 1), only=index
                )
            except NotComparable as error:
                if not is_new:
                    raise
                refusal = str(error)
                return measured

        def show() -> None:
            if is_new:
                self.refused = replace(done, refusal=refusal) if refusal else None
            if not refusal:
                session.document.case.edited = True
            self.choose(index)
            if is_new and not session.navigator.in_3d:
                session.scene.afterwards(session.navigator.look_at_device)

        session.run("Comparing the visits", work, show)

    def _follow_mode(self, in_3d: bool) -> None:
        for role in (LATER_WIRE, ARROWS):
            self._session.layers.reveal(role, visible=in_3d)

    def _start_afresh(self) -> None:
        self.refused, self.index = None, len(self._session.study.visits) - 1
        self._follow()

    def _follow(self) -> None:
        self.index = max(0, min(self.index, len(self.visits) - 1))
        before, visit = self._followed, self.visit
        if not (before and visit and before.study.scan is visit.study.scan):
            self.marked = {}
        self._followed = visit
        if _comparison(visit) != _comparison(before):
            self.nudge, options = np.zeros(6), self.options
            if "reference_names" in options:
                pairs = np.array(options["reference"]).swapaxes(0, 1)
                self.marked = dict(zip(options["reference_names"], pairs, strict=True))
        show_visit_layers(self._session, visit)
        self.changed.emit()


def _comparison(visit: Visit | None) -> object:
    return visit and (visit.study.scan, visit.change, visit.refusal)


def _with_visit(study: Study, visit: Visit, index: int) -> Study:
    return study.with_visits([*study.visits[:index], visit, *study.visits[index + 1 :]])
