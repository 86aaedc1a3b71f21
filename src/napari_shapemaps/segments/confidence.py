"""How sure a segmentation is: of each landmark, and as a whole."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from napari_shapemaps.motion import tempered
from napari_shapemaps.segments.borders import is_break
from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import Partition, PartitionCoder

FAINT = 5.0
"""In noise levels: how far a segment's tracks must depart from those of one body, all told."""
WEAK = 0.8
"""The most confidence that faint motion allows. A lower mean confidence also earns a caution."""


def support(coder: PartitionCoder, chosen: Partition, rivals: Sequence[Partition]) -> np.ndarray:
    """For each label, how far its segment can be trusted to be one true part.

    That falls where partitions of nearly the same length disagree, and where the tracks alone
    would not tell the segment from the others. Positions tell about as much again, hence the root.
    """
    by_motion = softmax(-tempered(coder.codes(chosen), coder.tracks.counts), 0)
    distinct = _by_label(chosen, by_motion[chosen.labels, coder.everyone])
    return np.r_[1.0, (_by_label(chosen, _agreement(chosen, rivals)) * np.sqrt(distinct))[1:]]


def smooth_cuts(coder: PartitionCoder, partition: Partition) -> np.ndarray:
    """For each label, whether one smooth bend would fit it and its likest neighbour as well."""
    smooth = np.zeros(partition.count + 1, bool)
    if partition.count > 1 and not coder.fitter.family.views:
        parts = [motion.filled(coder.tracks).mT for motion in partition.motions]
        for label, partner in enumerate(coder.likest(partition)[:, 0]):
            smooth[label + 1] = not is_break(
                parts[label], parts[partner], coder.fitter.noise, coder.tracks.changes
            )
    return smooth


def is_faint(coder: PartitionCoder, partition: Partition) -> bool:
    """If even the most distinct segment barely stands out, so that others may be hidden."""
    together = coder.one_body.motion.place(coder.tracks)[2]
    departures = [
        (together - motion.place(coder.tracks)[2])[motion.members].mean()
        for motion in partition.motions
    ]
    return max(departures) < (FAINT * coder.fitter.noise) ** 2


def caution_for(n_segments: int, faint: bool, smooth: bool, noise: str) -> str:
    """Why a result is unsure, and what would help."""
    if n_segments == 1:
        return (
            f"No part moves against the others by clearly more than the noise ({noise}). This is "
            "either one body, or the motion is too weak to tell its segments apart."
        )
    if smooth and not faint:
        return (
            f"Within the noise ({noise}), most borders are cuts through something that bends "
            "smoothly. The segments are regions that move alike, and the motion is too weak or "
            "too even to say where parts end."
        )
    return (
        f"Beside the noise ({noise}), the motion is too weak to tell the segments apart reliably: "
        "their number and their borders are uncertain. More landmarks, more examples or more "
        "precise positions would help."
    )


def _agreement(chosen: Partition, rivals: Sequence[Partition]) -> np.ndarray:
    """For each fitted landmark, the share of the odds that go to partitions with its label.

    A rival that is longer by half the price of a motion is e times less likely. Noise alone makes
    that much difference.
    """
    price = np.median([motion.price for motion in chosen.motions])
    agreed, total = np.zeros(len(chosen.labels)), 0.0
    for rival in {rival.labels.tobytes(): rival for rival in (*rivals, chosen)}.values():
        odds = np.exp(min(2 * (chosen.nats - rival.nats) / price, 0.0))
        if odds > 1e-3:
            ours, theirs = linear_sum_assignment(-overlaps(chosen.labels, rival.labels)[1:, 1:])
            partners = np.r_[0, np.full(chosen.count, -1)]
            partners[ours + 1] = theirs + 1
            agreed += odds * (partners[chosen.labels] == rival.labels)
            total += odds
    return agreed / total


def _by_label(partition: Partition, values: np.ndarray) -> np.ndarray:
    return np.bincount(partition.labels, values) / np.bincount(partition.labels).clip(1)
