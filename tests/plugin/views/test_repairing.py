"""The repair tools, used with the mouse."""

from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import Qt

from napari_shapemaps.plugin.session import session_of
from napari_shapemaps.plugin.views import Views
from napari_shapemaps.plugin.visits.visit_pictures import VisitPictures
from napari_shapemaps.study import Study, device_editing
from tests.device.cases import found, tube
from tests.drawn_grafts import forked_device, scan_of
from tests.pane_mouse import colour_at, drag, drawn, hover
from tests.tubes import followed_study

DEVICE = forked_device()
LEFT_CROWNS = DEVICE.wires[3][[90, 110]]
"""A peak and a valley of the left limb's second ring."""


@pytest.fixture(scope="module")
def study():
    return replace(
        Study.of(volumes=scan_of(DEVICE, [(0, 0, 0), (0, 1, 0)])), device=DEVICE
    ).measured()


@pytest.fixture
def show(qtbot):
    viewer = ViewerModel()

    def show(study, kind=Views):
        views = kind(session_of(viewer))
        qtbot.addWidget(views)
        views.resize(720, 700)
        views.show()
        views.session.open(study)
        settle(qtbot, views)
        return views

    yield show
    session_of(viewer).close()


def settle(qtbot, views):
    qtbot.waitUntil(lambda: not views.session.busy, timeout=120_000)
    drawn(qtbot, *views.grid.shown)


def click(qtbot, views, pane, *points):
    for point in points:
        drag(pane, pane.content.surface.to_picture(point[None])[0, :2])
        settle(qtbot, views)


def test_a_ring_is_drawn_in_any_phase_seen_first_kept_and_undone(qtbot, show, study):
    views = show(device_editing.leave_out(study, DEVICE.rings[3].centre).measured())
    session, pane = views.session, views.along.unrolled
    before = session.study
    session.go_to(1)
    views.repair.toggles["Ring"].click()
    assert views.grid.shown == [pane]
    home = pane.viewport
    click(qtbot, views, pane, *np.add(LEFT_CROWNS, (0, 1, 0)))
    assert (session.study, views.repair.keep.text()) == (before, "Keep")
    assert pane.viewport.zoom > home.zoom
    qtbot.keyClick(pane, Qt.Key.Key_Return)
    settle(qtbot, views)
    row = session.study.device_measures.rings.iloc[3]
    assert (row["name"], row["diameter_mm"]) == ("left limb 2", pytest.approx(8, abs=0.3))
    assert session.study.device.rings[3].centre == pytest.approx(DEVICE.rings[3].centre, abs=0.2)
    assert (pane.chosen_viewport, session.document.unsaved) == (None, True)
    session.undo()
    assert session.study is before


def test_a_ring_is_redrawn_from_sections_and_clicks_can_be_taken_back(qtbot, show, study):
    views = show(study)
    session, pane, bar = views.session, views.along.section, views.repair
    bar.choose("Ring")
    views.grid.enlarge([])
    for crown in LEFT_CROWNS:
        session.select_place("left limb", -crown[2])
        click(qtbot, views, pane, crown)
    assert "in place of left limb 2" in bar.hint.text()
    qtbot.keyClick(pane, Qt.Key.Key_Delete)
    assert not bar.keep.isEnabled()
    click(qtbot, views, pane, LEFT_CROWNS[1])
    bar.keep.click()
    settle(qtbot, views)
    assert session.study.device.corrections == ("Redrew left limb 2",)
    qtbot.keyClick(pane, Qt.Key.Key_Escape)
    assert (bar.tool, pane.tool) == (None, None)


@pytest.mark.parametrize("view", ["section", "straightened", "coronal"])
def test_the_centreline_is_dragged(qtbot, show, study, view):
    views = show(study)
    views.session.select_place("body", 11)
    views.repair.choose("Centreline")
    pane, ends = (
        views.planes.get(view) or getattr(views.along, view),
        np.array([[0, 0, 13], [2, 0, 13.0]]),
    )
    drag(pane, *pane.content.surface.to_picture(ends)[:, :2])
    settle(qtbot, views)
    line = views.session.study.device.branches[0].centreline
    assert np.linalg.norm(line - ends[1], axis=1).min() < 0.3
    assert views.along.section.content.surface.origin[2] == pytest.approx(13, abs=0.5)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("a strut", "Removed a strut of left limb 2"),
        ("a ring", "Left out left limb 2"),
        ("a branch", "Removed the left limb"),
        ("an end", "Cut 6 mm off the left limb"),
    ],
)
def test_what_turns_red_is_removed(qtbot, show, study, kind, said):
    views = show(study)
    pane, point = views.along.unrolled, DEVICE.wires[3][99]
    views.grid.enlarge([pane])
    views.repair.choose("Remove")
    views.repair.kind.setCurrentText(kind)
    settle(qtbot, views)
    place = pane.content.surface.to_picture(point[None])[0, :2]
    hover(pane, place)
    assert colour_at(pane, place) == pytest.approx((1, 0.3, 0.3), abs=0.1)
    click(qtbot, views, pane, point)
    assert views.session.study.device.corrections == (said,)
    assert views.repair.hint.text().startswith(said)


def test_a_device_that_was_not_found_is_pointed_at(qtbot, show):
    volumes, truth, _ = found(tube(rings=4))
    views = show(replace(Study.of(volumes=volumes), no_device="No stent was found."))
    enabled = [name for name, toggle in views.repair.toggles.items() if toggle.isEnabled()]
    assert (enabled, "press Vessel" in views.repair.hint.text()) == (["Vessel"], True)
    views.session.move_crosshair(truth.ring_centres[0, 1])
    views.repair.toggles["Vessel"].click()
    click(qtbot, views, views.planes["axial"], truth.ring_centres[0, 1])
    assert len(views.session.study.device_measures.rings) == 4


def test_a_branch_is_extended_from_the_margin_of_its_sheet(qtbot, show):
    volumes, _, device = found(tube(rings=4))
    study = Study.of(volumes=volumes).with_device(device)
    views = show(device_editing.leave_out(study, device.rings[3].centre))
    views.repair.choose("Vessel")
    sheet = views.along.unrolled.content.surface.sheets[0]
    drag(views.along.unrolled, (sheet.centre[0], sheet.bottom - 1))
    settle(qtbot, views)
    assert len(views.session.study.device_measures.rings) == 4


def test_a_branch_without_wire_is_shown_and_measured(qtbot, show, study):
    bare = device_editing.leave_out(study, DEVICE.rings[2].centre)
    views = show(device_editing.leave_out(bare, DEVICE.rings[3].centre).measured())
    views.session.select_place("left limb", 10)
    settle(qtbot, views)
    assert not any(pane.message for pane in views.grid.panes)
    (outline,) = (it for it in views.along.section.marks if getattr(it, "dashed", False))
    assert np.hypot(*outline.places.T) == pytest.approx(4, abs=0.1)


def test_a_click_that_cannot_be_used_says_why_and_changes_nothing(qtbot, show, study):
    views = show(study)
    for tool, pane, why in (
        ("Centreline", views.along.unrolled, "shows only the wall"),
        ("Remove", views.along.section, "not a strut"),
        ("Ring", views.along.section, "not on the wall"),
    ):
        views.repair.choose(tool)
        drag(pane, (0, 0))
        assert why in views.repair.hint.text()
    assert views.session.study is study


def test_a_later_visits_device_is_repaired_in_its_own_picture(qtbot, show):
    pictures = show(before := followed_study(), VisitPictures)
    pictures.modes["Rings"].click()
    pictures.repair.choose("Remove")
    pictures.repair.kind.setCurrentText("a ring")
    settle(qtbot, pictures)
    click(qtbot, pictures, pictures.walls[1], before.visits[0].study.device.wires_of(4)[0][20])
    study = pictures.session.study
    assert study.device is before.device
    assert study.visits[0].study.device.corrections == ("Left out body 4",)
    assert len(study.visits[0].change.rings) == 3
