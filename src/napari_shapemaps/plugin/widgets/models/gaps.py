"""Filling gaps, and choosing the few landmarks from which the others can be filled."""

from functools import partial
from pathlib import Path

import pandas as pd
from qtpy.QtWidgets import QSpinBox

from napari_shapemaps.imputation import MAX_CHOSEN, METHODS
from napari_shapemaps.io import landmark_paths_for, write_landmarks
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.layers import model_layers
from napari_shapemaps.plugin.session import Session, ask_where, confirm
from napari_shapemaps.plugin.widgets.controls import (
    button,
    chooser,
    fixed,
    note,
    set_choices,
    set_note,
)
from napari_shapemaps.plugin.widgets.models.model_section import (
    ask_for_case,
    run_on_map,
)
from napari_shapemaps.plugin.widgets.models.shown_model import ShownModel, Wanted
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.plugin.widgets.sections import Section
from napari_shapemaps.plugin.widgets.table_view import Table
from napari_shapemaps.report import charts
from napari_shapemaps.study import Study, models

LANDMARK_FILES = "Landmarks (*.csv *.npz *.mrk.json *.fcsv *.tps)"


class FillSection(Section):
    """Fills missing positions, of this case or of another."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self._filled = pd.DataFrame()
        self._shown: object = None
        self.method = chooser("The other two are the paper's baselines.")
        set_choices(self.method, [(name, method) for method, name in METHODS.items()])
        self.fill = fixed(button("Fill gaps", "Filled positions are diamonds.", self._fill))
        self.clear = button(
            "Open gaps again",
            "Remove the filled positions.",
            partial(session.edit, models.unfilled),
        )
        self.other = button(
            "Fill another case…", "Complete a file by what this study teaches.", self._ask
        )
        self.compare = button(
            "Compare the methods",
            "Hide known positions one at a time, in examples that the map has not seen.",
            partial(run_on_map, session, "Comparing", models.with_comparison),
        )
        self.result, self.table, self.plot = note(), Table(), Plot(session, height=140)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.add(self.method, self.fill)
        self.add(self.result)
        self.add(self.table, stretch=1)
        self.add(self.clear, self.other)
        self.add(self.compare)
        self.add(self.plot)
        self.rows.addStretch()
        self.table.row_picked.connect(self._go_to)

    def refresh(self) -> None:
        study = self.session.study
        self.setEnabled(study.landmarks is not None and not self.session.jobs.busy)
        if study is self._shown:
            return
        self._shown, landmarks, comparison = study, study.landmarks, study.models.comparison
        self._filled = models.filled_table(landmarks) if landmarks else pd.DataFrame()
        set_note(self.result, models.filled_summary(landmarks) if landmarks else "Open landmarks.")
        units = f", {landmarks.units}" if landmarks and landmarks.units else ""
        headings = {
            "example": "Example",
            "landmark": "Landmark",
            "uncertainty": f"Uncertainty{units}",
        }
        self.table.show_table(self._filled.rename(columns=headings))
        self.table.setVisible(not self._filled.empty)
        self.clear.setEnabled(not self._filled.empty)
        self.fill.setEnabled(bool(landmarks and (landmarks.missing.any() or len(self._filled))))
        self.plot.setVisible(comparison is not None)
        if comparison is not None:
            self.plot.chart(partial(charts.draw_comparison, comparison=comparison))

    def fill_case(self, case: Study) -> None:
        """Go on with another case, its gaps and absent landmarks filled. Undo comes back."""
        session, method, landmarks = self.session, self.method.currentData(), case.need_landmarks()
        study = session.study

        def filled(completed: LandmarkSequence) -> None:
            session.opener.receive(case.with_landmarks(completed))
            session.document.case.edited = True

        session.jobs.start(
            "Filling gaps",
            lambda report: models.filled_case(study, landmarks, method=method, progress=report),
            filled,
        )

    def _fill(self) -> None:
        run_on_map(self.session, "Filling gaps", models.filled, method=self.method.currentData())

    def _ask(self) -> None:
        ask_for_case(self, "Open the landmarks to complete", self.fill_case)

    def _go_to(self, place: int) -> None:
        example, landmark = map(int, self._filled.index[place])
        self.session.select([landmark])
        self.session.go_to(example, landmark)


class SparseSection(Section):
    """Chooses the few landmarks from which the rest can be rebuilt."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.jobs.busy_changed)
        self._curve: object = None
        self._chosen: object = None
        self.display = ShownModel.of(session)
        self.count = QSpinBox()
        self.count.setSuffix(" landmarks")
        self.count.setToolTip("How many to choose. Or click on the chart.")
        self.choose = fixed(
            button("Choose", "Spread them over the shape map, and rebuild the rest.", self._choose)
        )
        self.measure = button(
            "Plot error against number",
            "Rebuild examples that the map has not seen, from more and more landmarks.",
            partial(run_on_map, session, "Measuring", models.with_sampling_curve),
        )
        self.save = button(
            "Save the set…", "With its names, to annotate the next case.", self._save
        )
        self.result, self.plot = note(), Plot(session, height=220)
        self.add(note("Which few landmarks are enough to annotate in the next case?"))
        self.add(self.measure)
        self.add(self.plot)
        self.add(self.count, self.choose)
        self.add(self.result)
        self.add(self.save)
        self.rows.addStretch()
        self.plot.clicked.connect(self._pick)
        self.count.valueChanged.connect(self.plot.mark)

    def refresh(self) -> None:
        session, study = self.session, self.session.study
        curve, chosen = study.models.curve, study.models.chosen
        self.setEnabled(study.landmarks is not None and not session.jobs.busy)
        most = int(min(study.landmarks.n_landmarks - 1, MAX_CHOSEN)) if study.landmarks else 1
        if most != self.count.maximum():
            self.count.setRange(1, max(most, 1))
            self.count.setValue(round(most**0.55))
        self.plot.setVisible(curve is not None)
        if curve is not None and curve is not self._curve:
            self.plot.chart(partial(charts.draw_sampling_curve, curve=curve))
        self.save.setVisible(chosen is not None)
        if chosen is not None and chosen is not self._chosen:
            self.count.setValue(len(chosen))
            self._show_layers()
        self._curve, self._chosen = curve, chosen
        names = () if chosen is None else models.sparse_set(study).names
        listed = ", ".join(names[:40]) + ", …" * (len(names) > 40)
        text = f"Ringed in the viewer, the most telling first: {listed}. Crosses are rebuilt."
        set_note(self.result, text * bool(names))

    def save_to(self, path: Path) -> None:
        with self.session.reporting():
            landmarks = models.sparse_set(self.session.study)
            others = [
                p.name for p in landmark_paths_for(landmarks, path) if p != path and p.exists()
            ]
            if not others or confirm(self, f"Replace {', '.join(others)}?"):
                self.session.say(f"Wrote {write_landmarks(landmarks, path)[0].name}.")

    def _choose(self) -> None:
        run_on_map(self.session, "Choosing", models.with_sparse_set, count=self.count.value())

    def _pick(self, x: float) -> None:
        self.count.setValue(round(x))
        self._choose()

    def _show_layers(self) -> None:
        study, frame = self.session.study, self.session.frame
        chosen, rebuilt = study.models.chosen, study.models.rebuilt
        if chosen is None or rebuilt is None:
            return
        wanted: Wanted = {
            "rebuilt": ((frame,), partial(model_layers.rebuilt_layer, study, frame, rebuilt)),
            "sparse set": ((frame,), partial(model_layers.chosen_layer, study, frame, chosen)),
        }
        self.display.show(chosen, wanted)

    def _save(self) -> None:
        if path := ask_where(self, "Save the sparse set", "chosen.csv", LANDMARK_FILES):
            self.save_to(path)
