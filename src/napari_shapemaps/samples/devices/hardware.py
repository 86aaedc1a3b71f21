"""Metal in a synthetic patient that is no part of the device, and stands still."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_shapemaps.samples.devices.anatomy import Vertebra
from napari_shapemaps.samples.devices.choices import Patient
from napari_shapemaps.samples.devices.vessels import curve
from napari_shapemaps.samples.devices.wirework import WIRE_STEP
from napari_shapemaps.vectors import frame_of, moved, unit

# Hounsfield units times square millimetres of section.
STEEL_WIRE, PLATINUM_COIL, TITANIUM_SCREW = 6_500, 9_000, 140_000
SCREW_RADIUS, NEST_RADIUS = 2.5, 4.0
GRAIN = 0.5
"""Millimetres between the points that fill a thick piece: less than any scanner resolves."""


class Hardware(NamedTuple):
    """One piece of metal."""

    kind: str
    line: np.ndarray
    weight: float
    """Hounsfield units times square millimetres of section."""
    radius: float = 0.0

    def grains(self) -> tuple[np.ndarray, np.ndarray]:
        """Points that fill it, and the mass of each in HU mm³."""
        steps = np.arange(-self.radius, self.radius + GRAIN / 2, GRAIN)
        section = np.array([(a, b) for a in steps for b in steps if np.hypot(a, b) <= self.radius])
        across = section @ frame_of(unit(self.line[-1] - self.line[0]))[:2]
        points = (self.line[:, None] + across).reshape(-1, 3)
        return points, np.full(len(points), self.weight * WIRE_STEP / len(section))


def hardware(patient: Patient, body: np.ndarray, vertebrae: list[Vertebra]) -> list[Hardware]:
    """What the patient has, around a device whose body has the centreline `body`."""
    return [
        *(_wires_and_lead(patient, body) if patient.other_metal else ()),
        *(_coils(patient, body) if patient.coils else ()),
        *(_screws(body, vertebrae) if patient.screws else ()),
    ]


def _wires_and_lead(patient: Patient, body: np.ndarray) -> Iterator[Hardware]:
    """Two twisted sternal wires in front of the device, and a lead to its right."""
    rng = np.random.default_rng([patient.seed, 9])
    low, high = body.min(0) - 12, body.max(0) + 12
    front = -133 if patient.in_chest else low[1] - 32
    loop = [(2, -15, 1), (-1, -9, 0), (-14, -6, 0), (-15, 5, 1), (0, 8, 2), (15, 5, 1),
            (14, -6, 0), (1, -9, 0), (-2, -15, -1)]  # fmt: skip
    for level in high[2] - 12 - np.array([0, 22]):
        knots = rng.normal(loop, 0.5) + np.array([0, front, level])
        yield Hardware("sternal wire", curve(knots, WIRE_STEP), STEEL_WIRE)
    heights = np.linspace(high[2], max(low[2], high[2] - 130), 4)
    course = np.c_[low[0] - [20, 26, 24, 19], low[1] + [25, 18, 8, -4], heights]
    yield Hardware("lead", curve(rng.normal(course, 1, course.shape), WIRE_STEP), STEEL_WIRE)


def _coils(patient: Patient, body: np.ndarray) -> Iterator[Hardware]:
    """Tangles on either side of the body's far end, a few millimetres clear of its wire."""
    rng = np.random.default_rng([patient.seed, 12])
    for side, station in ((1, -1), (-1, -len(body) // 8)):
        along = unit(body[station] - body[station - 1])
        outward = unit(np.cross(along, np.cross([side, -0.6, 0], along)))
        knots = NEST_RADIUS * unit(rng.normal(size=(24, 3))) + body[station] + 26 * outward
        yield Hardware("coil", curve(knots, WIRE_STEP), PLATINUM_COIL)


def _screws(body: np.ndarray, vertebrae: list[Vertebra]) -> Iterator[Hardware]:
    level = np.argmin([abs(each.pose[2, 3] - body[:, 2].mean()) for each in vertebrae[:-1]])
    for side in (-1, 1):
        heads = []
        for vertebra in vertebrae[level : level + 2]:
            deep = vertebra.half_size[1]
            ends = moved(vertebra.pose, np.array([(13 * side, deep + 24, 4), (6 * side, -8, 4)]))
            heads.append(ends[0])
            yield Hardware("screw", curve(ends, WIRE_STEP), TITANIUM_SCREW, SCREW_RADIUS)
        yield Hardware("rod", curve(np.array(heads), WIRE_STEP), TITANIUM_SCREW, SCREW_RADIUS)
