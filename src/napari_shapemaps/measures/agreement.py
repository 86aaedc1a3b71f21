"""How well segments agree with reference labels (the paper's table 1)."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.measures.trajectories import mean_of_known


@dataclass(frozen=True, eq=False)
class Agreement:
    """How well segments match reference labels."""

    confusion: pd.DataFrame
    """Counts by reference label (rows) and segment (columns), matches on the diagonal, 0 last."""
    success_rate: float
    """The share (0 to 1) of the landmarks with a reference label that are in its segment."""
    matches: dict[int, int]
    """The segment matched to each reference label."""


def compare_labels(reference: np.ndarray, labels: np.ndarray) -> Agreement:
    """Match segments to reference labels one to one, so that most landmarks agree.

    Parameters
    ----------
    reference
        A label for each landmark. 0 may mean unknown, so those are listed but not scored.
    labels
        Each landmark's segment.

    Returns
    -------
    Agreement
        The confusion matrix and the success rate.
    """
    reference, labels = np.asarray(reference), np.asarray(labels)
    if reference.shape != labels.shape:
        raise InputError(
            f"There are {reference.size} reference labels for {labels.size} landmarks."
        )
    if not reference.any():
        raise InputError("No landmark has a reference label. Assign some first.")
    references, row_of = np.unique(reference, return_inverse=True)
    segments, column_of = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(references), len(segments)), int)
    np.add.at(counts, (row_of, column_of), 1)
    table = pd.DataFrame(counts, pd.Index(references, name="reference"), segments)
    scored = table.loc[references > 0, segments > 0]
    rows, columns = linear_sum_assignment(scored.to_numpy(), maximize=True)
    matches = dict(zip(scored.index[rows].tolist(), scored.columns[columns].tolist(), strict=True))
    confusion = table.loc[_led_by([*matches], references), _led_by([*matches.values()], segments)]
    agreeing = scored.to_numpy()[rows, columns].sum()
    success_rate = float(agreeing / np.count_nonzero(reference))
    return Agreement(confusion.rename_axis(columns="segment"), success_rate, matches)


def spatial_clusters(landmarks: LandmarkSequence, n: int) -> np.ndarray:
    """What nearness alone says, without motion: k-means on mean positions.

    Parameters
    ----------
    landmarks
        Their positions in each example.
    n
        How many clusters.

    Returns
    -------
    numpy.ndarray
        A label from 1 for each landmark.
    """
    if n < 1:
        raise InputError(f"There must be at least one cluster, not {n}.")
    positions = mean_of_known(landmarks.coords)
    known = ~np.isnan(positions[:, 0])
    labels = np.zeros(landmarks.n_landmarks, int)
    if known.any():
        points = positions[known]
        count = min(n, len(np.unique(points, axis=0)))
        # A try that loses a cluster warns, and then simply is not the best.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            tries = [kmeans2(points, count, 30, minit="++", seed=seed) for seed in range(10)]
        _, best = min(tries, key=lambda found: np.sum((points - found[0][found[1]]) ** 2))
        labels[known] = best + 1
    return labels


def _led_by(matched: list[int], labels: np.ndarray) -> list[int]:
    return matched + sorted(set(labels.tolist()) - set(matched), key=lambda n: (n == 0, n))
