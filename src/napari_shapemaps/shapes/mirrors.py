"""Mirror images among examples, such as left bones among right ones."""

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.shapes.procrustes import Similarity, align, centroid_size, fit_similarity

CLEARLY = 2
"""A mirror image fits this many times better once it is reflected, in squared distance."""


def mirrored_examples(coords: np.ndarray) -> np.ndarray:
    """Find the examples that are mirror images of the others.

    Parameters
    ----------
    coords
        (example, landmark, 2 or 3), NaN where missing.

    Returns
    -------
    numpy.ndarray
        True for each example of the rarer hand. Nearly flat shapes, which can bend either way,
        have no hand.
    """
    none_mirrored = np.zeros(len(coords), dtype=bool)
    if (usable := centroid_size(coords) > 0).sum() < 2:
        return none_mirrored
    counts = np.where(usable, (~np.isnan(coords[..., 0])).sum(1), 0)
    fullest = coords[counts.argmax()]
    if not (_misfits(coords, fullest)[2] < 0).any():  # the usual case, told without aligning
        return none_mirrored
    mean = align(LandmarkSequence(coords[usable]), reflect=True).mean
    as_given, mirrored, hands = _misfits(coords, mean)
    # A shape that passes through flat to its other side leaves no gap between the two hands.
    strength = np.abs(hands[counts >= max(coords.shape[2] + 1, np.median(counts))])
    if not strength.size or np.quantile(strength, 0.1) < np.median(strength) / 2:
        return none_mirrored
    clearly = CLEARLY * (usable.sum() / (usable.sum() - 1)) ** 2  # each has drawn the mean to it
    left, right = as_given > clearly * mirrored, mirrored > clearly * as_given
    if left.sum() > right.sum() or (left.sum() == right.sum() and left[(left | right).argmax()]):
        left = right
    return left


def mirrors_of(coords: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Find the examples that are clearly mirror images of a shape.

    Parameters
    ----------
    coords
        (example, landmark, d), NaN where missing.
    shape
        (landmark, d)

    Returns
    -------
    numpy.ndarray
        True for each of those.
    """
    as_given, mirrored, hands = _misfits(coords, shape)
    return (as_given > CLEARLY * mirrored) & (hands < 0)


def fit_either_hand(points: np.ndarray, target: np.ndarray) -> Similarity:
    """The map of one shape (m, d) onto another, which mirrors only if they clearly are mirrors."""
    return fit_similarity(points, target, reflect=bool(mirrors_of(points[None], target)[0]))


def reflected(coords: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Reflect some examples along x. Twice gives them back.

    Parameters
    ----------
    coords
        (example, landmark, d)
    chosen
        True for those to reflect.

    Returns
    -------
    numpy.ndarray
        A copy.
    """
    coords = coords.copy()
    coords[chosen, :, 0] *= -1
    return coords


def _misfits(coords: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each example's squared distance from `shape` as it is and reflected, and the difference.

    Distances are shares of the shape's size. The difference is negative for the other hand.
    """
    size = centroid_size(shape) ** 2
    as_given, mirrored = (
        np.nansum((fit_similarity(side, shape).apply(side) - shape) ** 2, axis=(1, 2)) / size
        for side in (coords, reflected(coords, np.ones(len(coords), dtype=bool)))
    )
    return as_given, mirrored, (mirrored - as_given).round(12)
