"""The three docks that the manifest names."""

from qtpy.QtWidgets import QTabWidget

from napari_shapemaps.plugin.widgets.base import Dock, page
from napari_shapemaps.plugin.widgets.models.appearance import AppearanceSection
from napari_shapemaps.plugin.widgets.models.gaps import FillSection, SparseSection
from napari_shapemaps.plugin.widgets.models.shape import RelationSection, ShapeModelSection


class ShapeModelDock(Dock):
    sections = (ShapeModelSection, RelationSection)


class AppearanceDock(Dock):
    sections = (AppearanceSection,)


class GapsDock(Dock):
    sections = (FillSection, SparseSection)

    def arrange(self) -> None:
        self.tabs = QTabWidget()
        for title, part in zip(("Fill gaps", "Sparse set"), self.parts, strict=True):
            self.tabs.addTab(page(part), title)
        self.rows.addWidget(self.tabs, 1)
        self.rows.addWidget(self.status)
