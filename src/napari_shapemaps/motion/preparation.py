"""What is done to landmarks before any motion is fitted: align them, and choose examples."""

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.motion.families import Family, Freedom
from napari_shapemaps.shapes import align

SKETCH = 512
"""Examples are compared by this many sums of their coordinates, which keep distances to 6%."""


def aligned_coords(coords: np.ndarray, family: Family) -> np.ndarray:
    """Take each example's pose out. Camera views stay as they are.

    Overall size and shear go too, but only if that steadies the distances of neighbours by a
    tenth: a walking body changes its overall size while its limbs keep theirs.

    Parameters
    ----------
    coords
        (example, landmark, d), NaN where missing.
    family
        Says what may count as pose.

    Returns
    -------
    numpy.ndarray
        The aligned coordinates.
    """
    if family.views:
        return coords
    landmarks = LandmarkSequence(coords)
    rigid = align(landmarks, scale=False)
    options = [rigid.coords]
    if family.free >= Freedom.SIMILARITY:
        options.append(align(landmarks).coords)
    if family.free >= Freedom.AFFINE:
        options.append(np.array([_sheared_onto(example, rigid.mean) for example in rigid.coords]))
    known = np.flatnonzero(~np.isnan(rigid.mean[:, 0]))
    partners = known[KDTree(rigid.mean[known]).query(rigid.mean[known], [2])[1][:, 0]]

    def unsteadiness(coords: np.ndarray) -> float:
        lengths = np.linalg.norm(coords[:, known] - coords[:, partners], axis=2)
        changes = np.abs(np.diff(lengths, axis=0)) / (lengths[1:] + lengths[:-1] + 1e-300)
        return np.nansum(np.sqrt(changes)) ** 2

    return options[np.argmin([unsteadiness(coords) * 1.1**i for i, coords in enumerate(options)])]


def telling_examples(coords: np.ndarray, family: Family) -> np.ndarray:
    """All examples that show something or, of too many, those that stand for them.

    Half are evenly spaced. Each of the others is the one that mixtures of those before it explain
    worst, so whatever happens in even a few examples is among them. Each landmark is shown 4 times
    where it can be.
    """
    seen = ~np.isnan(coords[..., 0])
    usable, most = np.flatnonzero(seen.any(1)), family.most_examples
    if len(usable) <= most:
        return usable
    shapes = coords[usable]
    if not family.views:
        shapes = align(LandmarkSequence(shapes), scale=False).coords
    shapes = shapes.reshape(len(usable), -1)
    means = np.nansum(shapes, 0) / np.isfinite(shapes).sum(0).clip(1)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(means))
    unexplained = np.zeros((len(usable), min(SKETCH, len(means))))
    for start in range(0, len(means), SKETCH):
        some = slice(start, start + SKETCH)
        changes = np.nan_to_num(shapes[:, some] - means[some]) * signs[some]
        unexplained[:, : changes.shape[1]] += changes
    chosen = np.zeros(len(seen), bool)
    chosen[usable[np.linspace(0, len(usable) - 1, most // 2).astype(int)]] = True
    sizes, directions = np.vecdot(unexplained, unexplained), np.zeros((0, unexplained.shape[1]))
    sizes[chosen[usable]] = -np.inf
    for _ in range(most - most // 2):
        worst = sizes.argmax()
        chosen[usable[worst]] = True
        new = unexplained[worst] - directions @ unexplained[worst] @ directions
        directions = np.vstack([directions, new / (np.linalg.norm(new) + 1e-150)])
        sizes -= (unexplained @ directions[-1]) ** 2
        sizes[worst] = -np.inf
    wanted = seen.sum(0).clip(max=4)
    while (lacking := seen[chosen].sum(0) < wanted).any():
        chosen[(seen[:, lacking].sum(1) * ~chosen).argmax()] = True
    return np.flatnonzero(chosen)


def stated_noise(landmarks: LandmarkSequence) -> float:
    """The least noise that the data admit to, by their rounding or their tracker's estimate.

    A tracker's error persists over phases and is shared by neighbours, so it does not average
    out: its whole length is allowed for each coordinate.

    Parameters
    ----------
    landmarks
        As they were read or tracked.

    Returns
    -------
    float
        Per coordinate, in the landmarks' units.
    """
    steps = []
    for values in landmarks.coords[:100, :2000].reshape(-1, landmarks.n_dims).T:
        gaps = np.diff(np.unique(values[~np.isnan(values)]))
        steps.append(gaps.min() if len(gaps) >= 20 else 0.0)
    return max(float(np.sqrt(np.mean(np.square(steps)) / 12)), landmarks.noise_floor or 0.0)


def _sheared_onto(example: np.ndarray, mean: np.ndarray) -> np.ndarray:
    homogeneous, seen = np.c_[example, np.ones(len(example))], ~np.isnan(example[:, 0])
    return homogeneous @ np.linalg.lstsq(homogeneous[seen], mean[seen])[0]
