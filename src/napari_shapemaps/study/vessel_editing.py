"""Corrections to the vessel. Each gives a new study, with the vessel measured again."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.study import pipeline
from napari_shapemaps.study.study import Study
from napari_shapemaps.vectors import arc_lengths, lengths
from napari_shapemaps.vessel import Outline, VesselEdits

SAME_SECTION = 2.0
"""Millimetres within which a new outline replaces one that was drawn before."""
NEAR_VESSEL = 15.0
"""Millimetres outside the outer wall within which an ostium or the fabric's edge may be placed."""
LONGEST_NAME = 60


def redraw_section(study: Study, polygon: ArrayLike) -> Study:
    """Redraw the outer wall in one section. The wall nearby, and between such sections, follows.

    Parameters
    ----------
    study
        With a vessel.
    polygon
        (point, 3) in millimetres: four or more points, in order around the wall. They may lie in
        an axial slice or across the centreline. A smooth closed curve is laid through them.

    Returns
    -------
    Study
    """
    if study.vessel_outline is not None:
        raise InputError("The outline is that of your labels. Paint those, or stop using them.")
    points = _positions(polygon, 2, "An outline is a list of points, each of x, y and z.")
    points = points[lengths(points - np.roll(points, 1, axis=0)) > 1e-6]
    if len(points) < 4 or not any(_encircles(points, wall) for wall in study.need_vessel().walls):
        raise InputError("Draw the outline once around the graft, with at least four points.")
    normal = np.linalg.svd(points - points.mean(0))[2][-1]
    kept = [
        old
        for old in study.vessel_edits.sections
        if abs((old.mean(0) - points.mean(0)) @ normal) > SAME_SECTION
        or lengths(old.mean(0) - points.mean(0)) > arc_lengths(points)[-1] / (2 * np.pi)
    ]
    return _edited(study, replace(study.vessel_edits, sections=(*kept, points)))


def place_ostium(study: Study, name: str, point: ArrayLike | None) -> Study:
    """Add an ostium, move it or remove it.

    Parameters
    ----------
    study
        With a vessel.
    name
        Such as "left renal". A name that ends in "renal" counts for the lowest renal artery.
    point
        (3,) in millimetres, where the artery leaves the lumen, or None if there is no such artery.

    Returns
    -------
    Study
    """
    name = " ".join(name.lower().split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(f"Name the artery in 1 to {LONGEST_NAME} letters, such as left renal.")
    if point is None and name not in set(study.need_vessel().ostia["name"]):
        raise InputError(f"There is no ostium called {name}.")
    ostia = {**study.vessel_edits.ostia, name: None if point is None else _on_aorta(study, point)}
    return _edited(study, replace(study.vessel_edits, ostia=ostia))


def place_fabric_edge(study: Study, point: ArrayLike) -> Study:
    """Say where the fabric begins, which is where the proximal seal starts.

    Parameters
    ----------
    study
        With a vessel.
    point
        (3,) in millimetres: anywhere on the graft's body at that level.

    Returns
    -------
    Study
    """
    return _edited(study, replace(study.vessel_edits, fabric_edge=_on_aorta(study, point)))


def use_own_outline(study: Study, index: int | None) -> Study:
    """Take the vessel's outline from the user's labels.

    Parameters
    ----------
    study
        With a scan. Without a device, the outline waits for the analysis.
    index
        Into `label_volumes`, as they are now. None goes back to the proposed outline.

    Returns
    -------
    Study
    """
    if index is not None and not 0 <= index < len(study.label_volumes):
        raise InputError(
            f"There is no label volume {index}. The study has {len(study.label_volumes)}."
        )
    labels: LabelVolume | None = None if index is None else study.label_volumes[index]
    return _edited(replace(study, vessel_outline=labels), study.vessel_edits)


def reset_vessel(study: Study) -> Study:
    """Drop every correction to the vessel, and the user's own outline.

    Parameters
    ----------
    study
        With a scan.

    Returns
    -------
    Study
    """
    return _edited(replace(study, vessel_outline=None), VesselEdits())


def _edited(study: Study, edits: VesselEdits) -> Study:
    """An edit that cannot be measured is refused, so that the last good result stays."""
    study.need_scan()
    study = replace(study, vessel_edits=edits, vessel=None, no_vessel="")
    return study if study.device is None else replace(study, vessel=pipeline.vessel_of(study))


def _positions(points: ArrayLike, ndim: int, advice: str) -> np.ndarray:
    try:
        array = np.array(points, dtype=float)
    except (TypeError, ValueError):
        raise InputError(advice) from None
    if array.ndim != ndim or array.shape[-1] != 3 or not np.isfinite(array).all():
        raise InputError(advice)
    return array


def _on_aorta(study: Study, point: ArrayLike) -> np.ndarray:
    place = _positions(point, 1, "A place is three numbers: x, y and z.")
    wall = study.need_vessel().walls[0]
    along = wall.along_of(place)
    if max(wall.outside_by(place), -along, along - wall.axis.along[-1]) > NEAR_VESSEL:
        raise InputError("That place is not on the aorta. Give it in LPS millimetres.")
    return place


def _encircles(polygon: np.ndarray, wall: Outline) -> bool:
    places = wall.axis.places(polygon)
    turns = np.angle(np.exp(1j * (places.angle - np.roll(places.angle, 1)))).sum() / (2 * np.pi)
    return round(abs(turns)) == 1 and -1 < places.along.mean() < wall.axis.along[-1] + 1
