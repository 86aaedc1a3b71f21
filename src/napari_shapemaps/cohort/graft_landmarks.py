"""A device and its sac as landmarks that correspond between patients.

A landmark is the point of a wall at one share of a tube's length and one hour of the clock.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from napari_shapemaps.cohort.jobs import Record
from napari_shapemaps.device import Device, Tube
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.study import Study
from napari_shapemaps.vessel import VesselMeasures

HOURS = np.arange(1, 13)
"""Around a section: 12 o'clock is anterior, and 3 o'clock the patient's left."""
SECTIONS = {"body": 10, "left limb": 10, "right limb": 10, "sac": 16}
"""Along each part. They lie about a radius apart, which is as tightly as a tube can bend."""

Walls = Mapping[str, np.ndarray]
"""For each part, (section, hour, 3) from proximal to distal."""


def graft_shapes(study: Study) -> Record:
    """The `layout`, and the walls of the `device` and the `sac` as lists, or why there are none."""
    device = study.need_device()
    shapes: Record = {"layout": _layout(device)}
    for subject, walls_of in (("device", _device_walls), ("sac", _sac_walls)):
        try:
            _check_is_placed(study, shapes["layout"])
            shapes[subject] = {part: at.round(2).tolist() for part, at in walls_of(study).items()}
        except InputError as refusal:
            shapes[subject] = str(refusal)
    return shapes


def as_specimens(patients: Mapping[str, Walls]) -> LandmarkSequence:
    """The walls of patients who have the same parts, as one mesh. Its labels count the parts."""
    parts = [*next(iter(patients.values()))]
    rows = [(part, section + 1) for part in parts for section in range(SECTIONS[part])]
    corners = np.arange(len(rows) * len(HOURS)).reshape(len(rows), -1)
    upper = corners[[section < SECTIONS[part] for part, section in rows]]
    beside, below = np.roll(upper, -1, 1), len(HOURS)
    faces = np.array([[upper, upper + below, beside], [beside, upper + below, beside + below]])
    return LandmarkSequence(
        np.array(
            [np.vstack([own[part] for part in parts]).reshape(-1, 3) for own in patients.values()]
        ),
        [f"{part} {section}, {hour} o'clock" for part, section in rows for hour in HOURS],
        "mm",
        np.repeat([parts.index(part) + 1 for part, _ in rows], len(HOURS)),
        [*patients],
        "specimens",
        faces=np.moveaxis(faces, 1, -1).reshape(-1, 3),
    )


def _layout(device: Device) -> str:
    """Side branches are not modelled, but a body that has them starts at another level."""
    roles = [branch.role for branch in device.branches]
    trunk = {(1, 0): "tube", (1, 2): "bifurcated"}.get((roles.count("body"), roles.count("limb")))
    return "branched " * ("side branch" in roles) + trunk if trunk else ""


def _check_is_placed(study: Study, layout: str) -> None:
    if not layout:
        raise InputError("The device is neither one tube nor a body with two limbs.")
    if study.length_units != "mm" or study.orientation_assumed:
        raise InputError("The scan does not state its voxel size or how the patient lies.")
    if study.need_device().reaches_edge:
        raise InputError("The device reaches the edge of the scan.")  # where the sac ends, too


def _device_walls(study: Study) -> Walls:
    device = study.need_device()
    (body,), limbs = (
        [b.tube for b in device.branches if b.role == role] for role in ("body", "limb")
    )
    limbs.sort(key=lambda limb: -limb.centreline[-1, 0])  # limbs may cross, so their ends tell
    tubes = zip(("body", "left limb", "right limb"), (body, *limbs), strict=False)
    return {part: _sections(tube, SECTIONS[part]) for part, tube in tubes}


def _sac_walls(study: Study) -> Walls:
    """From the fabric's edge, which every scan has, and not from the renal arteries."""
    vessel: VesselMeasures | None = study.vessel
    if vessel is None or not vessel.has_aneurysm:
        raise InputError("No aneurysm was outlined.")
    if vessel.doubts("sac"):
        raise InputError("The sac's outline is in doubt, or reaches out of the scan.")
    wall = vessel.walls[0]
    axis = wall.axis.between(vessel.neck["along_mm"].iloc[0], vessel.sac["to_mm"].iloc[0])
    rays = _sections(replace(axis, radii=np.ones(len(axis.radii))), SECTIONS["sac"])
    centres = rays.mean(1, keepdims=True)
    return {"sac": centres + wall.lookup(wall.radii, rays)[0][..., None] * (rays - centres)}


def _sections(tube: Tube, count: int) -> np.ndarray:
    """In rotation-minimising frames, turned once so that they best fit the patient's axes.

    Where an arch runs backwards, no direction across it is anterior, but the left still tells. The
    clock that names crowns twists there with the arch's obliquity, which would pass for shape.
    """
    across, descending = tube.frames[:, 0] + 1j * tube.frames[:, 1], -tube.frames[:, 2, 2]
    noon = np.angle(np.sum(1j * across[:, 0] - descending * across[:, 1]))
    return tube.wall(np.linspace(0, tube.along[-1], count), noon - 2 * np.pi * HOURS / len(HOURS))
