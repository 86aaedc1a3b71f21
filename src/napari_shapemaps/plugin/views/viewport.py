"""The part of a picture that a pane shows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.reformat import Rectangle

ZOOM_LIMITS, SIDE_MARGIN = (0.05, 200.0), 4


@dataclass(frozen=True)
class Viewport:
    x: float
    y: float
    """The place in the picture that is in the middle."""
    zoom: float
    """Screen pixels for each millimetre."""
    width: int
    height: int
    ratio: float = 1.0
    """Drawn pixels for each screen pixel: more on a dense screen, and in an export."""

    @classmethod
    def fitting(cls, region: Rectangle, width: int, height: int, margins: tuple[int, int]) -> Self:
        """All of a region, with so many pixels kept free above and below it."""
        across, down = max(width - 2 * SIDE_MARGIN, 1), max(height - sum(margins), height / 2)
        zoom = min(across / region.width, down / region.height)
        x, y = region.centre
        return cls(x, y - (margins[0] - margins[1]) / 2 / zoom, zoom, width, height)

    @property
    def region(self) -> Rectangle:
        return Rectangle(*self.to_picture(0, 0), *self.to_picture(self.width, self.height))

    def to_screen(self, places: ArrayLike) -> np.ndarray:
        """Places (..., x y) of the picture, in pixels."""
        return np.subtract(places, (self.x, self.y)) * self.zoom + (self.width / 2, self.height / 2)

    def to_picture(self, column: float, row: float) -> tuple[float, float]:
        return (
            self.x + (column - self.width / 2) / self.zoom,
            self.y + (row - self.height / 2) / self.zoom,
        )

    def panned(self, columns: float, rows: float) -> Self:
        return replace(self, x=self.x - columns / self.zoom, y=self.y - rows / self.zoom)

    def zoomed(self, factor: float, x: float, y: float) -> Self:
        """Closer by `factor`, with this place of the picture staying where it is."""
        zoom = float(np.clip(self.zoom * factor, *ZOOM_LIMITS))
        kept = self.zoom / zoom
        return replace(self, x=x + (self.x - x) * kept, y=y + (self.y - y) * kept, zoom=zoom)
