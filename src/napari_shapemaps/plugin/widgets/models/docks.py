"""The three docks that the manifest names."""

from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabWidget

from napari_shapemaps.plugin.widgets.base import Dock, page
from napari_shapemaps.plugin.widgets.models.appearance import AppearanceSection
from napari_shapemaps.plugin.widgets.models.gaps import FillSection, SparseSection
from napari_shapemaps.plugin.widgets.models.shape import RelationSection, ShapeModelSection


class _Tabbed(Dock):
    """Opens as a tab over our other docks: a laptop's screen has no room for two in a column."""

    _placed = False

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        own, window = self.parentWidget(), self.window()
        if self._placed or not (isinstance(own, QDockWidget) and isinstance(window, QMainWindow)):
            return
        self._placed = True
        for other in window.findChildren(QDockWidget):
            if other is not own and other.findChild(Dock) and other.isVisible():
                window.tabifyDockWidget(other, own)
                QTimer.singleShot(0, own.raise_)
                return


class ShapeModelDock(_Tabbed):
    sections = (ShapeModelSection, RelationSection)


class AppearanceDock(_Tabbed):
    sections = (AppearanceSection,)


class GapsDock(_Tabbed):
    sections = (FillSection, SparseSection)

    def arrange(self) -> None:
        self.tabs = QTabWidget()
        for title, part in zip(("Fill gaps", "Sparse set"), self.parts, strict=True):
            self.tabs.addTab(page(part), title)
        self.rows.addWidget(self.tabs, 1)
        self.rows.addWidget(self.status)
