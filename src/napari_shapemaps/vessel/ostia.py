"""Where side branches leave the aorta, and which they are."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from napari_shapemaps.device import Device, Tube
from napari_shapemaps.intervals import TO_95
from napari_shapemaps.vectors import lengths, position_columns, unit
from napari_shapemaps.vessel.courses import body_of
from napari_shapemaps.vessel.graft_surroundings import Surroundings, blurred
from napari_shapemaps.vessel.lumens import wall_radii
from napari_shapemaps.vessel.outlines import Outline, axis_through, evenly_spaced, ray_points

LAYER = 0.75
DEPTHS = LAYER * np.arange(17)
"""Millimetres outside the lumen at which its surroundings are unrolled."""
ROOT = 4
"""The first layer that is clear of the wire's glare, 3 mm out."""
FILLED = 0.5
"""The share of the aorta's enhancement that an artery of 3 mm keeps in thick slices."""
SMALLEST_ROOT, LARGEST_ROOT = 4.0, 260.0
"""Square millimetres. A larger bright patch is bone, the heart or a vein that lies alongside."""
CLEAR_OF_WALL = 8.0
"""Millimetres from the lumen that an artery reaches, and a calcified wall does not."""
SLANT = 0.7
"""The most millimetres by which a mouth is moved along its artery's course: that of 15 degrees."""
UNNAMED = "side branch"
VISCERAL = {
    "coeliac": (20.0, 25.0, -18.0, 7.0),
    "superior mesenteric": (10.0, 22.0, 0.0, 2.0),
    "right renal": (-62.0, 25.0, 13.0, 10.0),
    "left renal": (88.0, 25.0, 16.0, 10.0),
}
"""Degrees from the front towards the left, and millimetres below the superior mesenteric artery,
each with its spread. They are round figures, and only rank the ways to name what was found."""
ARCH = ("left subclavian", "left common carotid", "brachiocephalic")
"""From the descending aorta towards the heart."""
MISSING = 9.0
"""What it costs to leave a name unused: as much as three standard deviations."""
DIMMEST, BRIGHTEST = 0.8 * FILLED, 1.35
"""Of the aorta's enhancement: an artery's rim has at least this, and only calcium or metal more."""
CORE = 0.6
"""Of a patch's peak: the level at which two arteries that touch come apart."""
LEADS_ON = 10.0
"""Millimetres for which an artery can be followed from its mouth, at least."""
CONTRAST_DEVIATION, STENT_DEVIATION, PLACED_DEVIATION = (0.5, 0.4), 0.7, 0.5
"""Standard deviations of an ostium's place along one axis, and of its diameter: in millimetres and
voxels if contrast shows it, and in millimetres if a stent or the user does."""
ON_THE_WALL = 1.4
"""The error of a place on the wall, over that along one of its two axes."""
NARROW, FAINT = (5.0, 1.5), (0.85, 0.15)
"""The diameter in mm and the filling below which a visceral artery grows unlikely, each with its
spread. Lumbar arteries are narrower, and veins fainter."""
DESCENDING, LEVEL, RISING = -0.4, 0.85, 0.5
"""Upward parts of unit vectors: of the abdominal aorta and the arch at most, of an arch artery at
least."""
NARROWEST_IN_ARCH = 4.5
"""Millimetres. Bronchial and intercostal arteries are narrower."""


class Ostium(NamedTuple):
    position: np.ndarray
    heading: np.ndarray
    """From the aorta's axis towards the artery."""
    diameter: float
    deviation: float
    source: str
    filling: float = 1.0
    """Its enhancement, as a share of the aorta's. A vein that lies alongside has less."""


def contrast_ostia(scan: Surroundings, aorta: Tube) -> list[Ostium]:
    """Columns of blood that leave the lumen with no gap, and lead on."""
    axis = axis_through(evenly_spaced(aorta.centreline))
    wall = wall_radii(aorta, axis)
    points = ray_points(axis, wall[..., None] + DEPTHS)
    raw = (scan.values(points) - scan.thrombus) / (scan.blood - scan.thrombus)
    share = blurred(raw.clip(0, 1.1), 0.6, 0.6, 0) * scan.holds(points)
    # The rays are cut open at the back, where only the small lumbar arteries leave.
    back = int((points[:, :, -1, 1] - axis.centreline[:, None, 1]).mean(0).argmax())
    points, share, raw, wall = (np.roll(each, -back, 1) for each in (points, share, raw, wall))
    cells = axis.along[1] * 2 * np.pi * (wall + DEPTHS[ROOT]) / wall.shape[1]
    columns = share[..., : ROOT + 1].min(2)
    across = share[..., ROOT - 1 : ROOT + 1].mean(2)
    found = []
    for root in _roots(columns):
        peak = across[root].max()
        if not _leads_on(root, points, share > max(peak / 2, DIMMEST), raw):
            continue
        # A strut across the mouth leaves a shadow in the columns, but not further out.
        mouth = ndimage.binary_dilation(root, iterations=2) & (across > peak / 2)
        area = cells[mouth].sum()
        if not SMALLEST_ROOT < area < LARGEST_ROOT:
            continue
        weights = (across[mouth] - peak / 2) * cells[mouth]
        position = np.average(points[..., 0, :][mouth], 0, weights)
        # An artery that leaves at a slant is traced back from where it lies further out.
        further = share[..., ROOT + 2 : ROOT + 4].mean(2) - peak / 2
        further = further.clip(0) * ndimage.binary_dilation(mouth, iterations=2)
        if further.any():
            slant = position - np.average(points[..., 0, :], (0, 1), further)
            position += slant * min(1, SLANT / (lengths(slant) + 1e-9))
        centre = axis.centreline[axis.places(position[None]).station[0]]
        outward = unit(position - centre)
        position = centre + outward * np.average(wall[mouth], 0, weights)
        diameter, deviation = 2 * np.sqrt(area / np.pi), np.dot(CONTRAST_DEVIATION, [1, scan.voxel])
        found.append(Ostium(position, outward, diameter, deviation, "contrast", peak))
    return sorted(found, key=lambda each: -each.filling)


def _leads_on(root: np.ndarray, points: np.ndarray, bright: np.ndarray, raw: np.ndarray) -> bool:
    """Whether blood goes on. Calcium and metal are short, or brighter."""
    pieces = ndimage.label(bright[..., ROOT:])[0]
    artery = np.isin(pieces, np.setdiff1d(pieces[..., 0][root], [0]))
    distance = lengths(points[:, :, ROOT:][artery] - points[..., 0, :][root].mean(0))
    if distance.max(initial=0) < LEADS_ON or not artery[..., DEPTHS[ROOT:] > CLEAR_OF_WALL].any():
        return False
    first_stretch = raw[..., ROOT:][artery][distance < distance.min() + LEADS_ON]
    return bool(np.median(first_stretch) < BRIGHTEST)


def _roots(columns: np.ndarray) -> list[np.ndarray]:
    """A mask for each patch, down to well over half of its own peak."""
    patches, count = ndimage.label(columns > DIMMEST)
    peaks = ndimage.maximum(columns, patches, np.arange(1, count + 1))
    roots = []
    for number, peak in enumerate(np.atleast_1d(peaks), 1):
        if peak > FILLED:
            cores, parts = ndimage.label((patches == number) & (columns > CORE * peak))
            roots += [cores == part for part in range(1, parts + 1)]
    return roots


def stented_ostia(device: Device, aorta: Tube) -> list[Ostium]:
    """Where bridging stents pass the body's wall, which shows without contrast too."""
    found = []
    for branch in device.branches:
        if branch.role == "side branch" and branch.parent == body_of(device).name:
            places = aorta.places(branch.centreline)
            at = int(np.abs(places.miss).argmin())
            position = branch.centreline[at] - places.miss[at] * places.outward[at]
            heading = unit(branch.centreline[-1] - aorta.centreline[places.station[-1]])
            found.append(Ostium(position, heading, 2 * branch.radii[at], STENT_DEVIATION, "stent"))
    return found


def ostia_table(
    found: list[Ostium], wall: Outline, is_abdominal: bool, placed: Mapping[str, np.ndarray | None]
) -> pd.DataFrame:
    """Named, with the user's `placed` ones. Of two at one place, the earlier stays."""
    kept: list[Ostium] = []
    for each in found:
        if all(lengths(each.position - other.position) > other.diameter for other in kept):
            kept.append(each)
    along = wall.along_of(np.reshape([each.position for each in kept], (-1, 3)))
    tangents = wall.axis.frames[[wall.axis.station_at(at) for at in along], 2].reshape(-1, 3)
    names = _visceral_names(kept, along, tangents, is_abdominal) | _arch_names(
        kept, along, tangents
    )
    by_hand = {name: place for name, place in placed.items() if place is not None}
    rows = [
        (names.get(index, UNNAMED), each)
        for index, each in enumerate(kept)
        if names.get(index) not in placed
        and (index in names or each.source == "stent")
        and all(lengths(each.position - place) > each.diameter / 2 for place in by_hand.values())
    ]
    sizes = {name: kept[index].diameter for index, name in names.items()}
    rows += [
        (name, Ostium(place, np.zeros(3), sizes.get(name, np.nan), PLACED_DEVIATION, "user"))
        for name, place in by_hand.items()
    ]
    positions = np.reshape([each.position for _, each in rows], (-1, 3))
    along = wall.along_of(positions)
    outward = positions - wall.centreline[[wall.axis.station_at(at) for at in along]]
    table = pd.DataFrame(
        {
            "name": pd.Series([name for name, _ in rows], dtype=object),
            **position_columns(positions),
            "position_error_mm": [ON_THE_WALL * TO_95 * each.deviation for _, each in rows],
            "along_mm": along,
            "clock_deg": _clock(outward),
            "diameter_mm": [float(each.diameter) for _, each in rows],
            "diameter_error_mm": [TO_95 * each.deviation + 0 * each.diameter for _, each in rows],
            "source": pd.Series([each.source for _, each in rows], dtype=object),
        }
    )
    return table.sort_values("along_mm", ignore_index=True)


def _clock(directions: np.ndarray) -> np.ndarray:
    """Degrees from the patient's front, towards the left."""
    return np.degrees(np.arctan2(directions[:, 0], -directions[:, 1]))


def _visceral_names(
    found: list[Ostium], along: np.ndarray, tangents: np.ndarray, is_abdominal: bool
) -> dict[int, str]:
    """The cheapest assignment, over all levels that the mesenteric artery may have."""
    if not found:
        return {}
    clock = _clock(np.array([each.heading for each in found]))
    angle, angle_spread, level, level_spread = np.array(list(VISCERAL.values())).T[..., None]
    small = (np.array([NARROW[0] - each.diameter for each in found]).clip(0) / NARROW[1]) ** 2
    faint = (np.array([FAINT[0] - each.filling for each in found]).clip(0) / FAINT[1]) ** 2
    elsewhere = MISSING * (tangents[:, 2] > DESCENDING)
    fixed = ((clock - angle) / angle_spread) ** 2 + small + faint + elsewhere
    best: tuple[float, dict[int, str]] = 0.0, {}
    for mesenteric in np.arange(along.min() - 30, along.max() + 30):
        costs = (fixed + ((along - mesenteric - level) / level_spread) ** 2 - MISSING).clip(max=0)
        pairs = [pair for pair in zip(*linear_sum_assignment(costs), strict=True) if costs[pair]]
        total = sum(costs[pair] for pair in pairs)
        if total < best[0]:
            best = total, {int(column): list(VISCERAL)[row] for row, column in pairs}
    # In the chest, one bright neighbour is too little to say that this is the abdomen.
    return best[1] if is_abdominal or best[0] < -1.2 * MISSING else {}


def _arch_names(found: list[Ostium], along: np.ndarray, tangents: np.ndarray) -> dict[int, str]:
    """Large arteries that rise from a level stretch, counted from its distal end."""
    rising = [
        index
        for index in np.argsort(-along).tolist()
        if found[index].heading[2] > RISING and abs(tangents[index, 2]) < LEVEL
        if found[index].diameter > NARROWEST_IN_ARCH
    ]
    return dict(zip(rising, ARCH, strict=False))
