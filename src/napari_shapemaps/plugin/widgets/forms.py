"""magicgui forms for the settings, each with the words that explain it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox
from qtpy.QtWidgets import QLabel

from napari_shapemaps.motion import FAMILIES
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.study import Settings
from napari_shapemaps.wording import capitalised

LABEL_WIDTH = 96


def _choice(label: str, tooltip: str, choices: Mapping[str, str]) -> Any:
    return partial(ComboBox, label=label, tooltip=tooltip, choices=list(choices.items()))


def _whole(label: str, tooltip: str, most: int, least: int = 0) -> Any:
    # magicgui's SpinBox cannot show a word for its lowest value, so this is one without decimals.
    return partial(FloatSpinBox, label=label, tooltip=tooltip, min=least, max=most, step=1)


def _real(label: str, tooltip: str, step: float, least: float = 0) -> Any:
    return partial(FloatSpinBox, label=label, tooltip=tooltip, min=least, max=1e9, step=step)


# A field whose default is None shows its lowest value as "Automatic".
FIELDS = {
    "count": _whole("Landmarks", "How many to place on the stent.", 20_000),
    "bone": _whole("On bone", "Further landmarks on the spine, as a static reference.", 2000),
    "threshold": _real("Threshold", "Voxels above this value count as wire (HU in a CT).", 50),
    "scale": partial(
        CheckBox, text="Scale to one size", tooltip="Off aligns rigidly and keeps sizes."
    ),
    "reference": _choice(
        "Align to",
        "Generalised Procrustes aligns to the mean shape; the paper aligns to the first example.",
        {"Mean shape": "mean", "First example": "first"},
    ),
    "reflect": partial(CheckBox, text="Allow mirroring", tooltip="For left and right specimens."),
    "model": _choice(
        "Model",
        "What counts as moving together.\n"
        + "\n".join(
            f"{capitalised(name)}: {family.description}" for name, family in FAMILIES.items()
        ),
        {capitalised(name): name for name in FAMILIES},
    ),
    "remove_size": partial(
        CheckBox,
        text="Take out allometry",
        tooltip="First remove what size predicts of shape. Growth moves all modules together.",
    ),
    "preset": _choice(
        "Method",
        "The default refines segments by description length. The other is the 2008 paper as it is.",
        {"Default": "default", "As published": "published"},
    ),
    "subset_size": _whole("Subset size", "Landmarks in each sub-model (k in the paper).", 50, 2),
    "noise": _real("Noise", "The error of a coordinate, in the landmarks' units.", 0.0001),
    "bandwidth": _real("Bandwidth", "How fast affinity falls with cost (ε in the paper).", 0.1),
    "diffusion_time": _real("Diffusion time", "More steps show coarser structure (t).", 0.5, 0.1),
    "dimensions": _whole("Dimensions", "Of the shape map (w in the paper).", 200),
    "seed": _whole("Seed", "The same seed gives the same result.", 2**31 - 1),
    "n_segments": _whole("Segments", "Changing it keeps the shape map.", 500),
    "outliers": _choice(
        "Outliers",
        "Automatic rejects landmarks that no segment explains. The paper's density rule also "
        "rejects good ones.",
        {"Automatic": "auto", "Density rule": "density", "None": "none"},
    ),
}


class SettingsForm(Container):
    """Fields that always show, and set, the session's settings."""

    def __init__(self, session: Session, *names: str) -> None:
        super().__init__(widgets=[FIELDS[name](name=name) for name in names])
        self._session = session
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        for field in self:
            if isinstance(field, FloatSpinBox):
                field.native.setKeyboardTracking(False)
            if _is_whole(field):
                field.native.setDecimals(0)
            if _is_optional(field):
                field.native.setSpecialValueText("Automatic")
            field.changed.connect(partial(self._changed, field))
        for label in self.native.findChildren(QLabel):
            label.setFixedWidth(LABEL_WIDTH)  # magicgui measures them before napari's font is set
        self.refresh()

    def refresh(self) -> None:
        for field in self:
            value = getattr(self._session.document.settings, field.name)
            with field.changed.blocked():
                field.value = field.min if value is None else value

    def _changed(self, field: Any, value: Any) -> None:
        value = int(value) if _is_whole(field) else value
        automatic = _is_optional(field) and value == field.min
        self._session.choose(**{field.name: None if automatic else value})


def _is_whole(field: Any) -> bool:
    return isinstance(field, FloatSpinBox) and field.step == 1


def _is_optional(field: Any) -> bool:
    return getattr(Settings, field.name) is None
