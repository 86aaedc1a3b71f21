"""The guided panel: everything in one dock, with one button that does the whole job."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from qtpy.compat import isalive
from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import QTabWidget

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets import (
    AlignStage,
    Annotate,
    ClusterStage,
    CouplingView,
    Crop,
    DetectStage,
    DeviceChart,
    DeviceTable,
    Display,
    Dock,
    Files,
    LabelFigures,
    LabelTools,
    LinkedMap,
    MapStage,
    Measure,
    Phases,
    Recovery,
    Section,
    SegmentList,
    VesselTab,
    button,
    fill_page,
    note,
    open_dock,
    page,
    run_with_settings,
    section_title,
    segments_summary,
    set_note,
)
from napari_shapemaps.study import Study, measured_if_present

Part = TypeVar("Part")

VIEWS = "Views"
SAC = "Sac of {:.0f} mm.".replace(" ", "\N{NO-BREAK SPACE}")
WARM_UP_DELAY_MS = 1500
"""The scan and its views are drawn first."""
MOST_VOXELS_IN_3D = 40_000_000
"""A larger scan with no device to crop to stays in slices: rendering can take seconds a frame."""
RUN_STYLE = """
QPushButton:enabled { background: #0072b2; color: white; font-weight: bold; }
QPushButton:hover { background: #1a86c4; }
"""
TAB_STYLE = "QTabBar::tab { padding: 3px 2px; min-width: 0; }"


class ModelButtons(Section):
    """The way to the docks for shape and appearance models."""

    DOCKS = (
        ("Shape", "Shape model", "Principal modes of shape, and what they relate to."),
        ("Appearance", "Appearance model", "Texture and combined modes of the images."),
        ("Gaps", "Fill gaps and sparse sets", "Missing positions, and which few to annotate."),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        openers = [
            button(f"{text}…", tooltip, partial(open_dock, session.viewer, dock))
            for text, dock, tooltip in self.DOCKS
        ]
        self.add(section_title("Models"), *openers)

    def refresh(self) -> None:
        self.setEnabled(self.session.study.landmarks is not None)


class Caution(Section):
    """Says so if the motion is too weak for the segments to be trusted."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.text = self.add(note())

    def refresh(self) -> None:
        segmentation = self.session.study.segmentation
        set_note(self.text, segmentation.caution if segmentation else "", problem=True)


TABS: dict[str, tuple[Callable[[Session], Section], ...]] = {
    "Scan": (Phases, Crop, DetectStage),
    "Rings": (DeviceTable, DeviceChart),
    "Aorta": (VesselTab,),
    "Inspect": (Caution, LinkedMap, SegmentList),
    "Coupling": (CouplingView,),
    "Measure": (Measure,),
    "Annotate": (Annotate, LabelTools, LabelFigures),
    "Analyse": (AlignStage, MapStage, ClusterStage, ModelButtons),
}


def tabs_for(study: Study) -> set[str]:
    """Only those that have something to offer, so that a newcomer meets few."""
    has_results = study.shape_map is not None or bool(study.outdated_labels)
    offers = {
        "Scan": study.scan is not None,
        "Rings": study.device is not None,
        "Aorta": study.device is not None and study.length_units == "mm",
        "Annotate": bool(study.scan or study.landmarks or study.label_volumes),
        "Analyse": study.has_landmarks
        or (study.volumes is not None and study.volumes.n_phases > 1),
    }
    return {title for title in TABS if offers.get(title, has_results)}


class Overview(Section):
    """What is open, and the button that does all that is still to do."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed, session.settings_changed)
        self.summary, self.stale = note(), note()
        self.run = button("", "Do every step that is still to do.")
        self.run.setMinimumHeight(28)
        self.tissue = button("Track tissue instead", "Follow the texture of the scan itself.")
        self.welcome = note(
            "Drop a DICOM folder, a volume or a landmark file on the viewer, or use Open."
        )
        self.welcome.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.sample = button(
            "Try a synthetic stent-graft",
            "A gated CT that is generated on the spot.",
            partial(session.viewer.open_sample, "napari-shapemaps", "stent_ct"),
        )
        for widget in (self.welcome, self.sample, self.summary, self.run, self.tissue):
            self.add(widget)

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        is_open, idle = bool(study.landmarks or study.scan), not session.jobs.busy
        for widget in (self.welcome, self.sample):
            widget.setVisible(not is_open)
        set_note(self.summary, _summary(study))
        moves = study.volumes is None or study.volumes.n_phases > 1 or study.has_landmarks
        seeks_device = study.scan is not None and not (study.no_device or study.has_landmarks)
        text = "Find rings and segments" if seeks_device else "Find segments"
        self.run.setText(text if moves else "Find and measure the device")
        is_done = (study.segmentation if moves else study.device_measures) is not None
        is_due = not is_done or session.document.settings != study.settings
        if self.run.styleSheet() != (style := RUN_STYLE * is_due):
            self.run.setStyleSheet(style)
        is_stuck = bool(study.no_device) and not study.has_landmarks
        self.run.setVisible(is_open and is_due and not is_stuck)
        self.tissue.setVisible(is_stuck and moves)
        for widget in (self.run, self.tissue):
            widget.setEnabled(idle)
        is_stale = bool(study.outdated_labels) and idle
        set_note(self.stale, "The segments are out of date." * is_stale, problem=True)


class GuidedPanel(Dock):
    """The file bar, the one button, a tab for each task, and how the study is shown."""

    sections = (Files, Recovery, Overview, Display)

    def arrange(self) -> None:
        overview = self.part(Overview)
        self.tabs = QTabWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setStyleSheet(TAB_STYLE)
        self.tabs.tabBar().setExpanding(True)
        for title in TABS:
            self.tabs.addTab(page(), title)
        for widget in (*map(self.part, (Files, Recovery, Overview)), self.status):
            self.rows.addWidget(widget)
        self.status.rows.insertWidget(0, overview.stale)
        self.rows.addWidget(self.tabs, 1)
        self.rows.addStretch()
        self.rows.addWidget(self.part(Display))
        overview.run.clicked.connect(self.find_segments)
        overview.tissue.clicked.connect(self.track_tissue)
        self._case: object = None
        self._with_views = False
        overview.listen(overview.refreshed, self._follow_study)
        overview.listen(self.session.scene.drawn, self._offer_views)
        self._follow_study()
        self.tabs.currentChanged.connect(self._fill_present_tab)
        if not (self.session.study.scan or self.session.study.landmarks):
            self.session.expect_a_file()

    def part(self, kind: type[Part]) -> Part:
        for index, kinds in enumerate(TABS.values()):
            if kind in kinds:
                self._fill_tab(index)
        return super().part(kind)

    def find_segments(self) -> None:
        """Do all that is still to do. The device is shown as soon as it is measured."""
        session, study = self.session, self.session.study
        is_first = not study.outdated_labels

        def analyse(*, own_step: bool) -> None:
            found = partial(
                self._show_segments, is_first=is_first, had_landmarks=study.has_landmarks
            )
            run_with_settings(session, "Finding segments", Study.analysed, found, own_step=own_step)

        def measured() -> None:
            if session.study.device is not None and study.device is None:
                session.scene.afterwards(
                    session.navigator.look_at_device, partial(self.show_tab, "Rings")
                )
            analyse(own_step=False)

        if study.scan is None or study.device_measures is not None or study.no_device:
            analyse(own_step=True)
        else:
            run_with_settings(session, "Finding the device", measured_if_present, measured)

    def track_tissue(self) -> None:
        self.session.choose(tissue=True)
        self.find_segments()

    def show_tab(self, title: str) -> None:
        if isalive(self):  # the dock may have been closed during a run
            self.tabs.setCurrentIndex(list(TABS).index(title))

    def _fill_tab(self, index: int) -> None:
        """Each when it is first needed: all at once would keep the window waiting."""
        if (area := self.tabs.widget(index)).widget() is None:
            sections = [make(self.session) for make in list(TABS.values())[index]]
            self.parts += sections
            fill_page(area, sections)

    def _fill_present_tab(self) -> None:
        if not self.tabs.isHidden():
            self._fill_tab(self.tabs.currentIndex())

    def _show_segments(self, *, is_first: bool, had_landmarks: bool) -> None:
        session, study = self.session, self.session.study
        said = [segments_summary(study), *(study.device.notes if study.device else ())]
        said += study.device_measures.notes if study.device_measures else ()
        if study.has_landmarks and not had_landmarks:
            said += study.need_landmarks().notes
        is_large = study.volumes is not None and study.volumes.voxels[0].size > MOST_VOXELS_IN_3D
        if is_first and study.device is not None:
            session.navigator.fit()
        elif is_first and is_large:
            said.append("For a quick 3D view, crop to the landmarks on the Scan tab.")
            session.go_to(session.example, study.need_landmarks().n_landmarks // 2)
            session.look(in_3d=False)
        elif is_first:
            session.navigator.look_at_all()
        session.say(" ".join(filter(None, said)))
        if study.device is None or had_landmarks:
            session.scene.afterwards(partial(self.show_tab, "Inspect"))

    def _follow_study(self) -> None:
        session, study = self.session, self.session.study
        titles = tabs_for(study)
        with QSignalBlocker(self.tabs):  # or it would fill the tabs that it passes through
            for index, title in enumerate(TABS):
                self.tabs.setTabVisible(index, title in titles)
        self.tabs.setVisible(bool(titles))
        if session.document.case is not self._case:
            self._case = session.document.case
            likely = ("Rings", "Inspect", "Analyse" if study.landmarks else "Scan", "Annotate")
            if study.scan is not None and study.device_measures is None:
                QTimer.singleShot(WARM_UP_DELAY_MS, session.warm_up)
            if study.visits:
                QTimer.singleShot(0, partial(open_dock, session.viewer, "Visits"))
            self.show_tab(next((title for title in likely if title in titles), "Scan"))
        self._fill_present_tab()
        self._offer_views()

    def _offer_views(self) -> None:
        """After the layers, so that their pauses do not add up."""
        session = self.session
        is_volume = session.study.scan is not None and session.frame.n_dims == 3
        if is_volume and not (self._with_views or session.layers.is_behind):
            self._with_views = True  # once: if the user closes them, they stay closed
            session.loading.load("napari_shapemaps.plugin.views.scan_views", self._open_views)

    def _open_views(self) -> None:
        open_dock(self.session.viewer, VIEWS)
        QTimer.singleShot(50, self.session.navigator.fit)  # into the canvas that is left


def _summary(study: Study) -> str:
    if study.device is not None:
        sacs = study.vessel.sac.query("aneurysm")["diameter_mm"] if study.vessel else ()
        return " ".join([study.device.summary.capitalize() + ".", *map(SAC.format, sacs)])
    opened = study.landmarks if study.has_landmarks else study.volumes
    lacks = "No device was found. " * bool(study.no_device and not study.has_landmarks)
    return lacks + (opened.summary if opened else "")
