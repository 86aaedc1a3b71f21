"""What stands still in a synthetic patient, as a list of solids to draw one over another."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.samples.devices.choices import Patient
from napari_shapemaps.samples.devices.vessels import curve
from napari_shapemaps.vectors import moved, unit

# Hounsfield units.
AIR, LUNG, FAT, MUSCLE, DISC, MARROW, CORTEX = -1000, -830, -85, 48, 85, 190, 900
CORTEX_THICKNESS = 1.2
BODY_CENTRE = np.array([0.0, -35.0, 0.0])
BODY_HALF_SIZE = (165.0, 115.0, 2000.0)
LEVELS = range(-10, 7)
"""The vertebrae, counted upwards from the one beside the top of a graft."""
VALVE_LEVEL = -4
"""The one beside the inflow of a valve frame."""


@dataclass(frozen=True)
class Solid:
    """An ellipsoid, or a drum: an elliptical cylinder along its own z."""

    centre: np.ndarray
    half_size: tuple[float, float, float]
    value: float
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Its own x, y and z, as columns."""
    is_drum: bool = False
    waist: float = 0.0
    """Millimetres by which a drum is narrower in its middle."""
    mottle: tuple[float, float] = (0.0, 1.0)
    """The spread of its texture in Hounsfield units, and the texture's size in millimetres."""
    inset: float = 0.0
    """How far below its surface the drawing stops."""

    def moved(self, pose: np.ndarray) -> "Solid":
        return replace(self, centre=moved(pose, self.centre), axes=pose[:3, :3] @ self.axes)


def rigid(
    turn: np.ndarray | tuple[float, ...], shift: np.ndarray | tuple[float, ...]
) -> np.ndarray:
    """The 4x4 matrix of a rotation vector in degrees, followed by a shift."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn, degrees=True).as_matrix(), shift
    return pose


@dataclass(frozen=True)
class Vertebra:
    pose: np.ndarray
    """From its own frame, whose origin is the middle of its body, to the patient's."""
    half_size: tuple[float, float, float]
    parts: list[Solid]


def spine(patient: Patient, bend: float) -> list[Vertebra]:
    """Unlike vertebrae from the lowest up, each turned by `bend` degrees against the next."""
    rng = np.random.default_rng([patient.seed, 7])
    scale = 0.8 if patient.in_chest else 1.0
    sizes = scale * rng.uniform([19, 14, 11], [24, 17, 14], (len(LEVELS), 3))
    hinge = bend * unit(np.array([1, rng.normal(0, 0.5), 0]))
    poses, unbent = [np.eye(4)], [np.eye(4)]
    for below, above in pairwise(sizes[:, 2] + scale * rng.uniform(2.5, 4, len(sizes))):
        turn = rng.normal(0, [0.7, 0.7, 2])
        onward = rigid((0, 0, 0), (*rng.normal(0, 0.5, 2), above))
        poses.append(poses[-1] @ rigid(hinge + turn, (0, 0, below)) @ onward)
        unbent.append(unbent[-1] @ rigid(turn, (0, 0, below)) @ onward)
    top = LEVELS.index(VALVE_LEVEL if patient.design == "valve" else 0)
    anchor = rigid((0, 0, 0), (0, 0, rng.uniform(-8, 8))) @ np.linalg.inv(unbent[LEVELS.index(0)])
    anchor = anchor @ unbent[top] @ np.linalg.inv(poses[top])
    return [
        Vertebra(anchor @ pose, tuple(size), list(_vertebra(rng, *size)))
        for pose, size in zip(poses, sizes, strict=True)
    ]


def _vertebra(rng: np.random.Generator, wide: float, deep: float, tall: float) -> Iterator[Solid]:
    yield Solid(np.zeros(3), (wide, deep, tall), CORTEX, is_drum=True, waist=rng.uniform(1.5, 3))
    back = np.array([0, deep + 17, -2])
    yield _rod(back - [0, 3, 0], back + rng.normal([0, 24, -9], 2), 3, 7)
    for side in (-1, 1):
        root = np.array([side * 11.5, deep + 7, 3])
        yield _rod(np.array([side * 9, deep - 8, 4]), root + np.array([0, 4, 0]), 4, 6)
        yield _rod(root, back, 3.2, 8)
        yield _rod(root, root + rng.normal([side * 21, 7, 1], 2), 3.2, 4.5)
        yield Solid(root + np.array([side, 5, 11]), (4.5, 4.5, 8), CORTEX)
        spur = rng.uniform(0.2, 1.3)
        rim = np.array([side * wide * np.cos(spur), -deep * np.sin(spur), side * (tall - 2)])
        yield Solid(rim, tuple(rng.uniform(1.5, 4, 3)), CORTEX)


def _rod(start: np.ndarray, stop: np.ndarray, wide: float, tall: float) -> Solid:
    """A bone from `start` to `stop`, rounded off beyond both."""
    along = unit(stop - start)
    across = unit(np.cross([0, 0, 1], along))
    axes = np.c_[along, across, np.cross(along, across)]
    length = float(np.linalg.norm(stop - start))
    return Solid((start + stop) / 2, (0.6 * length + 2, wide, tall), CORTEX, axes)


def anatomy(patient: Patient, vertebrae: list[Vertebra]) -> list[Solid]:
    """Soft tissue, then the outside of every bone, then the marrow."""
    rng = np.random.default_rng([patient.seed, 8])
    chest = patient.in_chest
    bones = [part.moved(vertebra.pose) for vertebra in vertebrae for part in vertebra.parts]
    for vertebra in vertebrae[3 if chest else LEVELS.index(2) :]:
        bones += [part.moved(vertebra.pose) for part in _ribs(rng)]
    bones += [Solid(np.array([0, -133, -50]), (16, 6, 90), CORTEX)] if chest else _pelvis(rng)
    discs = [
        Solid(np.zeros(3), (wide - 1, deep - 1, tall + 6), DISC, is_drum=True).moved(vertebra.pose)
        for vertebra in vertebrae
        for wide, deep, tall in [vertebra.half_size]
    ]
    return [
        *_soft_tissue(rng, chest),
        *discs,
        *(replace(bone, mottle=(70, 4)) for bone in bones),
        *(replace(bone, value=MARROW, mottle=(55, 1.5), inset=CORTEX_THICKNESS) for bone in bones),
    ]


def _soft_tissue(rng: np.random.Generator, chest: bool) -> Iterator[Solid]:
    def organ(centre: tuple[float, ...], half_size: tuple[float, ...], value: float) -> Solid:
        wide, deep, tall = half_size * rng.uniform(0.92, 1.08, 3)
        return Solid(rng.normal(centre, 1.5), (wide, deep, tall), value)

    skin = Solid(BODY_CENTRE, BODY_HALF_SIZE, FAT, is_drum=True)
    yield from (skin, replace(skin, value=MUSCLE, inset=9))
    yield replace(skin, inset=24, mottle=(14, 4))
    for side in (-1, 1):
        yield organ((side * 26, 48, -60), (24, 22, 600), MUSCLE)
        if chest:
            yield replace(organ((side * 84, -28, -70), (50, 72, 150), LUNG), mottle=(60, 2.5))
        else:
            yield organ((side * 39, -2, -110), (15, 18, 170), MUSCLE)
            yield organ((side * 76, 8, 0), (24, 27, 52), 150)
    if chest:
        yield organ((12, -78, -115), (55, 42, 55), 130)
        yield organ((-14, -42, 40), (8, 8, 95), AIR)
        return
    yield organ((-32, -34, 0), (12, 9, 170), 90)
    yield organ((-65, -55, 95), (70, 65, 65), 95)
    for _ in range(30):
        centre = (rng.choice([-1, 1]) * rng.uniform(45, 90), *rng.uniform([-90, -200], [-50, 20]))
        bowel = organ(centre, tuple(rng.uniform(9, 17, 3)), 35)
        yield bowel
        if rng.random() < 0.3:
            yield replace(bowel, value=AIR, inset=4)


def _ribs(rng: np.random.Generator) -> Iterator[Solid]:
    for side in (-1, 1):
        knots = [(20, 14, 6), (58, 42, 2), (118, 16, -12), (141, -40, -28), (108, -98, -44)]
        line = curve(rng.normal(knots, 1, (len(knots), 3)) * np.array([side, 1, 1]), 7)
        yield from (_rod(*ends, 3.6, 6) for ends in zip(line, line[3:], strict=False))


def _pelvis(rng: np.random.Generator) -> list[Solid]:
    bones = [Solid(np.array([0, 14, -205]), (52, 18, 38), CORTEX)]
    for side in (-1, 1):
        axes = rigid(rng.normal([0, side * 14, -side * 48], 2), (0, 0, 0))[:3, :3]
        bones.append(Solid(np.array([side * 88, -8, -180]), (62, 7, 58), CORTEX, axes))
        bones.append(Solid(np.array([side * 88, -42, -262]), (23, 23, 23), CORTEX))
    return bones
