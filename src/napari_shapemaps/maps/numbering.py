"""Segment numbers that stay put between runs, seeds and counts."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many landmarks have each pair of labels."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    return table


def numbers_by_position(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each label's new number, counting along the longest axis, as along a stent's rings."""
    centred = positions - positions.mean(0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = centred @ axis * np.sign(axis[np.abs(axis).argmax()])
    centres = np.bincount(labels, along)[1:] / np.bincount(labels)[1:]
    return np.r_[0, centres.argsort(kind="stable").argsort() + 1]


def numbers_like(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each label's new number, so that most landmarks keep their number in `reference`."""
    count = labels.max()
    shared = np.pad(overlaps(labels, reference), ((0, 0), (0, count)))[1:, 1 : count + 1]
    return np.r_[0, linear_sum_assignment(shared, maximize=True)[1] + 1]
