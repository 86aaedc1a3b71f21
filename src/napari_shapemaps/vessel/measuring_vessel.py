"""From a scan and its device to the vessel's figures."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from napari_shapemaps.ct import may_be_ct
from napari_shapemaps.device import Device
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.progress import Progress, one_blas_thread, silent
from napari_shapemaps.vessel import courses
from napari_shapemaps.vessel.graft_surroundings import GraftDistance, Surroundings
from napari_shapemaps.vessel.label_measures import check_is_labels
from napari_shapemaps.vessel.label_outlines import Labelled
from napari_shapemaps.vessel.lumens import (
    LUMEN_COLUMNS,
    blood_in,
    lumen_table,
    narrowings,
    outline_lumen,
)
from napari_shapemaps.vessel.ostia import contrast_ostia, ostia_table, stented_ostia
from napari_shapemaps.vessel.outer_wall import find_outer_wall
from napari_shapemaps.vessel.outlines import Outline, axis_through
from napari_shapemaps.vessel.sac import neck_table, profile_table, sac_table
from napari_shapemaps.vessel.seals import fabric_edge, seals_table
from napari_shapemaps.vessel.vessel_measures import (
    ONE_RENAL,
    OUT_OF_THE_SCAN,
    UNMARKED_EDGE,
    WAS_BRIDGED,
    VesselEdits,
    VesselMeasures,
)
from napari_shapemaps.volumes import VolumeSequence, check_scan

VESSEL_WORDS = re.compile(r"aort|aneurysm|\bsac\b|thromb|lumen|^wall|outer wall|iliac.arter", re.I)
"""In the name of a label that is part of the vessel."""
MUCH_BRIDGED = 40.0
"""Per cent of the widest section, above which a note asks for a look."""
STEP = "Measuring the vessel"
NO_EDITS = VesselEdits()


@one_blas_thread()
def measure_vessel(
    volumes: VolumeSequence,
    device: Device,
    labels: LabelVolume | None = None,
    *,
    edits: VesselEdits = NO_EDITS,
    progress: Progress = silent,
) -> VesselMeasures:
    """Outline the vessel around a graft, and measure its sac, side branches, seals and lumen.

    Parameters
    ----------
    volumes
        A CT, with or without contrast. The device's phase is measured.
    device
        From `find_device`.
    labels
        Your own outline, in place of the proposed one. The labels that the graft runs through
        count, and those named as aorta, sac, thrombus, wall, lumen or iliac artery.
    edits
        Corrections: redrawn sections, ostia and the fabric's edge.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    VesselMeasures

    Raises
    ------
    InputError
        If the scan is no CT in millimetres, or the device or the labels belong to another.
    """
    _check(volumes, device)
    progress(0.0, STEP)
    scan = Surroundings(volumes, device.phase, [branch.tube for branch in device.branches])
    body, limbs = courses.body_of(device), courses.limbs_of(device)
    tubes = courses.continued_tubes(scan, device)
    aorta = tubes[body.name]
    graft = GraftDistance([tubes[each.name] for each in (body, *limbs)])
    course = courses.aortic_course(scan, aorta, [tubes[limb.name] for limb in limbs])
    lines = {courses.AORTA: course}
    lines |= {limb.name: courses.iliac_course(tubes[limb.name], course) for limb in limbs}
    own = None if labels is None else _own_outline(labels, volumes, device)
    walls = []
    for done, (name, line) in enumerate(lines.items()):
        progress(0.1 + 0.7 * done / len(lines), STEP)
        drawn = [each for each in edits.sections if _nearest_line(each, lines) == name]
        if own is None:
            walls.append(find_outer_wall(scan, graft, name, line, drawn))
        else:
            walls.append(own.outline(name, line, graft))
    progress(0.8, STEP)
    wall, found = walls[0], stented_ostia(device, aorta)
    lumens, tables = [], []
    if scan.has_contrast:
        found += contrast_ostia(scan, aorta)
        for branch in device.branches:
            lumens.append(
                outline_lumen(branch.name, tubes[branch.name], blood_in(scan), scan.voxel)
            )
            tables.append(lumen_table(branch, lumens[-1], tubes[branch.name]))
    lumen = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=LUMEN_COLUMNS)
    ostia = ostia_table(found, wall, bool(limbs), edits.ostia)
    edge = fabric_edge(device, edits.fabric_edge)
    seals = seals_table(scan, device, walls, edge)
    neck = neck_table(wall, body.tube, axis_through(course), edge, seals["length_mm"][0], ostia)
    end = wall.axis.along[-1] if limbs else wall.along_of(body.centreline[-1]).item()
    sac = sac_table(wall, body.tube, (neck["along_mm"][0], end), ostia)
    notes = (*_notes(scan, wall, sac.iloc[0], neck.iloc[0], ostia), *narrowings(lumen))
    progress(1.0, STEP)
    return VesselMeasures(
        sac, neck, profile_table(wall), ostia, seals, lumen, tuple(walls), tuple(lumens), notes
    )


def _check(volumes: VolumeSequence, device: Device) -> None:
    check_scan(volumes)
    if not isinstance(device, Device):
        raise InputError(f"The device is what find_device gives, not {type(device).__name__}.")
    if volumes.units != "mm" or not may_be_ct(volumes):
        raise InputError("The vessel is measured only in a CT that states its voxel size.")
    if device.phase >= volumes.n_phases or not volumes.holds_most(device.branches[0].centreline):
        raise InputError("The device lies outside the scan, so it was found in another one.")


def _own_outline(labels: LabelVolume, volumes: VolumeSequence, device: Device) -> Labelled:
    check_is_labels(labels)
    placed = labels.on_grid_of(volumes)  # refuses the labels of another scan
    labels = labels if labels.volumes.units == volumes.units else placed
    voxels = labels.volumes.volume(device.phase if labels.volumes.n_phases > 1 else 0)
    under = labels.at(np.concatenate([each.centreline for each in device.branches]), device.phase)
    crossed, counts = np.unique(under[under > 0], return_counts=True)
    values = {value for value, label in labels.legend.items() if VESSEL_WORDS.search(label.name)}
    values |= set(crossed[counts > 0.05 * len(under)].tolist())
    # Labels with no names, such as one for the lumen and one for the thrombus around it.
    body = courses.body_of(device).tube
    wall = body.wall(body.along[::4], np.arange(0, 2 * np.pi, 0.3))
    around = labels.at(wall + 0.25 * (wall - wall.mean(1, keepdims=True)), device.phase)
    surrounding = (np.all(around == around[:, :1], axis=1) * around[:, 0]).tolist()
    mask = np.isin(voxels, list((values | set(surrounding)) - {0}))
    if not mask.any():
        raise InputError(
            "No label lies around the graft. Give labels of the aorta or the sac in this scan."
        )
    return Labelled(mask, labels.volumes.affine)


def _nearest_line(polygon: np.ndarray, lines: dict[str, np.ndarray]) -> str:
    """The aorta, unless the polygon lies beyond its end."""
    middle, aorta = polygon.mean(0), axis_through(lines[courses.AORTA])
    if aorta.places(middle[None]).along[0] < aorta.along[-1] + 1:
        return courses.AORTA
    return min(lines, key=lambda name: np.linalg.norm(lines[name] - middle, axis=1).min())


def _notes(
    scan: Surroundings, wall: Outline, sac: pd.Series, neck: pd.Series, ostia: pd.DataFrame
) -> Iterator[str]:
    if not sac["aneurysm"]:
        yield "No aneurysm was found: the outer wall follows the graft."
    if not scan.has_contrast:
        yield "The blood has no contrast, so there is no lumen, and only stented ostia are found."
    bridged = 100 * wall.bridged[wall.axis.station_at(sac["along_mm"])].mean()
    if bridged > MUCH_BRIDGED:
        yield f"{bridged:.0f}% of the widest section shows no border and {WAS_BRIDGED}. Check it."
    stretch = (wall.axis.along >= sac["from_mm"]) & (wall.axis.along <= sac["to_mm"])
    if not scan.holds(wall.points[stretch]).all():
        yield f"{OUT_OF_THE_SCAN}, so its diameter and volume may be too small."
    if neck["fabric_edge_from"] in ("ring heights", "top of the wire"):
        yield (
            f"{UNMARKED_EDGE}, so it was placed by the {neck['fabric_edge_from']}. "
            "Check it: the proximal seal starts there."
        )
    renal = ostia["name"][ostia["name"].str.endswith("renal")]
    if len(renal) == 1:
        yield f"Only the {renal.iloc[0]} artery was found. {ONE_RENAL}."
