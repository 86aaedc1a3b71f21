"""One rigid transform between two visits, from bone, landmarks or the user, with its error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import softmax, stdtrit

from napari_shapemaps.errors import InputError
from napari_shapemaps.intervals import TO_95
from napari_shapemaps.progress import Progress, one_blas_thread, part, silent
from napari_shapemaps.vectors import XYZ, moved, position_columns
from napari_shapemaps.visits.change import Examination, NotComparable, Registration
from napari_shapemaps.visits.rigid import best_transform, carrying, levers, motion_of
from napari_shapemaps.visits.spine_pair import OtherBone, Spines, check_enough
from napari_shapemaps.visits.vertebral_levels import Fits, is_same_bone, likeness, top_of, unchanged
from napari_shapemaps.wording import counted, listed

FIT_ERROR = 0.07
"""Of a voxel: how well the fit of a whole vertebra gives each of its `CORNERS`, along each axis."""
CORNERS = 20.0 * np.r_[np.eye(3), -np.eye(3)]
"""Millimetres from a vertebra's centre: points that stand for it."""
NEIGHBOURHOOD = 25.0
"""Millimetres along the spine over which vertebrae may be the ones that a place moves with."""
PLACING_ERROR = 1.0
"""Of a voxel: the least error of a point that is placed by eye, along each axis."""
NARROWEST = 8.0
"""Millimetres that landmarks must spread off one line, to say how the patient was turned."""
WORST_LANDMARKS = 10.0
"""Millimetres by which landmarks may miss each other, and still be the same places."""
GIVEN_ERROR = np.repeat([np.radians(1.0), 1.0], 3)
"""In radians and millimetres: assumed of a transform that no bone can check."""
MOSTLY_SEEN = 0.7
"""The share of a vertebra that must be seen for it to count in full as the one to start from."""


@one_blas_thread()
def register_on_bone(
    first: Examination,
    later: Examination,
    start: np.ndarray | None,
    level_shift: int,
    progress: Progress,
) -> Registration:
    """On the vertebra beside the device's top, and on the others as far as they moved with it."""
    spines = Spines.of(first, later, part(progress, 0, 0.5))
    if start is None:
        fits = spines.search(part(progress, 0.5, 1))
    else:
        check_enough(laid := spines.from_start(np.linalg.inv(start)))
        if not is_same_bone(fits := unchanged(laid)):
            raise NotComparable(
                "The vertebrae that this start lays together are not the same ones: their detail "
                f"correlates by only {likeness(laid):.2f}. Give another start, or none."
            )
    if level_shift:
        check_enough(fits := spines.shifted(fits, level_shift))

    top, (corners, found) = top_of(first.device), _corners(fits)
    points, seen = corners.reshape(-1, 3), np.array([fit.seen for fit in fits.values()])
    variances = (FIT_ERROR * _voxel(first, later)) ** 2 / seen
    distances = np.linalg.norm(corners.mean(1) - top, axis=1)
    onto = [*fits.values()][(distances / np.minimum(seen / MOSTLY_SEEN, 1)).argmin()].transform
    for _ in range(5):
        weights = 1 / (variances + np.square(moved(onto, corners) - found).mean((1, 2)))
        onto = best_transform(points, found.reshape(-1, 3), weights.repeat(len(CORNERS)))
    transform, centre = np.linalg.inv(onto), np.average(corners.mean(1), 0, weights)
    # A neighbour that moved by more than its error might as well have been the one to rest on.
    rivals = _nearness(top[None], corners.mean(1))[0] * (1 - weights * variances)
    motions = _motions(transform, centre, fits)
    covariance = _covariance(points, centre, weights.repeat(len(CORNERS)))
    covariance += (rivals * motions.T) @ motions / 2
    way = "head" if level_shift > 0 else "feet"
    corrections = {
        "Fitted the bone from a given start": start is not None,
        f"Laid the later scan {counted(abs(level_shift), 'level')} towards the {way}": level_shift,
    }
    registration = _on_vertebrae(transform, "bone", centre, covariance, fits)
    return replace(registration, corrections=tuple(filter(corrections.get, corrections)))


def register_as_given(
    first: Examination, later: Examination, transform: np.ndarray, progress: Progress
) -> Registration:
    """The user's transform. Its error is how far the vertebrae disagree with it."""
    centre, corrections = first.device.points.mean(0), ("Gave the registration",)
    try:
        spines = Spines.of(first, later, progress)
        if not is_same_bone(fits := unchanged(spines.from_start(np.linalg.inv(transform)))):
            fits = spines.search(silent)
    except NotComparable as refusal:
        summary = "Registered as given. No bone confirms it, so errors of 1 mm and 1° are assumed."
        nothing = _references([], np.zeros((0, 3)), np.zeros(0))
        covariance = np.diag(GIVEN_ERROR**2)
        return Registration(
            transform,
            "given",
            centre,
            covariance,
            nothing,
            np.zeros((0, 6)),
            summary,
            corrections,
            _warning(refusal),
        )
    covariance = np.diag(FIT_ERROR * GIVEN_ERROR) ** 2
    registration = _on_vertebrae(transform, "given", centre, covariance, fits)
    return replace(registration, corrections=corrections)


def register_on_landmarks(
    first: Examination,
    later: Examination,
    positions: np.ndarray,
    names: Sequence[str],
    progress: Progress,
) -> Registration:
    """On positions (visit, landmark, 3). If they lie near one line, the turn comes from bone."""
    before, after = positions
    count, centre = len(before), before.mean(0)
    spreads = np.linalg.svd(before - centre, compute_uv=False)
    gives_turn = count > 2 and spreads[1] >= NARROWEST
    notes: tuple[str, ...] = ()
    try:
        bone = register_on_bone(first, later, None, 0, progress)
    except NotComparable as refusal:
        if not gives_turn:
            raise NotComparable(
                "The reference landmarks lie near one line, so they do not say how the patient was "
                f"turned. Add one that lies off it, for bone cannot say either. {refusal}"
            ) from refusal
        notes = _warning(refusal)
    if gives_turn:
        transform = best_transform(after, before, np.ones(count))
    else:
        transform = carrying(bone.transform[:3, :3], after.mean(0), centre)
    misses = np.linalg.norm(moved(transform, after) - before, axis=1)
    if misses.max() > WORST_LANDMARKS:
        raise NotComparable(
            f"The reference landmarks do not fit together: {names[misses.argmax()]} is "
            f"{misses.max():.0f} mm off. Check that each marks the same place in one patient."
        )
    # A few points can agree by luck, so their misses only ever widen what is known of placing.
    variance = 2 * (PLACING_ERROR * _voxel(first, later)) ** 2
    if free := 3 * count - (6 if gives_turn else 3):
        scatter = np.square(misses).sum() / free * (stdtrit(free, 0.975) / TO_95) ** 2
        variance = max(variance, scatter)
    if gives_turn:
        covariance = _covariance(before, centre, np.full(count, 1 / variance))
    else:
        covariance = np.diag(np.repeat([0, variance / count], 3))
        covariance[:3, :3] = bone.covariance[:3, :3] + np.cov(bone.motions[:, :3].T)
    summary = (
        f"Registered on {counted(count, 'landmark')}"
        f"{'' if gives_turn else ', with the turn from bone'}. The largest miss is "
        f"{misses.max():.1f} mm."
    )
    references, corrections = (
        _references(names, before, misses),
        (f"Registered on {listed(names, 6)}",),
    )
    return Registration(
        transform,
        "landmarks",
        centre,
        covariance,
        references,
        np.zeros((0, 6)),
        summary,
        corrections,
        notes,
    )


def reference_positions(
    first: Examination, later: Examination, reference: Sequence[str] | np.ndarray
) -> np.ndarray:
    """(visit, landmark, 3) of named landmarks, as their means over the phases, or as given."""
    if len(reference) and all(isinstance(name, str) for name in reference):
        rows = []
        for visit, which in ((first, "first"), (later, "later")):
            marks = visit.landmarks
            for name in reference:
                if not marks or name not in marks.names or marks.n_dims != 3:
                    raise InputError(f"The {which} visit has no landmark named {name!r}.")
                track = marks.coords[:, [*marks.names].index(name)]
                if np.isnan(track).all():
                    raise InputError(f"The landmark {name!r} is not placed in the {which} visit.")
                rows.append(np.nanmean(track, 0))
        return np.reshape(rows, (2, -1, 3))
    try:
        positions = np.array(reference, float)
    except ValueError:
        positions = np.zeros(0)
    if positions.shape[::2] != (2, 3) or positions.ndim != 3 or not positions.size:
        raise InputError(
            "A reference is the names of landmarks, or their positions in both visits with the "
            "shape (2, landmark, 3)."
        )
    if not np.isfinite(positions).all():
        raise InputError("Every reference landmark needs a position in both visits.")
    return positions


def uncertainty_at(registration: Registration, points: np.ndarray) -> np.ndarray:
    """(point, 6, 6): the covariance of the turn and the shift, at each position."""
    arms = np.concatenate(
        [np.broadcast_to(np.eye(3, 6), (len(points), 3, 6)), levers(points, registration.centre)],
        axis=1,
    )
    covariance = np.broadcast_to(registration.covariance, (len(points), 6, 6))
    if len(motions := registration.motions):
        # The vessel may have gone with any vertebra near it, or stayed with the transform.
        weights = _nearness(points, registration.references[XYZ].to_numpy(float))
        covariance = covariance + np.einsum("pv,vi,vj->pij", weights, motions, motions)
    return arms @ covariance @ arms.mT


def _warning(refusal: NotComparable) -> tuple[str, ...]:
    """The user's own registration overrules the spine, but they should hear that it differs."""
    return (f"Check the patient. {refusal}",) if isinstance(refusal, OtherBone) else ()


def _nearness(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(point, vertebra): weights that add up to 1 for each point."""
    return softmax(-cdist(points, centres, "sqeuclidean") / (2 * NEIGHBOURHOOD**2), axis=1)


def _motions(transform: np.ndarray, centre: np.ndarray, fits: Fits) -> np.ndarray:
    return np.array([motion_of(transform @ fit.transform, centre) for fit in fits.values()])


def _voxel(first: Examination, later: Examination) -> float:
    return max(float(np.cbrt(visit.volumes.spacing.prod())) for visit in (first, later))


def _corners(fits: Fits) -> tuple[np.ndarray, np.ndarray]:
    """(vertebra, corner, 3) in the first scan, and in the later one."""
    corners = np.array([fit.centre + CORNERS for fit in fits.values()])
    pairs = zip(fits.values(), corners, strict=True)
    return corners, np.array([moved(fit.transform, own) for fit, own in pairs])


def _covariance(points: np.ndarray, centre: np.ndarray, weights: np.ndarray) -> np.ndarray:
    arms = levers(points, centre)
    return np.linalg.inv(np.einsum("p,pki,pkj->ij", weights, arms, arms))


def _references(names: Sequence[str], places: np.ndarray, misses: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"name": [*names], **position_columns(places), "residual_mm": misses})


def _on_vertebrae(
    transform: np.ndarray,
    method: str,
    centre: np.ndarray,
    covariance: np.ndarray,
    fits: Fits,
) -> Registration:
    fits = dict(sorted(fits.items(), reverse=True))
    corners, found = _corners(fits)
    misses = np.sqrt(np.square(moved(transform, found) - corners).sum(2).mean(1))
    motions = _motions(transform, centre, fits)
    names = [f"vertebra {max(fits) - level + 1}" for level in fits]
    references = _references(names, corners.mean(1), misses).assign(
        turn_deg=np.degrees(np.linalg.norm(motions[:, :3], axis=1)),
        correlation=[fit.correlation for fit in fits.values()],
    )
    how = "Registered on" if method == "bone" else "Registered as given, and checked on"
    summary = (
        f"{how} {len(fits)} vertebrae, which correlate by {likeness(fits):.2f} and lie within "
        f"{misses.max():.1f} mm and {references.turn_deg.max():.1f}° of their places."
    )
    notes = () if is_same_bone(fits) else ("The vertebrae that are laid together are not alike.",)
    return Registration(
        transform, method, centre, covariance, references, motions, summary, notes=notes
    )
