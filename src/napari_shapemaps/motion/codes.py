"""Compiled code lengths of tracks: Gaussian errors, with a heavy tail for noisier landmarks."""

import numpy as np

from napari_shapemaps.motion.least_squares import compiled

TAIL = 4.0
"""The power by which a landmark noisier than its group grows unlikely, as in Student's t."""
NOISE_PRIOR = 2.0
"""A group's variance starts as the overall noise, with the weight of this many landmarks."""
INDEPENDENT_ERRORS = 24
"""Real errors are correlated over time, so a long track counts as only this many numbers."""


def tempered(nats: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Differences in code length, scaled down to what they are worth as odds."""
    return nats / np.maximum(counts / INDEPENDENT_ERRORS, 1.0)


@compiled
def error_nats(squares: np.ndarray, counts: np.ndarray, variance: float, tail: float) -> np.ndarray:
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
    modes: int,
    parameters: float,
    noise: float,
    loosest: float,
    weights: np.ndarray,
) -> float:
    """A group's error variance, between `noise` and `loosest` squared. Also fills `weights`."""
    total = 1e-9
    for i in range(len(squares)):
        total += max(counts[i] - modes, 0.0)
    free, prior = max(total - parameters, 0.0), NOISE_PRIOR * total / len(squares)
    overfit, variance = total / max(free, 1.0), 1e30
    for _ in range(5):
        energy = 0.0
        for i in range(len(squares)):
            knee = (max(counts[i] - modes, 0.0) + TAIL) * variance / overfit
            weights[i] = knee / squares[i] if squares[i] > knee else 1.0
            energy += weights[i] * squares[i]
        variance = (energy + prior * noise**2) / (free + prior)
        variance = min(max(variance, noise**2), loosest**2)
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
    modes = len(inner) - 1 - dims
    held_out, widening = np.zeros(len(squares)), np.zeros(len(squares))
    for i in range(len(squares)):
        leverage = 0.0
        for j in range(len(inner)):
            leverage += leverages[j] * inner[j, i] ** 2
        kept = max(1 - weights[i] * leverage, 0.1)
        widening[i] = 1 + leverage / kept
        held_out[i] = squares[i] / kept**2 / widening[i]
        for j in range(dims, dims + modes):
            held_out[i] += variance * inner[j, i] ** 2
    nats = error_nats(held_out, counts, variance, TAIL)
    for i in range(len(squares)):
        nats[i] += max(counts[i] - modes, 0.0) / 2 * np.log(widening[i])
    return nats
