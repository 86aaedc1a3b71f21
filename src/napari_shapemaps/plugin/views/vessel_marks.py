"""The vessel over a picture: its outlines, its seals and its ostia."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QRectF
from qtpy.QtGui import QColor, QImage, QPainter
from scipy.ndimage import map_coordinates
from skimage.measure import find_contours

from napari_shapemaps.colours import BRIDGED_COLOUR, LUMEN_COLOUR, WALL_COLOUR
from napari_shapemaps.intervals import stated_apart
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.rendering import blank_image
from napari_shapemaps.plugin.views.viewport import Viewport
from napari_shapemaps.plugin.widgets import Sketch
from napari_shapemaps.reformat import Sheets, Surface
from napari_shapemaps.vessel import Outline, VesselMeasures

SEAL, OSTIUM = "#4fe0a0", "#ff9fd0"
SEAL_TINT = 45
"""An opacity, of 255."""
LINE = 14
"""Pixels from one line of text to the next."""
ARTERIES = {
    "left renal": "LRA",
    "right renal": "RRA",
    "superior mesenteric": "SMA",
    "coeliac": "CA",
    "left subclavian": "LSA",
    "left common carotid": "LCCA",
    "brachiocephalic": "BCA",
}
USUAL_OSTIUM = 4.0
"""Millimetres across, for one that was placed by hand and not measured."""
LETTER_ROOM, ASIDE = 1.4, 6.0
"""Millimetres: for each letter of a whole name, and from a sheet's middle to an ostium that is
named at its side."""


class Cut(NamedTuple):
    """A line in which a picture cuts an outline."""

    places: np.ndarray
    bridged: np.ndarray

    @property
    def is_closed(self) -> bool:
        return len(self.places) > 3 and np.allclose(self.places[0], self.places[-1], atol=0.01)


@lru_cache(maxsize=96)
def cuts_of(outline: Outline, surface: Surface) -> list[Cut]:
    """Where its depth in the picture is 0. Each sheet shows the aorta, and its own branch."""
    if not isinstance(surface, Sheets):
        return [*_contours(surface.to_picture(outline.points), outline.bridged)]
    found, points = [], outline.points[::2, ::2]
    for axes, (left, top, right, bottom) in zip(surface.branches, surface.sheets, strict=True):
        if "aorta" in (outline.name, axes.branch.name) or outline.name == axes.branch.name:
            flat = points.reshape(-1, 3)
            grid = surface.to_picture(flat, np.full(len(flat), axes.branch.name))
            for places, bridged in _contours(grid.reshape(points.shape), outline.bridged[::2, ::2]):
                x, y = places.T
                inside = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
                found += [Cut(places[run], bridged[run]) for run in _runs(inside)]
    return found


def _contours(grid: np.ndarray, bridged: np.ndarray) -> Iterator[Cut]:
    """`grid` is (section, ray, x y depth)."""
    fields = np.moveaxis(np.dstack([grid, bridged])[:, np.r_[: grid.shape[1], 0]], -1, 0)
    for line in find_contours(fields[2], 0):
        x, y, _, share = (map_coordinates(each, line.T, order=1, mode="nearest") for each in fields)
        yield Cut(np.column_stack([x, y]), share > 0.5)


def _runs(chosen: np.ndarray) -> list[np.ndarray]:
    indices = np.flatnonzero(chosen)
    return [run for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if run.size]


@dataclass(frozen=True)
class Outlines:
    """The outer wall, in another colour where it was bridged, and perhaps the lumen."""

    vessel: VesselMeasures
    with_lumen: bool = False

    def paint(self, sketch: marks.PaneSketch) -> None:
        surface = sketch.rendered.content.surface
        sketch.painter.drawImage(0, 0, _drawn(self, surface, sketch.viewport))


@lru_cache(maxsize=8)
def _drawn(shown: Outlines, surface: Surface, viewport: Viewport) -> QImage:
    """On a clear sheet, which serves a pane in every phase."""
    image = blank_image(viewport.width, viewport.height, viewport.ratio)
    image.reinterpretAsFormat(QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    lumens = shown.vessel.lumens if shown.with_lumen else ()
    with QPainter(image) as painter:
        sketch = Sketch(painter, viewport.width, viewport.height)
        for outlines, colour in ((lumens, LUMEN_COLOUR), (shown.vessel.walls, WALL_COLOUR)):
            for places, bridged in (cut for each in outlines for cut in cuts_of(each, surface)):
                sketch.line(viewport.to_screen(places), colour, 1.2)
                for run in _runs(bridged):
                    sketch.line(viewport.to_screen(places[run]), BRIDGED_COLOUR, 1.6)
    return image


@dataclass(frozen=True)
class Seals:
    """A band across the sheet for each, with its length. A firm line is the fabric's edge."""

    vessel: VesselMeasures

    def paint(self, sketch: marks.PaneSketch) -> None:
        surface, tint = sketch.rendered.content.surface, QColor(SEAL)
        if not isinstance(surface, Sheets):
            return
        tint.setAlpha(SEAL_TINT)
        names = [axes.branch.name for axes in surface.branches]
        _, seals, covers_ostia = _rows_of(self.vessel)
        for seal in (each for each in seals if each.branch in names):
            sheet = surface.sheets[index := names.index(seal.branch)]
            left, right = sheet.left, sheet.right
            start, stop = (surface.y_of(index, at) for at in (seal.from_mm, seal.to_mm))
            corners = sketch.viewport.to_screen([(left, start), (right, stop)])
            sketch.painter.fillRect(QRectF(*corners[0], *np.diff(corners, axis=0)[0]), tint)
            marks.Curve([(left, start), (right, start)], SEAL).paint(sketch)
            marks.Curve([(left, stop), (right, stop)], SEAL, dashed=True).paint(sketch)
            length = "±".join(stated_apart(seal.length_mm, seal.length_error_mm, most=0))
            text = f"Seal {length} mm"
            y, raised = (start + stop) / 2, 0.0
            if seal.end == "proximal":
                y, raised = (start, LINE / 2 + 2) if covers_ostia else (y, 0)
                if (y - sheet.top) * sketch.viewport.zoom - raised < LINE / 2:
                    y, raised = sheet.top, 1.5 * LINE  # above the branch's name, and not on it
            room = (right - left) / len("Seal 00±00 mm")  # all are shortened, or none
            middle = (left + right) / 2
            marks.Words(text, middle, y, SEAL, raised=raised, room=room, short=length).paint(sketch)


@dataclass(frozen=True)
class Ostia:
    """A circle as wide as each artery, with its name."""

    vessel: VesselMeasures

    def places_in(self, surface: Surface) -> dict[int, np.ndarray]:
        """By row, those that a plane passes through or that lie on the first sheet."""
        return _ostia_in(self.vessel, surface)

    def paint(self, sketch: marks.PaneSketch) -> None:
        surface, zoom = sketch.rendered.content.surface, sketch.viewport.zoom
        named = -np.inf  # the level in pixels of the last name that stands above its circle
        for row, (x, y) in self.places_in(surface).items():
            ostium = _rows_of(self.vessel)[0][row]
            name, radius = ostium.name, max(ostium.radius_mm * zoom, 3)
            marks.Circles(np.array([[x, y]]), OSTIUM, radius).paint(sketch)
            short = ARTERIES.get(name, name)
            words = marks.Words(
                name, x, y, OSTIUM, raised=radius + 8, room=LETTER_ROOM, short=short
            )
            if isinstance(surface, Sheets):
                aside = x - surface.sheets[surface.place_at(x, y)[0]].centre[0]
                if abs(aside) > ASIDE:  # or it would hide the ostium above it
                    x += np.sign(aside) * (radius + 2) / zoom
                    words = replace(words, x=x, align=float(aside < 0), raised=0)
                elif y * zoom - words.raised - named < LINE:
                    words = replace(words, raised=-words.raised)
                else:
                    named = y * zoom - words.raised
            words.paint(sketch)


@lru_cache(maxsize=4)
def _rows_of(vessel: VesselMeasures) -> tuple[list[Any], list[Any], bool]:
    """Its ostia, its seals, and whether fabric covers an ostium. pandas would slow each repaint."""
    ostia = vessel.ostia.assign(radius_mm=vessel.ostia["diameter_mm"].fillna(USUAL_OSTIUM) / 2)
    is_covered = ostia["along_mm"] > vessel.neck["along_mm"][0]
    return [*ostia.itertuples()], [*vessel.seals.itertuples()], bool(is_covered.any())


@lru_cache(maxsize=96)
def _ostia_in(vessel: VesselMeasures, surface: Surface) -> dict[int, np.ndarray]:
    if not (ostia := _rows_of(vessel)[0]):
        return {}
    points = np.array([(each.x_mm, each.y_mm, each.z_mm) for each in ostia], float)
    if isinstance(surface, Sheets):
        body = next(n for n, each in enumerate(surface.branches) if not each.branch.parent)
        places = surface.to_picture(
            points, np.full(len(points), surface.branches[body].branch.name)
        )
        shown = [surface.sheets[body].holds(x, y) for x, y, _ in places]
    else:
        places = surface.to_picture(points)
        shown = (np.abs(places[:, 2]) <= [each.radius_mm for each in ostia]).tolist()
    return {row: places[row, :2] for row in range(len(points)) if shown[row]}
