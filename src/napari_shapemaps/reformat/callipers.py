"""Distances that the user measures in a picture."""

import math
from dataclasses import dataclass

import numpy as np

from napari_shapemaps.reformat.surfaces import Surface
from napari_shapemaps.volumes import VolumeSequence


@dataclass(frozen=True)
class Calliper:
    """Two points of the patient, and the kind of picture in which they were marked.

    Parameters
    ----------
    start, stop
        (x, y, z) in LPS millimetres.
    view
        "axial", "coronal", "sagittal", "section", "straightened" or "unrolled".
    """

    start: tuple[float, ...]
    stop: tuple[float, ...]
    view: str

    @property
    def length(self) -> float:
        """In a straight line through the patient, since curved pictures stretch."""
        return math.dist(self.start, self.stop)

    def ends_on(self, surface: Surface, volumes: VolumeSequence) -> np.ndarray | None:
        """Its ends (2, x y) in the picture of a scan, or None unless both lie in the surface."""
        places = surface.places_on(np.array([self.start, self.stop]), volumes)
        return None if np.isnan(places).any() else places
