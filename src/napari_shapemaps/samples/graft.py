"""The shape and motion of a synthetic stent-graft in the aortic arch, in LPS millimetres."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

RING_RADIUS = 14.0
RING_HEIGHT = 13.0
RING_PITCH = 19.5
"""Along the centreline. On the inside of the arch this brings the rings into touch."""
CROWNS = 6

ARCH_CENTRE = np.array([8.0, -32.0, -118.0])
ARCH_RADIUS = 45.0
BACKWARDS = np.array([0.5, np.sqrt(0.75), 0.0])
"""The arch runs from the patient's right front to the left of the spine."""
UP = np.array([0.0, 0.0, 1.0])
SIDEWAYS = np.cross(UP, BACKWARDS)
FIRST_RING = 50.0
"""Length of the centreline from the start of the arch to the first ring."""


def centreline(length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions and directions at these lengths from the start of the arch, in flow order."""
    on_arch = np.clip(length, 0, np.pi * ARCH_RADIUS)
    angle = on_arch[..., None] / ARCH_RADIUS
    direction = np.sin(angle) * BACKWARDS + np.cos(angle) * UP
    outwards = np.sin(angle) * UP - np.cos(angle) * BACKWARDS
    straight = (length - on_arch)[..., None] * direction
    return ARCH_CENTRE + ARCH_RADIUS * outwards + straight, direction


def nearest_length(points: np.ndarray) -> np.ndarray:
    """Where along the centreline these points lie."""
    back, up = (points - ARCH_CENTRE) @ BACKWARDS, points[..., 2] - ARCH_CENTRE[2]
    straight = np.where(back < 0, up, np.pi * ARCH_RADIUS - up)
    return np.where(up > 0, np.arctan2(up, -back) * ARCH_RADIUS, straight)


@dataclass(frozen=True)
class Graft:
    """Zigzag rings that follow the heartbeat, each with a sway, tilt and pulse of its own."""

    twist: np.ndarray
    """(ring,): the angle of each ring's first crown."""
    shift: np.ndarray
    """(phase, ring, 3)."""
    tilt: np.ndarray
    """(phase, ring, 3), as rotation vectors."""
    swell: np.ndarray
    """(phase, ring): change of radius."""

    @classmethod
    def random(cls, rng: np.random.Generator, phases: int, rings: int, motion: float) -> Self:
        """`motion` scales every movement; at 1 the wire travels two to three millimetres."""
        time = np.arange(phases) / phases
        delay = 0.2 + 0.01 * np.arange(rings)
        systole = np.exp(2 * (np.cos(2 * np.pi * (time[:, None] - delay)) - 1))
        heartbeat = systole[..., None] * [0.7, -0.9, -0.8] + 0.3 * _cycles(rng, time, 1)
        return cls(
            twist=rng.uniform(0, 2 * np.pi, rings),
            shift=motion * (heartbeat + 0.3 * _cycles(rng, time, rings)),
            tilt=motion * np.radians(0.9) * _cycles(rng, time, rings),
            swell=motion * systole * rng.uniform(0.25, 0.5, rings),
        )

    @property
    def lengths(self) -> np.ndarray:
        """Where each ring sits along the centreline."""
        return FIRST_RING + RING_PITCH * np.arange(len(self.twist))

    def wire(self, ring: np.ndarray, angle: np.ndarray) -> np.ndarray:
        """Trajectories (phase, point, 3) of the wire at these angles around these rings."""
        centre, along = centreline(self.lengths[ring])
        radial = np.cos(angle)[:, None] * SIDEWAYS
        radial += np.sin(angle)[:, None] * np.cross(along, SIDEWAYS)
        # Straight struts joined by rounded crowns.
        zigzag = np.arcsin(0.97 * np.cos(CROWNS * (angle - self.twist[ring]))) / np.arcsin(0.97)
        offsets = (RING_RADIUS + self.swell[:, ring, None]) * radial
        offsets += RING_HEIGHT / 2 * zigzag[:, None] * along
        turns = Rotation.from_rotvec(self.tilt[:, ring].reshape(-1, 3))
        turned = turns.apply(offsets.reshape(-1, 3)).reshape(offsets.shape)
        return centre + self.shift[:, ring] + turned


def _cycles(rng: np.random.Generator, time: np.ndarray, count: int) -> np.ndarray:
    """Smooth closed paths (phase, count, 3) with a spread of about 1 along each axis."""
    harmonic = np.arange(1, 4)
    start = rng.uniform(0, 1, (count, 3, len(harmonic)))
    size = rng.uniform(0.6, 1.6, start.shape) / harmonic
    return (size * np.cos(2 * np.pi * (harmonic * time[:, None, None, None] + start))).sum(-1)
