"""What the section says about the place it cuts: the fitted outline, and its figures."""

from functools import lru_cache

import numpy as np

from napari_shapemaps.colours import ring_colour
from napari_shapemaps.device import DeviceMeasures
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.graft_surfaces import GraftSurfaces
from napari_shapemaps.plugin.widgets import FAINT_INK
from napari_shapemaps.report import formatted_with_errors

ANGLES = np.linspace(0, 2 * np.pi, 73)


@lru_cache(maxsize=64)
def ring_outline(graft: GraftSurfaces, number: int, phase: int) -> np.ndarray:
    """(angle, 3): the ellipse of a ring's measured centre and diameters in one phase."""
    ring, measures = graft.device.rings[number - 1], graft.measures
    centre, diameters = ring.centre, np.full(2, ring.diameter)
    if measures is not None:
        row = measures.rings.iloc[number - 1]
        centre = measures.ring_centres[phase, number - 1]
        swelling = measures.ring_diameters[phase, number - 1] - row.diameter_mm
        diameters = np.array([row.largest_diameter_mm, row.smallest_diameter_mm]) + swelling
    branch, position = graft.ring_places[number - 1]
    widest = graft.unrolled(graft.device.phase).widest_angle(branch, position)
    axes = graft.branches[branch].outward(position, [widest, widest + np.pi / 2])
    return centre + np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * diameters / 2 @ axes


def section_marks(
    graft: GraftSurfaces, branch: int, position: float, ring: int, phase: int, units: str
) -> list[marks.Mark]:
    """On a ring, its ellipse and figures. Elsewhere, the wall and the profile's figures."""
    measures, name = graft.measures, graft.names[branch]
    if ring:
        outline, colour = ring_outline(graft, ring, phase), ring_colour(ring)
        lines = [graft.device.rings[ring - 1].name]
        if measures is not None:
            lines += _figures(measures, "rings", units)[ring - 1]
    else:
        outline, colour = graft.unrolled(phase).outline(branch, position, ANGLES), FAINT_INK
        lines = [f"{name}, at {position:.1f} {units}"]
        if measures is not None and (own := measures.profile["branch"].to_numpy() == name).any():
            gaps = np.abs(measures.profile["position_mm"].to_numpy() - position)
            lines += _figures(measures, "profile", units)[np.where(own, gaps, np.inf).argmin()]
    places = graft.section(branch, position).to_picture(outline)[:, :2]
    return [marks.Curve(places, colour, dashed=True), marks.Caption("Section", lines)]


@lru_cache(maxsize=2)
def _figures(measures: DeviceMeasures, table: str, units: str) -> list[list[str]]:
    """The lines for each row of a table, rounded as in the panel."""
    rows = getattr(measures, table)
    lines: list[list[str]] = [[] for _ in range(len(rows))]
    for word, column in (("Ø", "diameter_mm"), ("Pulse", "pulsatility_mm")):
        for own, *figure in zip(lines, *formatted_with_errors(rows, column, gap=""), strict=True):
            if figure[0]:
                own.append(f"{word} {' ± '.join(filter(None, figure))} {units}")
    return lines
