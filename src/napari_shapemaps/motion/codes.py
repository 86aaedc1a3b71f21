"""Compiled code lengths of tracks: Gaussian errors, with a heavy tail for noisier landmarks."""

import numpy as np

from napari_shapemaps.motion.least_squares import compiled

TAIL = 4.0
"""The power by which a landmark noisier than its group grows unlikely, as in Student's t."""
PARAMETER_NATS = 1.7
"""To state one parameter of a motion: Rissanen's (log n) / 2, for a part of 30 landmarks."""
INDEPENDENT_ERRORS = 24
"""Real errors are correlated over time, so a long track counts as only this many numbers."""


def tempered(nats: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Scale differences in code length down to what they are worth as odds.

    Parameters
    ----------
    nats
        (..., landmark)
    counts
        (landmark,): how many numbers each track holds.

    Returns
    -------
    numpy.ndarray
        The nats, had no track more than `INDEPENDENT_ERRORS` numbers.
    """
    return nats / np.maximum(counts / INDEPENDENT_ERRORS, 1.0)


@compiled
def error_nats(
    squares: np.ndarray, counts: np.ndarray, variance: float, tail: float = TAIL
) -> np.ndarray:
    """The code length of each landmark's `counts` errors, given their sum of squares."""
    nats = np.zeros(len(squares))
    per_error = np.log(2 * np.pi * variance) / 2
    for i in range(len(squares)):
        energy, knee = squares[i] / variance, counts[i] + tail
        tamed = knee * np.log(energy / knee) + knee if energy > knee else energy
        nats[i] = counts[i] * per_error + tamed / 2
    return nats


@compiled
def reweigh(
    squares: np.ndarray,
    counts: np.ndarray,
    parameters: float,
    noise: float,
    loosest: float,
    weights: np.ndarray,
) -> float:
    """A group's error variance, between `noise` and `loosest` squared. Also fills `weights`."""
    total = counts.sum() + 1e-9
    free, variance = max(total - parameters, 1.0), 1e30
    for _ in range(5):
        energy = 0.0
        for i in range(len(squares)):
            knee = (counts[i] + TAIL) * variance * free / total
            weights[i] = knee / squares[i] if squares[i] > knee else 1.0
            energy += weights[i] * squares[i]
        variance = min(max(energy / free, noise**2), loosest**2)
    return variance


@compiled
def held_out_nats(
    inner: np.ndarray,
    squares: np.ndarray,
    counts: np.ndarray,
    leverages: np.ndarray,
    weights: np.ndarray,
    dims: int,
    variance: float,
) -> np.ndarray:
    """The code lengths that a fit would give had it not seen the landmark.

    `weights` is each landmark's say in the fit, 0 for strangers. The fit's own uncertainty widens
    the errors, the more the farther a landmark lies from the group.
    """
    depths = len(inner) - 1 - dims
    held_out, widening = np.zeros(len(squares)), np.zeros(len(squares))
    for i in range(len(squares)):
        leverage = 0.0
        for j in range(len(inner)):
            for k in range(len(inner)):
                leverage += leverages[j, k] * inner[j, i] * inner[k, i]
        kept = max(1 - weights[i] * leverage, 0.1)
        widening[i] = 1 + leverage / kept
        held_out[i] = squares[i] / kept**2 / widening[i]
        for j in range(dims, dims + depths):
            held_out[i] += variance * inner[j, i] ** 2
    nats = error_nats(held_out, counts, variance, TAIL)
    for i in range(len(squares)):
        nats[i] += max(counts[i] - depths, 0.0) / 2 * np.log(widening[i])
    return nats
