"""Segments: groups of landmarks that move together."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.special import softmax

from napari_shapemaps.errors import InputError
from napari_shapemaps.maps.shape_map import ShapeMap, residuals, trajectories
from napari_shapemaps.progress import Progress, silent

Outliers = Literal["auto", "density", "none"]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segment for each landmark, and how sure that is."""

    labels: np.ndarray
    """(landmark,), from 1; 0 is an outlier."""
    confidence: np.ndarray
    """(landmark,), the probability that the label is right."""
    counts: np.ndarray
    """The numbers of segments that were compared, ascending."""
    description_lengths: np.ndarray
    """The bits that the landmarks take with each of `counts`."""
    caution: str = ""
    """Empty, unless the motion is too weak to tell the segments apart."""

    @property
    def n_segments(self) -> int:
        return int(self.labels.max())


def segment(
    shape_map: ShapeMap,
    n_segments: int | None = None,
    *,
    outliers: Outliers = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """Divide the landmarks into `n_segments`, or as many as describe them most briefly."""
    tracks, rank = trajectories(shape_map.landmarks), shape_map.landmarks.n_dims
    count, size = tracks.shape
    if n_segments is not None and not 1 <= n_segments <= count:
        raise InputError(f"Ask for 1 to {count} segments, the number of landmarks.")
    counts = np.arange(1, max(min(14, count // 4 + 1), n_segments or 1) + 1)
    cuts = cut_tree(ward(shape_map.coords), counts).T
    lengths, costs = [], []
    for k, labels in zip(counts, cuts, strict=True):
        progress(k / len(counts), "Finding segments")
        cost = np.stack([residuals(tracks, labels == s, rank) for s in np.unique(labels)], 1)
        costs.append(cost * size / 2 / shape_map.noise**2)
        model = k * size * (rank + 1) * np.log(count) / 4
        lengths.append((costs[-1].min(1).sum() + count * np.log(k) + model) / np.log(2))
    chosen = int(np.argmin(lengths)) if n_segments is None else n_segments - 1
    labels = np.unique(costs[chosen].argmin(1), return_inverse=True)[1] + 1
    return Segmentation(labels, softmax(-costs[chosen], 1).max(1), counts, np.array(lengths))


def split_segment(shape_map: ShapeMap, members: np.ndarray) -> np.ndarray:
    """Cut `members` in two. True marks those that leave."""
    if len(members) < 2:
        raise InputError("A segment needs at least 2 landmarks to be split.")
    return cut_tree(ward(shape_map.coords[members]), 2)[:, 0] == 1
