"""The wire of a synthetic device, laid out on its vessels' walls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_shapemaps.samples.devices.choices import FollowUp, Patient
from napari_shapemaps.samples.devices.vessels import GATE, STATION_STEP, Vessel, between, spaced

WIRE_STEP = 0.25
"""Millimetres between the points of a wire."""
INNER_COMPONENT = 0.8
"""Millimetres by which a component lies inside the one that it is pushed into."""
OVERLAP = 20.0
EXTENSION = 25.0
BODY_RADII, LIMB_RADIUS = {"abdominal": 13, "thoracic": 15.5, "tube": 11}, 6.5
"""For which the patterns are sized, in millimetres."""


@dataclass(frozen=True)
class Strand:
    """One piece of wire. It is sewn to the wall at `along`, and is stiff for `lift` from there."""

    branch: int
    component: int
    along: np.ndarray
    lift: np.ndarray
    angle: np.ndarray
    inset: np.ndarray
    """How far inside the wall each point lies."""
    thickness: float = 0.0
    is_ring: bool = False


@dataclass(frozen=True)
class Weave:
    """The measurements of one pattern of wire, in millimetres."""

    crowns: int
    height: float
    pitch: float
    sharpness: float
    """Near 1 for straight struts with tight bends, and near 0 for a sine wave."""

    def wave(self, angle: np.ndarray) -> np.ndarray:
        folded = np.arcsin(self.sharpness * np.cos(self.crowns * angle))
        return self.height / 2 * folded / np.arcsin(self.sharpness)


def weave(patient: Patient, radius: float) -> Weave:
    """The patient's pattern, sized for a vessel of this radius."""
    rng = np.random.default_rng([patient.seed, 3])
    crowns, tall, gap = int(rng.integers(5, 8)), rng.uniform(0.9, 1.15), rng.uniform(2.2, 3.5)
    if patient.pattern == "hoop":
        return Weave(0, 0, gap + (2.5 if patient.packing == "apart" else 0.5), 0.5)
    if patient.pattern == "lattice":
        return Weave(round(0.75 * radius) + 1, 6 * tall, 6 * tall, 0.995)
    if patient.pattern == "saddle":
        crowns, height, sharpness = 2, 0.6 * radius * tall, 0.1
    elif patient.pattern == "helix":
        crowns, height, sharpness = round(0.55 * radius) + 2, 5 * tall, 0.9
    elif patient.pattern == "z-stent":
        crowns, height, sharpness = crowns + (4 if radius > 9 else 1), 14 * tall, 0.9
    else:
        crowns, height, sharpness = crowns - (radius < 9), (3 + 0.68 * radius) * tall, 0.975
    gaps = {"apart": gap, "touching": 0.5, "nested": -0.25 * height}
    return Weave(crowns, height, height + gaps[patient.packing], sharpness)


def body_length(patient: Patient) -> float:
    """Millimetres of the first branch that the device covers, which hold whole rows of wire."""
    pattern = weave(patient, BODY_RADII[patient.design])
    steps = patient.rings - (patient.pattern != "helix")
    if patient.design != "tube":
        wanted = GATE if patient.design == "abdominal" else 180
        steps = round((wanted - pattern.height) / pattern.pitch)
    return max(steps * pattern.pitch + pattern.height, 1)


def strands(patient: Patient, follow_up: FollowUp, branches: list[Vessel]) -> list[Strand]:
    """All the wire, in an order that is the same at every visit, with any extension last."""
    rng = np.random.default_rng([patient.seed, 4])
    found: list[Strand] = []
    for branch, vessel in enumerate(branches):
        radius = LIMB_RADIUS if branch else BODY_RADII[patient.design]
        pattern, length = weave(patient, radius), vessel.length
        spans = [(0.0, length)]
        if vessel is branches[-1]:
            shared = min(OVERLAP, length / 3)
            if patient.telescoped:
                spans = [(0, (length + shared) / 2), ((length - shared) / 2, length)]
            if follow_up.extension:
                spans.append((length - shared, length + EXTENSION))
        for component, (first, last) in enumerate(spans, 1):
            for along, lift, angle in _courses(rng, patient, pattern, first, last):
                even = spaced(np.c_[radius * angle, along + lift], WIRE_STEP)[:-1]
                depth = 1 if branch else along.mean() / length / (2 if len(branches) > 1 else 1)
                found.append(
                    Strand(
                        branch,
                        component,
                        vessel.start + between(along, even),
                        between(lift, even),
                        between(angle, even),
                        np.full(len(even), INNER_COMPONENT * (component - 1)),
                        float(np.interp(depth, [0.2, 0.9], patient.wire)),
                        patient.pattern not in ("helix", "lattice"),
                    )
                )
    return found


def _courses(
    rng: np.random.Generator, patient: Patient, pattern: Weave, first: float, last: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The `along`, `lift` and `angle` of each strand of a component."""
    rows = max(int((last - first - pattern.height) / pattern.pitch + 1e-6) + 1, 1)
    twist, top = rng.uniform(0, 2 * np.pi), first + pattern.height / 2
    if patient.pattern == "helix":
        turns = max(rows - 1, 1)
        angle = np.linspace(0, 2 * np.pi * turns, 1500 * turns)
        yield top + pattern.pitch * angle / (2 * np.pi), pattern.wave(angle), angle + twist
        return
    angle = np.linspace(0, 2 * np.pi, 1500)
    mirrored = patient.pattern == "lattice" or patient.packing == "touching"
    for row in range(rows):
        middle = np.full(len(angle), top + row * pattern.pitch)
        lift = pattern.wave(angle) * (-1 if mirrored and row % 2 else 1)
        if patient.pattern == "lattice":
            yield middle + lift, 0 * lift, angle + twist
        elif patient.pattern == "z-stent":
            yield middle, lift * rng.uniform(0.85, 1), _unevenly(rng, angle) + twist
        else:
            yield middle, lift, angle + twist + rng.normal(0, 0.04)


def _unevenly(rng: np.random.Generator, angle: np.ndarray) -> np.ndarray:
    """The angles, crowded here and spread there by about a third."""
    orders = np.arange(1, 5)
    waves = np.sin(orders * angle[:, None] + rng.uniform(0, 2 * np.pi, len(orders)))
    return angle + waves @ (rng.uniform(0.05, 0.2, len(orders)) / orders)


def plaques(patient: Patient, follow_up: FollowUp, branches: list[Vessel]) -> list[Strand]:
    """Patches of calcium in the wall, as clouds of specks. They stay put when the device slides."""
    rng = np.random.default_rng([patient.seed, 5])
    found = []
    for branch, vessel in enumerate(branches):
        for _ in range(round(patient.calcium * vessel.length / 100)):
            size = rng.uniform(1.5, 4, 2)
            specks = size * rng.triangular(-1.5, 0, 1.5, (int(30 * size.prod()), 2))
            along = vessel.start - follow_up.migration + rng.uniform(0, vessel.length)
            angle = rng.uniform(0, 2 * np.pi) + specks[:, 1] / (9 if branch else 15)
            outside = np.interp(along / STATION_STEP, range(len(vessel.sac)), vessel.sac)
            inset = rng.uniform(-0.6, 0.6, len(angle)) - outside
            found.append(Strand(branch, 1, along + specks[:, 0], 0 * angle, angle, inset))
    return found


def markers(patient: Patient, wires: list[Strand]) -> list[Strand]:
    """Single points, sewn to the wire at both ends of each component."""
    rng = np.random.default_rng([patient.seed, 6])
    found = []
    for part in dict.fromkeys((wire.branch, wire.component) for wire in wires):
        own = [wire for wire in wires if (wire.branch, wire.component) == part]
        for wire, sign, count in ((own[0], 1, 3 if part == (0, 1) else 1), (own[-1], -1, 1)):
            turn = (sign * (wire.angle - wire.angle[0 if sign > 0 else -1])) / (2 * np.pi)
            for share in (rng.uniform(0, 0.9) + np.arange(count)) / count:
                at = [np.abs(turn - share).argmin()]
                found.append(
                    Strand(*part, wire.along[at], wire.lift[at], wire.angle[at], wire.inset[at])
                )
    return found if patient.markers else []
