"""What the section says about the place it cuts: the fitted outline, and its figures."""

import numpy as np
import pandas as pd

from napari_shapemaps.colours import ring_colour
from napari_shapemaps.plugin.views import marks
from napari_shapemaps.plugin.views.graft_surfaces import GraftSurfaces

ANGLES = np.linspace(0, 2 * np.pi, 73)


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
    measures, name, row = graft.measures, graft.names[branch], None
    if ring:
        outline, colour = ring_outline(graft, ring, phase), ring_colour(ring)
        title = graft.device.rings[ring - 1].name
        row = measures and measures.rings.iloc[ring - 1]
    else:
        outline, colour = graft.unrolled(phase).outline(branch, position, ANGLES), marks.FAINT_INK
        title = f"{name}, at {position:.1f} {units}"
        if measures is not None:
            profile = measures.profile
            gaps = np.abs(profile.position_mm.to_numpy() - position)
            row = profile.iloc[np.where(profile.branch == name, gaps, np.inf).argmin()]
    places = graft.branches[branch].section(position).to_picture(outline)[:, :2]
    lines = [title, *([] if row is None else _figures(row, units))]
    return [marks.Curve(places, colour, dashed=True), marks.Caption("Section", lines)]


def _figures(row: pd.Series, units: str) -> list[str]:
    return [
        f"{word} {row[f'{column}_mm']:.2f} ± {row[f'{column}_error_mm']:.2f} {units}"
        for word, column in (("Ø", "diameter"), ("Pulse", "pulsatility"))
        if np.isfinite(row[f"{column}_mm"])
    ]
