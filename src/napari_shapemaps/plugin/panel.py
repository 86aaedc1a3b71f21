"""The guided panel: everything in one dock, with one button that does the whole job."""

from functools import partial

from qtpy.compat import isalive
from qtpy.QtWidgets import QTabWidget

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets import (
    AlignStage,
    Annotate,
    ClusterStage,
    Crop,
    DetectStage,
    Display,
    Dock,
    Files,
    LinkedMap,
    MapStage,
    Measure,
    Phases,
    Recovery,
    Section,
    SegmentList,
    button,
    heading,
    note,
    open_dock,
    page,
    run_with_settings,
    segments_summary,
    set_note,
)
from napari_shapemaps.study import Study


class Models(Section):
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
        self.add(heading("Models"), *openers)

    def refresh(self) -> None:
        self.setEnabled(self.session.study.landmarks is not None)


TABS = {
    "Scan": (Phases, Crop, DetectStage),
    "Annotate": (Annotate,),
    "Analyse": (AlignStage, MapStage, ClusterStage, Models),
    "Inspect": (LinkedMap, SegmentList, Display),
    "Measure": (Measure,),
}
MOST_VOXELS_IN_3D = 40_000_000
"""A larger scan stays in slices unless the user asks: rendering it can take seconds a frame."""
RUN_STYLE = """
QPushButton:enabled { background: #0072b2; color: white; font-weight: bold; }
QPushButton:hover { background: #1a86c4; }
"""


class Overview(Section):
    """What is open, and the button that takes it to segments."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self.summary, self.caution = note(), note()
        self.run = button("Find segments", "Do every step that is still to do.")
        self.run.setStyleSheet(RUN_STYLE)
        self.run.setMinimumHeight(28)
        self.add(self.summary)
        self.add(self.run)

    def refresh(self) -> None:
        study = self.session.study
        opened = study.landmarks or study.volumes
        self.summary.setText(
            opened.summary if opened else "Drop a scan or a landmark file on the viewer."
        )
        self.run.setEnabled(opened is not None and not self.session.jobs.busy)
        caution = study.segmentation.caution if study.segmentation else ""
        if study.outdated_labels:
            caution = "The segments are out of date."
        set_note(self.caution, caution, problem=True)


class GuidedPanel(Dock):
    sections = (Files, Recovery, Overview, *(part for tab in TABS.values() for part in tab))

    def arrange(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.tabBar().setExpanding(True)
        for title, kinds in TABS.items():
            self.tabs.addTab(page(*map(self.part, kinds)), title)
        for widget in (*map(self.part, (Files, Recovery, Overview)), self.status):
            self.rows.addWidget(widget)
        # In the line that is kept free, so that an edit does not push the tabs down.
        self.status.rows.insertWidget(0, self.part(Overview).caution)
        self.rows.addWidget(self.tabs, 1)
        self.part(Overview).run.clicked.connect(self.find_segments)
        self.part(Overview).listen(self.session.opened, self._show_next_step)
        self._show_next_step()

    def find_segments(self) -> None:
        session, is_first = self.session, not self.session.study.outdated_labels
        from_scan = session.study.landmarks is None

        def found() -> None:
            study, volumes = session.study, session.study.volumes
            said = segments_summary(study)
            if from_scan:
                said = " ".join([said, *study.need_landmarks().notes])
            if is_first and volumes and volumes.voxels[0].size > MOST_VOXELS_IN_3D:
                said += " For a quick 3D view, crop to the landmarks on the Scan tab."
                session.go_to(session.example, study.need_landmarks().n_landmarks // 2)
                session.look(in_3d=False)
            elif is_first:
                session.look(in_3d=session.frame.n_dims == 3)
            session.say(said)
            if isalive(self):
                self.show_tab("Inspect")

        run_with_settings(session, "Finding segments", Study.analysed, found)

    def show_tab(self, title: str) -> None:
        self.tabs.setCurrentIndex(list(TABS).index(title))

    def _show_next_step(self) -> None:
        study = self.session.study
        self.show_tab("Inspect" if study.segmentation else "Analyse" if study.landmarks else "Scan")
