"""Borders that the motion cannot place are put where the landmarks hardly touch."""

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from napari_shapemaps.segments.trees import clusters_of

REACH = 0.3
"""How quickly contact fades beyond the usual distance to the next landmark, as a share of it."""


def cut_at_gaps(positions: np.ndarray, chances: np.ndarray, count: int) -> np.ndarray:
    """Labels from 1, by the normalised cut of the contacts between landmarks.

    Contacts follow wires and edges. They count as far as both landmarks probably share a segment
    already, by `chances` (segment, landmark).
    """
    gaps = cdist(positions, positions)
    np.fill_diagonal(gaps, np.inf)
    usual = np.median(np.partition(gaps, 1)[:, :2]) + 1e-12
    contacts = np.exp(((1 - (gaps / usual) ** 2) / 2 / REACH**2).clip(max=0))
    # A trace of contact with the nearest keeps a lone landmark from counting as a part.
    contacts += 1e-4 * (gaps <= np.partition(gaps, 5)[:, 5:6])
    contacts = np.maximum(contacts, contacts.T) * (chances.T @ chances) + 1e-12
    root = np.sqrt(contacts.sum(1))
    leading = (len(root) - count, len(root) - 1)
    places = eigh(contacts / np.outer(root, root), subset_by_index=leading)[1]
    return clusters_of(ward(places / (np.linalg.norm(places, axis=1)[:, None] + 1e-30)), count)
