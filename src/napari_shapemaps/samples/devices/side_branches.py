"""The arteries that bridging stents keep open."""

from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from napari_shapemaps.samples.devices.choices import Patient
from napari_shapemaps.samples.devices.vessels import STATION_STEP, Vessel, curve, untwisted
from napari_shapemaps.vectors import unit

PROTRUSION = 3.0
"""Millimetres by which a bridging stent reaches through a fenestration, into the body."""
CUFF = 16.0
"""Millimetres for which a bridging stent in a cuff runs beside its parent."""
STRAIN, WALL = 0.01, 1.0


class Artery(NamedTuple):
    depth: float
    """Millimetres from the top of its parent's device to where its stent begins."""
    heading: tuple[float, float, float]
    radius: float
    descent: float
    """Millimetres that it runs along its parent for each one that it leads away."""


def side_branches(patient: Patient, branches: list[Vessel]) -> list[Vessel]:
    """Those of the patient's design, in order along the device. They slide with their parent."""
    rng = np.random.default_rng([patient.seed, 13])
    if patient.design == "iliac branch":
        parent = branches[rng.integers(1, 3)]
        medial = -np.sign(parent.line[-1, 0])
        arteries = [Artery(parent.length - 36, (medial, 0.2, 0), 3.8, 0.8)]
    elif patient.design in ("fenestrated", "branched"):
        parent, top = branches[0], 16 if patient.design == "fenestrated" else 30
        # The superior mesenteric artery, then the right and the left renal one.
        arteries = [
            Artery(top, (0.1, -1, 0), 3.8, 0.7),
            Artery(top + 12, (-1, -0.15, 0), 3.0, 0.25),
            Artery(top + 18, (1, 0.1, 0), 3.0, 0.2),
        ]
    else:
        return []
    return [
        _leaving(rng, patient, parent, artery, f"side branch {letter}")
        for artery, letter in zip(arteries, ascii_uppercase, strict=False)
    ]


def _leaving(
    rng: np.random.Generator, patient: Patient, parent: Vessel, artery: Artery, name: str
) -> Vessel:
    along = parent.start + artery.depth + rng.uniform(-2, 2)
    station = round(along / STATION_STEP)
    tangent, wide = unit(parent.line[station + 1] - parent.line[station - 1]), parent.wide[station]
    outward = unit(np.cross(tangent, np.cross(rng.normal(artery.heading, 0.1), tangent)))
    angle = np.arctan2(outward @ np.cross(tangent, wide), outward @ wide)
    radius, length = artery.radius * rng.uniform(0.9, 1.1), rng.uniform(24, 32)
    descent = artery.descent * rng.uniform(0.7, 1.3)

    def beside(ahead: float, clear: float) -> np.ndarray:
        """The point that lies `clear` outside the parent's wall, `ahead` further along it."""
        at = station + round(ahead / STATION_STEP)
        wall = parent.radii[at] * (1 + parent.ovality / 2 * np.cos(2 * angle))
        return parent.line[at] + (wall + clear) * outward

    fenestrated = patient.design == "fenestrated"
    if fenestrated:
        knots, start = [beside(0, clear) for clear in (-6, 0, 5)], 6 - PROTRUSION
    else:
        clear = radius + 0.5
        knots = [beside(-9, -2), *(beside(ahead, clear) for ahead in np.linspace(0, CUFF, 4))]
        knots.append(knots[-1] + 8 * tangent + 4 * outward)
        start, length = float(np.linalg.norm(knots[1] - knots[0])), length + CUFF
    away = unit(outward + descent * tangent)
    line = curve(np.array([*knots, knots[-1] + 14 * away, knots[-1] + 40 * away]), STATION_STEP)
    return Vessel(
        name,
        line,
        radii=np.full(len(line), radius),
        strains=np.full(len(line), STRAIN * patient.motion),
        sac=np.full(len(line), WALL),
        start=start,
        length=length,
        filled=(-np.inf, np.inf),
        wide=untwisted(line, rng.normal(size=3)),
        ovality=0,
        role="side branch",
        parent=parent.name,
        fenestration=(station * STATION_STEP, angle) if fenestrated else None,
    )
