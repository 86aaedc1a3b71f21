"""Positions that stand in for a gap, such as 0 0 0 for a hidden marker, in any format."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.landmarks import LandmarkSequence

_NEVER_REAL = (9999, 9999.9, 9999.99, 99999, 999999)
_CODES = (0, -1, *(sign * code for code in (999, 999.9, 999.99, *_NEVER_REAL) for sign in (1, -1)))
_CHOICES = {"missing": "they mark gaps", "keep": "they are real positions"}

_LEAP = 5
"""A step this many times the usual is no motion."""
_SAMPLE = 200
"""So many examples or landmarks tell what is usual."""


def without_placeholders(source: Source, landmarks: LandmarkSequence) -> LandmarkSequence:
    """Make missing the positions that have one code on every axis and do not fit the others.

    A landmark can really lie at 0, as where shapes are laid on a baseline. Asks if in doubt.
    """
    coords = landmarks.coords
    suspect = coords[..., 0] == coords[..., 1]
    suspect[suspect] = np.isin(coords[suspect, 0], _CODES) & (np.ptp(coords[suspect], axis=1) == 0)
    real = np.where(suspect[..., None], np.nan, coords) if suspect.any() else coords
    if not suspect.any() or np.isnan(real).all():
        return landmarks
    gaps, doubtful = _judged(coords, real, suspect)
    if doubtful.any() or "placeholders" in source.options:
        example, landmark = np.argwhere(doubtful if doubtful.any() else suspect)[0]
        question = (
            f"Landmark {landmarks.names[landmark]} is exactly {coords[example, landmark, 0]:g} on "
            f"every axis in example {example + 1}. What are such positions?"
        )
        gaps = suspect & (source.choice("placeholders", question, _CHOICES) == "missing")
    elif landmarks.n_examples > 2 and (fixed := np.flatnonzero((suspect & ~gaps).all(axis=0))).size:
        source.notes.append(
            f"Landmark {landmarks.names[fixed[0]]} was taken to be the origin. If it was never "
            "seen, set the option placeholders to missing."
        )
    if not gaps.any():
        return landmarks
    codes = " or ".join(f"{code + 0:g}" for code in np.unique(coords[gaps, 0]))
    source.notes.append(
        f"Positions marked {codes} were read as missing: {gaps.sum():,}. If they are real, set "
        "the option placeholders to keep."
    )
    return replace(landmarks, coords=np.where(gaps[..., None], np.nan, coords))


def _judged(
    coords: np.ndarray, real: np.ndarray, suspect: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(example, landmark) twice: the suspects that are surely gaps, and those that may be."""
    gaps = suspect & np.isin(np.abs(coords[..., 0]), _NEVER_REAL)
    for code in np.unique(coords[suspect, 0]):  # no two landmarks share a place
        marked = suspect & (coords[..., 0] == code)
        gaps |= marked & (marked.sum(axis=1, keepdims=True) > 1)
    doubtful = np.zeros_like(gaps)
    seen = ~np.isnan(real[..., 0])
    counts = seen.sum(axis=1)
    centres = np.nansum(real, axis=1) / np.maximum(counts, 1)[:, None]
    radii = np.sqrt(np.nansum((real - centres[:, None]) ** 2, axis=(1, 2)) / np.maximum(counts, 1))
    radius = float(np.median(radii[counts == counts.max()]))
    step = _usual_step(real[:, :: max(1, real.shape[1] // _SAMPLE)], 0.9)
    for landmark in np.flatnonzero((suspect & ~gaps).any(axis=0)):
        rows, known = suspect[:, landmark], seen[:, landmark]
        if not known.any():
            apart = _isolation(coords[rows, landmark], real[rows])
            gaps[rows, landmark] |= apart > 3 or (len(coords) > 2 and coords[rows, landmark].all())
            doubtful[rows, landmark] = apart > 1.2 and len(coords) > 1
            continue
        track = pd.DataFrame(real[:, landmark])
        around = np.stack([track.ffill(), track.bfill()])[:, rows]
        jumps = np.nanmin(np.linalg.norm(around - coords[rows, landmark], axis=-1), axis=0)
        usual = np.fmax(step, _usual_step(real[:, [landmark]], 0.5))
        leaps = jumps > _LEAP * usual
        # Among specimens in any pose there is no usual step, but the shape tells.
        shaped = (counts > 2) & (radii > 0)
        reach = np.linalg.norm(coords[:, landmark] - centres, axis=1) / np.where(shaped, radii, 1)
        farthest = reach[known & shaped].max() if (known & shaped).any() else np.inf
        outside = (shaped & (reach > 1.5 * farthest + 0.5))[rows]
        gaps[rows, landmark] |= (leaps & (jumps > radius / 4)) | outside
        doubtful[rows, landmark] = leaps | (usual > radius / 5)
    doubtful &= ~gaps
    for example in np.flatnonzero(doubtful.any(axis=1)):
        doubtful[example] &= _is_measured(real[example][seen[example]], radius)
    return gaps, doubtful


def _usual_step(real: np.ndarray, share: float) -> float:
    """The length that this share of the steps from one example to the next stay below."""
    steps = np.linalg.norm(np.diff(real, axis=0), axis=-1)
    steps = steps[~np.isnan(steps)]
    return float(np.quantile(steps, share)) if steps.size else np.nan


def _isolation(positions: np.ndarray, others: np.ndarray) -> float:
    """How many times farther a landmark gets from the rest than the loneliest of those is."""
    from scipy.spatial import KDTree

    ratios = [0.0]
    for example in range(0, len(others), max(1, len(others) // _SAMPLE)):
        points = np.unique(others[example][~np.isnan(others[example, :, 0])], axis=0)
        if len(points) > 3:
            tree = KDTree(points)
            ratios.append(tree.query(positions[example])[0] / tree.query(points, 2)[0].max())
    return max(ratios)


def _is_measured(points: np.ndarray, radius: float) -> bool:
    """Whether an example has so many digits that it would not hit a round number by chance."""
    grain = 10.0 ** np.floor(np.log10(max(radius, 1e-300) / 10))
    return bool((np.abs(points / grain - np.round(points / grain)) > 1e-6).any())
