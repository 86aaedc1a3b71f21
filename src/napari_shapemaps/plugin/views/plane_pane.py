"""An axial, coronal or sagittal plane through the session's crosshair."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.content import ContentOn
from napari_shapemaps.plugin.views.pane import Pane
from napari_shapemaps.reformat import Plane, Rectangle, patient_plane, scan_corners
from napari_shapemaps.wording import capitalised

AROUND_DEVICE = 1.2
"""How much of its surroundings a plane shows at first, in the device's largest radius."""
AROUND_SAC = 6.0
"""Millimetres that are shown beyond the outer wall."""
HINT = "Click to move the crosshair, and turn the wheel to scroll."


class PlanePane(Pane):
    """A pane that follows the crosshair, and moves it when it is clicked or scrolled."""

    def __init__(
        self, session: Session, plane_name: str, own_ring: Callable[[int], int] = int
    ) -> None:
        """`own_ring` gives the session's number for a ring that is drawn, or 0 if it has none."""
        super().__init__(capitalised(plane_name), HINT)
        self._session, self.plane_name, self._own_ring = session, plane_name, own_ring
        self._last_crosshair = (0.0, 0.0)
        self.pointed.connect(self._move_crosshair)
        self.ring_clicked.connect(self._select_ring)
        self.scrolled.connect(self._scroll)

    @property
    def plane(self) -> Plane:
        return patient_plane(self.plane_name, self._crosshair)

    def show_plane(
        self,
        content_on: ContentOn,
        extra: Callable[[Plane], Sequence[marks.Mark]] | None = None,
        caption: marks.Caption | None = None,
    ) -> None:
        """`extra` gives further marks for the plane that is shown."""
        plane, study = self.plane, self._session.study
        content, volumes = content_on(plane), study.need_scan().volumes
        x, y, _ = plane.to_picture(self._crosshair).tolist()
        home = plane.region(volumes)
        if (device := study.device) is not None:
            lines = np.concatenate([branch.centreline for branch in device.branches])
            radius = max(branch.radii.max() for branch in device.branches)
            held = Rectangle.around(plane.to_picture(lines), (1 + AROUND_DEVICE) * radius)
            if study.vessel is not None and study.vessel.has_aneurysm:
                sac = plane.to_picture(study.vessel.walls[0].points[::4, ::6].reshape(-1, 3))
                held = Rectangle.around(
                    np.reshape([held, Rectangle.around(sac, AROUND_SAC)], (-1, 2))
                )
            home = held.within(home)
        shown: list[marks.Mark] = [
            marks.Crosshair(x, y),
            *(extra(plane) if extra else ()),
            caption or marks.Caption(self.title),
            marks.ScaleBar(volumes.units),
        ]
        if volumes.units == "mm":  # a bare array does not say where the patient's left is
            shown.append(marks.EdgeLetters(plane, volumes.orientation_assumed))
        self.show_content(content, shown, home)
        if (x, y) != self._last_crosshair:
            self._last_crosshair = x, y
            self.bring_into_view(x, y)

    @property
    def _crosshair(self) -> np.ndarray:
        crosshair = self._session.crosshair
        return self._corners.mean(0) if crosshair is None else crosshair

    @property
    def _corners(self) -> np.ndarray:
        return scan_corners(self._session.study.need_scan().volumes)

    def _go_to(self, point: np.ndarray) -> None:
        corners = self._corners
        self._session.move_crosshair(point.clip(corners.min(0), corners.max(0)))

    def _move_crosshair(self, x: float, y: float) -> None:
        plane = self.plane
        self._go_to(plane.origin + (x, y) @ plane.axes[:2])

    def _select_ring(self, ring: int, x: float, y: float) -> None:
        if ring := self._own_ring(ring):
            self._session.select_ring(ring, move=False)
        self._move_crosshair(x, y)

    def _scroll(self, steps: int) -> None:
        """Into the screen, and never past the last slice."""
        plane, volumes = self.plane, self._session.study.need_scan().volumes
        step, depths = plane.slice_step(volumes), plane.to_picture(self._corners)[:, 2]
        distance = np.clip(steps * step, depths.min() + step / 2, depths.max() - step / 2)
        self._go_to(self._crosshair + distance * plane.axes[2])
