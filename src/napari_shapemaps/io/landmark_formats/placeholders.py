"""Positions that stand in for a gap, such as 0 0 0 for a hidden marker, in any format."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.landmarks import LandmarkSequence

Verdict = np.ndarray | bool
"""For each of some examples, or for all of them."""

_NEVER_REAL = (9999, 9999.9, 9999.99, 99999, 999999)
_CODES = (0, -1, *(sign * code for code in (999, 999.9, 999.99, *_NEVER_REAL) for sign in (1, -1)))
_CHOICES = {"missing": "they mark gaps", "keep": "they are real positions"}

_LEAP = 5
"""A step this many times the usual is no motion."""
_LONG_JUMP, _UNRELATED_STEP = 0.25, 0.2
"""In radii of the shape. A shorter leap may be a slip of the tracking, and where usual steps are
longer, no leap could stand out."""
_APART, _FAR_APART = 1.2, 3
"""Times the distance of the loneliest real landmark from its nearest neighbour."""
_OUTSIDE = 0.5
"""Past a landmark's farthest real place by this share of that, and of the shape's radius."""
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
    doubtful, rest = np.zeros_like(gaps), _RealPositions(real)
    for landmark in np.flatnonzero((suspect & ~gaps).any(axis=0)).tolist():
        rows = suspect[:, landmark]
        judge = rest.judge_by_track if rest.seen[:, landmark].any() else rest.judge_by_isolation
        sure, doubtful[rows, landmark] = judge(coords[:, landmark], rows, landmark)
        gaps[rows, landmark] |= sure
    doubtful &= ~gaps
    for example in np.flatnonzero(doubtful.any(axis=1)):
        doubtful[example] &= _is_measured(real[example][rest.seen[example]], rest.radius)
    return gaps, doubtful


class _RealPositions:
    """The positions above suspicion: how large their shapes are, and how far they usually step.

    Each judge takes one landmark's track and the examples in which it is suspect, and says whether
    it is surely a gap there, and whether it may be.
    """

    def __init__(self, real: np.ndarray) -> None:
        self.real, self.seen = real, ~np.isnan(real[..., 0])
        self.counts = self.seen.sum(axis=1)
        shares = 1 / np.maximum(self.counts, 1)
        self.centres = np.nansum(real, axis=1) * shares[:, None]
        self.radii = np.sqrt(np.nansum((real - self.centres[:, None]) ** 2, axis=(1, 2)) * shares)
        self.radius = float(np.median(self.radii[self.counts == self.counts.max()]))
        self.step = _usual_step(real[:, :: max(1, real.shape[1] // _SAMPLE)], 0.9)

    def judge_by_isolation(
        self, track: np.ndarray, rows: np.ndarray, landmark: int
    ) -> tuple[Verdict, Verdict]:
        """For a landmark that is nowhere else. Only 0 can be the origin of every example."""
        apart = _isolation(track[rows], self.real[rows])
        is_fixed_code = len(track) > 2 and bool(track[rows].all())
        return apart > _FAR_APART or is_fixed_code, apart > _APART and len(track) > 1

    def judge_by_track(
        self, track: np.ndarray, rows: np.ndarray, landmark: int
    ) -> tuple[Verdict, Verdict]:
        """By how far it jumps from its real positions before and after, or out of the shape."""
        known = pd.DataFrame(self.real[:, landmark])
        around = np.stack([known.ffill(), known.bfill()])[:, rows]
        jumps = np.nanmin(np.linalg.norm(around - track[rows], axis=-1), axis=0)
        usual = np.fmax(self.step, _usual_step(self.real[:, [landmark]], 0.5))
        leaps = jumps > _LEAP * usual
        outside = self._lies_outside(track, landmark)[rows]
        sure = (leaps & (jumps > _LONG_JUMP * self.radius)) | outside
        return sure, leaps | (usual > _UNRELATED_STEP * self.radius)

    def _lies_outside(self, track: np.ndarray, landmark: int) -> np.ndarray:
        """Among specimens in any pose there is no usual step, but the shape tells."""
        shaped = (self.counts > 2) & (self.radii > 0)
        reach = np.linalg.norm(track - self.centres, axis=1) / np.where(shaped, self.radii, 1)
        known = reach[self.seen[:, landmark] & shaped]
        farthest = known.max() if known.size else np.inf
        return shaped & (reach > farthest + _OUTSIDE * (farthest + 1))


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
    round_step = 10.0 ** np.floor(np.log10(max(radius, 1e-300) / 10))
    return bool((np.abs(points / round_step - np.round(points / round_step)) > 1e-6).any())
