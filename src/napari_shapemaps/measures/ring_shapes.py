"""Recognise a ring-shaped segment, and tell its pulsation from its rigid motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.vectors import cylindrical, harmonics, lengths

MIN_LANDMARKS = 8
MIN_FOR_OVAL = 12
"""With fewer landmarks, an oval would fit anything."""
MAX_ROUGHNESS = 0.07
"""Scatter about the outline, as a share of the radius. A square has about 0.11."""
MAX_OVALITY = 0.3
"""The most that the outline departs from a circle, as a share of the radius."""
MAX_GAP = np.radians(130)
"""Between neighbouring landmarks. Round a wider one, an arc would pass for a ring."""
MAX_HEIGHT = 3.0
"""In radii. Anything taller is a tube."""
MAX_STEPS = 12
MIN_MEMBERS = 0.88
"""The share of a segment that must lie on the ring; the rest are strays."""


@dataclass(frozen=True, eq=False)
class RingOfLandmarks:
    """A band about an axis, round or oval. In 2D, the axis is z."""

    centre: np.ndarray
    frame: np.ndarray
    """Rows: two directions across the ring, then its axis."""
    outline: np.ndarray
    """The radius as a series in 1, cos a, sin a and, if oval, cos 2a and sin 2a."""

    @property
    def radius(self) -> float:
        return float(self.outline[0])

    def cylindrical(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Radius, angle and height of each point."""
        return cylindrical(in_3d(points), self.centre, self.frame)

    def misfit(self, points: np.ndarray) -> np.ndarray:
        """How far each point lies outside the outline."""
        radius, angle, _ = self.cylindrical(points)
        return radius - harmonics(angle, 2)[:, : len(self.outline)] @ self.outline

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points lie on the ring."""
        near = np.abs(self.misfit(points)) < 4 * MAX_ROUGHNESS * self.radius
        return near & (np.abs(self.cylindrical(points)[2]) < MAX_HEIGHT * self.radius)


def in_3d(points: np.ndarray) -> np.ndarray:
    return np.insert(points, 2, 0.0, axis=-1) if points.shape[-1] == 2 else points


def find_ring(shape: np.ndarray) -> RingOfLandmarks | None:
    """The ring that the points (landmark, d) lie on, or None if they are not ring-shaped."""
    shape = shape[~np.isnan(shape[:, 0])]
    if len(shape) < MIN_LANDMARKS:
        return None
    inner = np.argsort(lengths(shape - shape.mean(0)))[: len(shape) - len(shape) // 10]
    sample = shape[inner[:: len(inner) // 300 + 1]]
    _, sizes, directions = np.linalg.svd(sample - sample.mean(0), full_matrices=False)
    if sizes[1] <= 0.1 * sizes[0]:
        return None
    # The axis of a flat ring is its thinnest direction, but that of a tall one may be any.
    frames = [np.roll(directions, k, 0) for k in range(3)] if len(sizes) == 3 else [np.eye(3)]
    for frame in frames:
        rough = _fitted(in_3d(sample), frame)
        members = shape[rough.holds(shape)]
        if len(members) >= max(MIN_LANDMARKS, MIN_MEMBERS * len(shape)):
            ring = _fitted(in_3d(members), rough.frame)
            if _is_ring_shaped(ring, members):
                return _at_half_height(ring, members)
    return None


def ring_motion(
    ring: RingOfLandmarks, shape: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shift (example, 3), rotation vector (example, 3) and diameter that explain small offsets.

    `offsets` (example, landmark, d) lead away from `shape`. Fitting widening and flattening
    together with the rigid motion keeps them apart however unevenly the landmarks are spread.
    An example that shows too little of the ring gets NaN.
    """
    members = ring.holds(shape)
    points, offsets = in_3d(shape[members]), in_3d(offsets[:, members])
    angle = ring.cylindrical(points)[1]
    _, cos, sin, cos2, sin2 = harmonics(angle, 2).T[..., None]
    outward = cos * ring.frame[0] + sin * ring.frame[1]
    around = cos * ring.frame[1] - sin * ring.frame[0]
    fields = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    fields += [np.cross(axis, points - ring.centre) / ring.radius for axis in np.eye(3)]
    fields += [outward, cos2 * outward, sin2 * outward, cos2 * around, sin2 * around]
    design = np.stack(fields, -1)
    seen = ~np.isnan(offsets[..., 0])
    normal = np.tensordot(seen, design.mT @ design, 1)
    right = np.tensordot(np.nan_to_num(offsets), design, 2)
    enough = [_goes_round(angle[row]) for row in seen]
    amounts = np.full(right.shape, np.nan)
    amounts[enough] = (right[enough, None] @ np.linalg.pinv(normal[enough], hermitian=True))[:, 0]
    return amounts[:, :3], amounts[:, 3:6] / ring.radius, 2 * (ring.radius + amounts[:, 6])


def _fitted(points: np.ndarray, frame: np.ndarray) -> RingOfLandmarks:
    """The ring near `frame` that is both thin and low.

    The plane of a zigzag ring tilts with the landmarks that happen to be picked, and the cylinder
    through a flat ring can lean any way. So each step weighs both by how well they fit.
    """
    middle = points.mean(0)
    across = (points - middle) @ frame[:2].T
    circle_centre = np.linalg.lstsq(2 * across, lengths(across) ** 2)[0]
    ring = RingOfLandmarks(middle + circle_centre @ frame[:2], frame, np.ones(1))
    terms = 5 if len(points) >= MIN_FOR_OVAL else 3
    for _ in range(MAX_STEPS):
        radius, angle, height = ring.cylindrical(points)
        series = harmonics(angle, 2)[:, :terms]
        heading, lift = series[:, 1:3], height.mean()
        height -= lift
        floor = 1e-6 * radius.mean()
        thickness = (radius - series @ np.linalg.lstsq(series, radius)[0]).std() + floor
        tallness = height.std() + floor
        lean = heading * radius[:, None]
        design = np.block([
            [heading * height[:, None] / thickness, series / thickness],
            [(lean.mean(0) - lean) / tallness, 0 * series],
        ])  # fmt: skip
        step = np.linalg.lstsq(design, np.r_[radius / thickness, height / tallness])[0]
        tilt, outline = step[:2], step[2:]
        turn = Rotation.from_rotvec(np.cross(ring.frame[2], tilt @ ring.frame[:2]))
        shift = np.r_[outline[1:3], lift] @ ring.frame
        outline[1:3] = 0
        ring = RingOfLandmarks(ring.centre + shift, ring.frame @ turn.as_matrix().T, outline)
        if lengths(tilt) + lengths(shift) / radius.mean() < 1e-4:
            break
    return ring


def _at_half_height(ring: RingOfLandmarks, points: np.ndarray) -> RingOfLandmarks:
    """The ring centred between its two rims, which uneven landmarks shift less than their mean."""
    height = ring.cylindrical(points)[2]
    low, high = np.quantile(height, [0.1, 0.9])
    height = height[np.abs(height - (low + high) / 2) <= 0.85 * (high - low) + 1e-9 * ring.radius]
    return replace(ring, centre=ring.centre + ring.frame[2] * (height.min() + height.max()) / 2)


def _is_ring_shaped(ring: RingOfLandmarks, points: np.ndarray) -> bool:
    _, angle, height = ring.cylindrical(points)
    freedom = len(points) - len(ring.outline) - 2 * (points.shape[1] - 2)
    return bool(
        lengths(ring.misfit(points)) / np.sqrt(freedom) < MAX_ROUGHNESS * ring.radius
        and lengths(ring.outline[3:]) < MAX_OVALITY * ring.radius
        and np.ptp(height) < MAX_HEIGHT * ring.radius
        and _goes_round(angle)
    )


def _goes_round(angle: np.ndarray) -> bool:
    """Whether points at these angles are enough to pin a ring down."""
    angle = np.sort(angle)
    return len(angle) >= 6 and bool(np.diff(angle, append=angle[0] + 2 * np.pi).max() < MAX_GAP)
