"""The head of the panel: what is open, and the one button."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QBoxLayout

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import button, note, set_note
from napari_shapemaps.plugin.widgets.sections import PLUGIN, Section
from napari_shapemaps.study import Study
from napari_shapemaps.vessel import VesselMeasures
from napari_shapemaps.wording import capitalised

RUN_STYLE = """
QPushButton:enabled { background: #0072b2; color: white; font-weight: bold; }
QPushButton:hover { background: #1a86c4; }
"""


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
            partial(session.viewer.open_sample, PLUGIN, "stent_ct"),
        )
        self.summary.setMinimumHeight(22)
        self._head = QBoxLayout(QBoxLayout.Direction.TopToBottom)
        self._head.addWidget(self.summary, 1)
        self._head.addWidget(self.run)
        self.add(self.welcome)
        self.add(self.sample)
        self.rows.addLayout(self._head)
        self.add(self.tissue)

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        is_open, idle = bool(study.landmarks or study.scan), not session.jobs.busy
        for widget in (self.welcome, self.sample):
            widget.setVisible(not is_open)
        set_note(self.summary, _summary(study))
        moves = study.volumes is None or session.navigator.example_count > 1
        seeks_device = study.scan is not None and not (study.no_device or study.has_landmarks)
        text = "Find rings and segments" if seeks_device else "Find segments"
        self.run.setText(text if moves else "Find and measure the device")
        is_done = (study.segmentation if moves else study.device_measures) is not None
        is_due = not is_done or session.document.settings != study.settings
        if self.run.styleSheet() != (style := RUN_STYLE * is_due):
            self.run.setStyleSheet(style)
        # After an edit the button returns beside the summary, so the tabs stay under the pointer.
        is_again, direction = is_done or study.outdated_labels, QBoxLayout.Direction
        self._head.setDirection(direction.LeftToRight if is_again else direction.TopToBottom)
        is_stuck = bool(study.no_device) and not study.has_landmarks
        self.run.setVisible(is_open and is_due and not is_stuck)
        self.tissue.setVisible(is_stuck and moves)
        for widget in (self.run, self.tissue):
            widget.setEnabled(idle)
        is_stale = bool(study.outdated_labels) and idle
        set_note(self.stale, "The segments are out of date." * is_stale, problem=True)


def _sac(vessel: VesselMeasures | None) -> str:
    if vessel is None or not vessel.has_aneurysm:
        return ""
    diameter, doubt = vessel.sac["diameter_mm"].iloc[0], ", in doubt" * any(vessel.doubts("sac"))
    return f"Sac of {diameter:.0f} mm{doubt}.".replace(" ", "\N{NO-BREAK SPACE}")


def _summary(study: Study) -> str:
    if study.device is not None:
        return f"{capitalised(study.device.summary)}. {_sac(study.vessel)}".strip()
    opened = study.landmarks if study.has_landmarks else study.volumes
    lacks = "No device was found. " * bool(study.no_device and not study.has_landmarks)
    return lacks + (opened.summary if opened else "")
