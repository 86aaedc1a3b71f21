"""Recognising landmarks on bone, and moving them as the rigid thing that it is.

The shell of a bone is a smooth plate, which a small patch slides along unseen. All the patches of a
bone together fix its motion well. Whether it is rigid is tested, never assumed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.ct.proximity import connected_groups
from napari_shapemaps.ct.sampling import values_at
from napari_shapemaps.ct.tracking.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.tracking.patches import PATCH_SPACING, Matches, Patches

FAINTEST_CORTEX = 250.0
"""Hounsfield units."""
PROBE = 3.0
"""Voxel widths from a patch's centre at which it is probed for being a plate."""
ON_BONE = 8.0
"""Voxel widths from a plate within which a landmark may be on it."""
FEWEST_PLATES = 60
"""Anything smaller, such as a plaque, shows too little to be told from what deforms."""
USUAL_MISFIT, LARGEST_MISFIT = 9.0, 80.0
"""By how many times the noise the patches around a rigid bone's median landmark, and around any
one, may agree in straying from its motion."""
OVERLAP = 1.6
"""Patches share voxels, so errors are this much larger than those of independent ones."""


class RigidPaths(NamedTuple):
    """Of the landmarks that move with a bone, in voxel widths."""

    landmarks: np.ndarray
    shifts: np.ndarray
    """(phase, landmark, 3)"""
    errors: np.ndarray
    support: np.ndarray
    """(phase, landmark), 0 to 1: how well the bone around the landmark was found."""


class Bones:
    """The plates of bone in the reference phase, and the landmarks that lie among them."""

    def __init__(self, image: np.ndarray, patches: Patches, near: Neighbourhoods) -> None:
        self.near, self.directions = near, patches.directions
        self.places = patches.centres * patches.region.step
        plates = _plates(image, patches)
        votes = near.closeness(10) * patches.contrast[near.members] ** 2
        self.landmarks = (votes * plates[near.members]).sum(1) > 0.3 * votes.sum(1)
        beside = np.isfinite(near.distances) & (np.linalg.norm(near.offsets, axis=-1) < ON_BONE)
        self.landmarks &= (beside & plates[near.members]).any(1)
        self.plates = plates & np.isin(range(len(plates)), near.members[self.landmarks])

    def follow(self, phases: Sequence[Matches]) -> list[RigidPaths]:
        """All bone as one body, and then each bone by itself for the landmarks that this misses."""
        found, waiting = [], self.landmarks.copy()
        for body in self._bodies():
            weights = self.near.closeness(15) * body[self.near.members]
            total = (self.near.closeness(15) * self.plates[self.near.members]).sum(1)
            own = np.flatnonzero(waiting & (weights.sum(1) > 0.5 * total))
            if len(own) and body.sum() >= FEWEST_PLATES:
                found.append(self._with_body(body, own, phases))
                waiting[found[-1].landmarks] = False
        return found

    def _bodies(self) -> list[np.ndarray]:
        if not self.plates.any():
            return []
        bones = np.full(len(self.plates), -1)
        bones[self.plates] = connected_groups(self.places[self.plates], 1.6 * PATCH_SPACING)
        count = bones.max() + 1
        return [self.plates, *(bones == bone for bone in range(count) if count > 1)]

    def _with_body(
        self, body: np.ndarray, landmarks: np.ndarray, phases: Sequence[Matches]
    ) -> RigidPaths:
        near, directions = self.near, self.directions[body]
        middle = self.places[body].mean(0)
        places = self.places[body] - middle
        starts = self.places[near.members[landmarks, 0]] - near.offsets[landmarks, 0] - middle
        sums = near.summing(near.closeness(12))[landmarks][:, body]
        shifts, errors, support, misfits = [], [], [], []
        for matches in phases:
            turn, shift, covariance, residuals = _fit(
                places, directions, matches.shifts[body], matches.variances[body]
            )
            shifts.append(turn.apply(starts) + shift - starts)
            levers = _levers(turn.apply(starts), np.eye(3))
            errors.append(OVERLAP * np.sqrt(np.einsum("mij,jk,mik->m", levers, covariance, levers)))
            # What a shift of each landmark's own would explain, in units of the noise.
            weights = 1 / matches.variances[body]
            weights /= np.sqrt(1 + (residuals**2 * weights).sum(1, keepdims=True) / 9)
            pull = sums @ np.einsum("pk,pki->pi", weights * residuals, directions)
            information = sums @ (directions.mT * weights[:, None] @ directions).reshape(-1, 9)
            own = np.linalg.solve(information.reshape(-1, 3, 3) + np.eye(3), pull[..., None])
            misfits.append((own[..., 0] * pull).sum(1) / 3)
            agreeing = matches.likeness[body] * (np.abs(residuals[:, 2]) < 1)
            support.append(np.sqrt(sums @ agreeing / (sums.sum(1) + 1e-9)))
        misfit = np.mean(misfits, 0)
        usual = np.median(misfit)
        rigid = (misfit < LARGEST_MISFIT) & (usual < USUAL_MISFIT)
        # The misfit also shows how far the patches' own errors can be trusted.
        scaled = np.sqrt(max(usual, 0.25)) * np.array(errors)
        paths = (np.array(values)[:, rigid] for values in (shifts, scaled, support))
        return RigidPaths(landmarks[rigid], *paths)


def _plates(image: np.ndarray, patches: Patches) -> np.ndarray:
    """Which patches are bright, fall away to both sides, and go on all round in between."""
    steps = PROBE * patches.directions / patches.region.step
    peak = values_at(image, patches.centres)
    # Probing halfway too finds the gap between two wires that run side by side.
    probes = values_at(
        image, patches.centres[:, None] + np.multiply.outer([1, -1, 0.5, -0.5], steps)
    )
    sides, around = probes[:2, :, 2], probes[..., :2].min((0, 2))
    floor = sides.min(0).clip(0)
    height = peak - floor
    thin, wide = sides.max(0) - floor < 0.75 * height, around - floor > 0.45 * height
    return (peak > FAINTEST_CORTEX) & thin & wide


def _levers(places: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How a shift and a small turn move each place along its directions, (place, 3, 6)."""
    moments = np.cross(places[:, None], directions)
    return np.concatenate([np.broadcast_to(directions, moments.shape), moments], axis=-1)


def _fit(
    places: np.ndarray, directions: np.ndarray, shifts: np.ndarray, variances: np.ndarray
) -> tuple[Rotation, np.ndarray, np.ndarray, np.ndarray]:
    """The rigid motion of most patches, its covariance, and each patch's residuals."""
    turn, shift = Rotation.identity(), np.median(shifts, axis=0)
    for slack in (1.0, 0.3, 0.1, 0, 0):
        turned = turn.apply(places)
        residuals = np.einsum("pki,pi->pk", directions, places + shifts - turned - shift)
        weights = 1 / (variances + slack**2)
        weights /= 1 + (residuals**2 * weights).sum(1, keepdims=True) / 9
        levers = _levers(turned, directions).reshape(-1, 6)
        covariance = np.linalg.inv(levers.T * weights.ravel() @ levers + 1e-2 * np.eye(6))
        change = covariance @ levers.T @ (weights * residuals).ravel()
        turn, shift = Rotation.from_rotvec(change[3:]) * turn, shift + change[:3]
    return turn, shift, covariance, residuals
