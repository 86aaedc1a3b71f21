"""The appearance model: sliders that synthesise an image, and the projection of an example."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.compat import isalive
from qtpy.QtWidgets import QLabel, QSpinBox

from napari_shapemaps.plugin.layers import model_layers
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.controls import (
    Fold,
    button,
    chooser,
    fixed,
    note,
    row,
    section_title,
    set_choices,
    set_note,
    set_silently,
    tick,
)
from napari_shapemaps.plugin.widgets.models.model_section import ModelSection, ask_for_case
from napari_shapemaps.plugin.widgets.models.shown_model import Wanted
from napari_shapemaps.plugin.widgets.plot import Plot
from napari_shapemaps.progress import Progress
from napari_shapemaps.report import charts
from napari_shapemaps.shapes import AppearanceFit
from napari_shapemaps.study import Study, models

PARTS = {"Shape and texture": "combined", "Shape alone": "shape", "Texture alone": "texture"}
REGIONS = {"Automatic": "auto", "Convex hull": "hull", "Inside the outline": "outline"}


class AppearanceSection(ModelSection):
    """Fits the appearance model, and shows its images beside the data."""

    def __init__(self, session: Session) -> None:
        super().__init__(
            session, "Find how shape and texture vary together, in pictures or a scan."
        )
        self._fit_shown: AppearanceFit | None = None
        self.part = chooser("The modes that the chart and the sliders are of.", self._show_part)
        self.plot = Plot(session, height=130)
        self.modes = QSpinBox()
        self.modes.setToolTip("With all modes, an image that the model learned leaves no residual.")
        self.this = button("This example", "Project the example on show.", self.project)
        self.other = button(
            "Another image…", "Open another annotated image, and project it.", self._ask
        )
        self.residual = note()
        self._details = [
            self.add(self.part),
            self.add(self.plot, stretch=1),
            self.add(self.sliders),
            self.add(section_title("Project an image"), note(), QLabel("Modes"), fixed(self.modes)),
            self.add(self.this, self.other),
        ]
        self.add(self.residual)
        self.warp = tick("Warp to the mean shape", "Or else, plain eigen-images.", checked=True)
        self.colour = tick("Use colour", "Where the pictures have it.", checked=True)
        self.normalise = tick("Even out lighting", "Brightness and contrast.", checked=True)
        self.region = chooser("The part of each image that is modelled.")
        set_choices(self.region, REGIONS.items())
        region = row(QLabel("Region"), self.region)
        self.add(Fold("Settings", self.warp, self.colour, self.normalise, region))
        self.rows.addStretch()
        self.sliders.moved.connect(self._show_layers)

    def fitted(self, study: Study) -> Any:
        return study.models.appearance

    def job(self, segment: int | None) -> Callable[[Study, Progress], Study]:
        options = {
            name: getattr(self, name).isChecked() for name in ("warp", "colour", "normalise")
        }
        options["region"] = self.region.currentData()
        return lambda study, report: models.with_appearance_model(
            study, segment, progress=report, **options
        )

    def show_model(self, *, is_new: bool) -> None:
        model = self.model
        for widget in self._details:
            widget.setVisible(model is not None)
        if is_new:
            self._fit_shown = None
        if self._fit_shown is None:
            set_note(self.residual, "")
        if model is not None and is_new:
            set_choices(self.part, PARTS.items() if model.warp else [("Eigen-images", "combined")])
            self.modes.setRange(1, len(model.variance_ratio))
            set_silently(self.modes, model.modes_for(0.95))
            place = partial(model_layers.beside, self.session.study, self.session.frame)
            self._frames = [place(model_layers.grid_corners(model), index) for index in (0, 1)]
            self._show_part()

    def project(self, case: Study | None = None) -> None:
        """Rebuild the example on show, or another case's first, and show what is left of it."""
        study, model, modes = self.session.study, self.model, self.modes.value()
        example = 0 if case else self.session.example
        name = (case or study).need_landmarks().example_names[example]

        def projected(fit: AppearanceFit) -> None:
            if not isalive(self) or self.model is not model:
                return
            self.part.setCurrentIndex(0)
            self._fit_shown = fit
            self.sliders.move_to(fit.scores / np.sqrt(model.combined.variances[:modes]))
            text = f"{name} on {modes} modes: residual {fit.error:.3g} in the image's values"
            shape = f", and {fit.shape_error:.2g} {study.need_landmarks().units}".rstrip()
            set_note(self.residual, text + f"{shape} in its landmarks" * model.warp + ".")

        self.session.jobs.start(
            "Projecting", lambda _: models.projected(study, example, modes, case), projected
        )

    def _ask(self) -> None:
        ask_for_case(self, "Open landmarks that name their picture, or a study", self.project)

    def _show_part(self) -> None:
        components = self.model.components(self.part.currentData())
        self.plot.chart(partial(charts.draw_scree, components=components))
        self.sliders.set_modes(components.variance_ratio)
        self._show_layers()

    def _show_layers(self) -> None:
        study, fit = self.session.study, self._fit_shown
        model = study.models.appearance
        if model is None or model is not self.model:
            return
        image, _ = model.synthesise(self.sliders.deviations, self.part.currentData())
        near, far = self._frames
        wanted: Wanted = {}
        wanted["model image"] = (
            (image,),
            partial(model_layers.image_layer, study, near, model, image),
        )
        if fit is not None:
            wanted["residual"] = (fit,), partial(model_layers.residual_layer, far, model, fit)
        self.display.show(model, wanted)
