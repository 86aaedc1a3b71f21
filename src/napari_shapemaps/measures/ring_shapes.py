"""Recognise a ring-shaped segment, and tell its pulsation from its rigid motion."""

import numpy as np

from napari_shapemaps.measures.ring_fit import MIN_FOR_OVAL, RingShape, fit_oval
from napari_shapemaps.vectors import cylindrical, harmonics, lengths

MIN_LANDMARKS = 8
MAX_ROUGHNESS = 0.07
"""Scatter about the outline, as a share of the radius. A square has about 0.11."""
MAX_OVALITY = 0.3
"""The most that the outline departs from a circle, as a share of the radius."""
MAX_GAP = np.radians(130)
"""Between neighbouring landmarks. Round a wider one, an arc would pass for a ring."""
MAX_HEIGHT = 3.0
"""In radii. Anything taller is a tube."""
MIN_MEMBERS = 0.88
"""The share of a segment that must lie on the ring; the rest are strays."""


def _about(ring: RingShape, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each point lies outside the outline, its angle and its height. In 2D, z is 0."""
    radius, angle, height = cylindrical(in_3d(points), ring.centre, ring.frame)
    return radius - ring.radius_at(angle), angle, height


def _holds(ring: RingShape, points: np.ndarray) -> np.ndarray:
    misfit, _, height = np.abs(_about(ring, points)) / ring.radius
    return (misfit < 4 * MAX_ROUGHNESS) & (height < MAX_HEIGHT)


def in_3d(points: np.ndarray) -> np.ndarray:
    return np.insert(points, 2, 0.0, axis=-1) if points.shape[-1] == 2 else points


def find_ring(shape: np.ndarray) -> RingShape | None:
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
        members = shape[_holds(rough, shape)]
        if len(members) >= max(MIN_LANDMARKS, MIN_MEMBERS * len(shape)):
            ring = _fitted(in_3d(members), rough.frame)
            if _is_ring_shaped(ring, members):
                return _at_half_height(ring, members)
    return None


def ring_motion(
    ring: RingShape, shape: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shift (example, 3), rotation vector (example, 3) and diameter that explain small offsets.

    `offsets` (example, landmark, d) lead away from `shape`. Fitting widening and flattening
    together with the rigid motion keeps them apart however unevenly the landmarks are spread.
    An example that shows too little of the ring gets NaN.
    """
    members = _holds(ring, shape)
    points, offsets = in_3d(shape[members]), in_3d(offsets[:, members])
    angle = _about(ring, points)[1]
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


def _fitted(points: np.ndarray, frame: np.ndarray) -> RingShape:
    """The ring near `frame`, starting from the circle that fits algebraically."""
    middle = points.mean(0)
    across = (points - middle) @ frame[:2].T
    circle_centre = np.linalg.lstsq(2 * across, lengths(across) ** 2)[0]
    return fit_oval(points, middle + circle_centre @ frame[:2], frame)


def _at_half_height(ring: RingShape, points: np.ndarray) -> RingShape:
    """The ring centred between its two rims, which uneven landmarks shift less than their mean."""
    height = _about(ring, points)[2]
    low, high = np.quantile(height, [0.1, 0.9])
    height = height[np.abs(height - (low + high) / 2) <= 0.85 * (high - low) + 1e-9 * ring.radius]
    return ring._replace(centre=ring.centre + ring.frame[2] * (height.min() + height.max()) / 2)


def _is_ring_shaped(ring: RingShape, points: np.ndarray) -> bool:
    misfit, angle, height = _about(ring, points)
    freedom = len(points) - (5 if len(points) >= MIN_FOR_OVAL else 3) - 2 * (points.shape[1] - 2)
    return bool(
        lengths(misfit) / np.sqrt(freedom) < MAX_ROUGHNESS * ring.radius
        and lengths(ring.oval) < MAX_OVALITY * ring.radius
        and np.ptp(height) < MAX_HEIGHT * ring.radius
        and _goes_round(angle)
    )


def _goes_round(angle: np.ndarray) -> bool:
    """Whether points at these angles are enough to pin a ring down."""
    angle = np.sort(angle)
    return len(angle) >= 6 and bool(np.diff(angle, append=angle[0] + 2 * np.pi).max() < MAX_GAP)
