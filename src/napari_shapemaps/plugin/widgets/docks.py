"""The parts of the guided panel, each as a dock of its own."""

from napari_shapemaps.plugin.widgets.annotate import Annotate
from napari_shapemaps.plugin.widgets.base import Dock
from napari_shapemaps.plugin.widgets.display import Display
from napari_shapemaps.plugin.widgets.legend import Legend
from napari_shapemaps.plugin.widgets.linked_map import LinkedMap
from napari_shapemaps.plugin.widgets.measure import Measure
from napari_shapemaps.plugin.widgets.scan import Crop, DetectStage, Phases
from napari_shapemaps.plugin.widgets.stages import AlignStage, ClusterStage, MapStage


class TrackDock(Dock):
    sections = (Phases, Crop, DetectStage)


class AnnotateDock(Dock):
    sections = (Annotate,)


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
    sections = (LinkedMap, Legend, Display)


class MeasureDock(Dock):
    sections = (Measure,)
