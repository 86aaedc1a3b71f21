"""The docks that the manifest names: each part of the guided panel, and the models."""

from qtpy.QtWidgets import QTabWidget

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
    LabelFigures,
    LabelTools,
    LinkedMap,
    MapStage,
    Measure,
    Phases,
    SegmentList,
    models,
    page,
)


class TrackDock(Dock):
    sections = (Phases, Crop, DetectStage)


class AnnotateDock(Dock):
    sections = (Annotate, LabelTools, LabelFigures)


class RingsDock(Dock):
    sections = (DeviceTable, DeviceChart)


class CouplingDock(Dock):
    sections = (CouplingView,)


class AlignDock(Dock):
    sections = (AlignStage,)
    tall = False


class ShapeMapDock(Dock):
    sections = (MapStage,)
    tall = False


class ClusterDock(Dock):
    sections = (ClusterStage,)
    tall = False


class LinkedMapDock(Dock):
    sections = (LinkedMap, SegmentList, Display)


class MeasureDock(Dock):
    sections = (Measure,)


class ShapeModelDock(Dock):
    sections = (models.ShapeModelSection, models.RelationSection)


class AppearanceDock(Dock):
    sections = (models.AppearanceSection,)


class GapsDock(Dock):
    sections = (models.FillSection, models.SparseSection)

    def arrange(self) -> None:
        self.tabs = QTabWidget()
        for title, part in zip(("Fill gaps", "Sparse set"), self.parts, strict=True):
            self.tabs.addTab(page(part), title)
        self.rows.addWidget(self.tabs, 1)
        self.rows.addWidget(self.status)
