"""Distances that the user measures in a picture."""

import math
from dataclasses import dataclass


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
