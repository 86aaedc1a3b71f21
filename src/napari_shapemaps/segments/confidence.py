"""How sure a segmentation is: of each landmark, and as a whole."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import Describer, Partition

PRICE_DOUBT = 0.25
"""A rival partition that is longer by this share of a motion's price is e times less likely."""
FAINT = 5.0
"""In noise levels: how far a segment's tracks must depart from those of one body, all told."""
WEAK = 0.8
"""The most confidence that faint motion allows. A lower mean confidence also earns a caution."""


def segment_support(chosen: Partition, rivals: Sequence[Partition]) -> np.ndarray:
    """For each label, how far the partitions that describe the data about as well agree on it."""
    price = np.median([model.price for model in chosen.models])
    odds = softmax([-rival.nats / (PRICE_DOUBT * price) for rival in rivals])
    support = np.zeros(chosen.count + 1)
    for rival, weight in zip(rivals, odds, strict=True):
        shared = overlaps(chosen.labels, rival.labels)
        either = shared.sum(1, keepdims=True) + shared.sum(0) - shared
        support += weight * (shared / either.clip(1)).max(1)
    support[0] = 1.0
    return support


def is_faint(describer: Describer, partition: Partition) -> bool:
    """If even the most distinct segment barely stands out, so that others may be hidden."""
    together = describer.whole.model.place(describer.tracks)[2]
    departures = [
        (together - model.place(describer.tracks)[2])[model.members].mean()
        for model in partition.models
    ]
    return max(departures) < (FAINT * describer.coder.noise) ** 2


def caution_for(n_segments: int, noise: str) -> str:
    if n_segments == 1:
        return (
            f"No part moves against the others by clearly more than the noise ({noise}). This is "
            "either one body, or the motion is too weak to tell its segments apart."
        )
    return (
        f"Beside the noise ({noise}), the motion is too weak to tell the segments apart reliably: "
        "their number and their borders are uncertain. More landmarks, more examples or more "
        "precise positions would help."
    )
