"""Synthetic scenes with known segments, and how to score a result on them."""

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps import LandmarkSequence, compute_shape_map, segment
from napari_shapemaps.measures import compare_labels


def is_right(truth, labels):
    """For each landmark, under the best matching of segments. Label 0 matches only 0."""
    matches = compare_labels(truth, labels).matches | {0: 0}
    return np.array([matches.get(label, -1) for label in truth]) == labels


def segments_of(coords, n_segments=None, **settings):
    return segment(compute_shape_map(LandmarkSequence(coords), **settings), n_segments)


def turning_bodies(rng, examples, sizes, turn=0.15):
    """Rigid clouds side by side, each turning and shifting by itself: coords and labels."""
    bodies = []
    for place, size in enumerate(sizes):
        turns = Rotation.from_rotvec(rng.normal(size=(examples, 3)) * turn).as_matrix()
        shifts = rng.normal(size=(examples, 1, 3)) * turn + [2.5 * place, 0, 0]
        bodies.append(rng.uniform(-1, 1, (size, 3)) @ turns + shifts)
    return np.concatenate(bodies, 1), np.repeat(np.arange(len(sizes)) + 1, sizes)


def photographed(rng, examples, sizes):
    """Such bodies through a pinhole camera, in pixels."""
    coords, labels = turning_bodies(rng, examples, sizes)
    coords -= coords.mean((0, 1))
    pixels = 800 * coords[..., :2] / (coords[..., 2:] + 9)
    return pixels + rng.normal(size=pixels.shape) * 0.3, labels
