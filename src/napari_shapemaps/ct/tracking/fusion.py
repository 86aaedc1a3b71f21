"""Each landmark's displacements and their errors, from the patches that move with it.

The motion around a landmark is a Gaussian process. Patches are taken in from near to far, and one
whose path through the phases is not what those before it predict is left out: it lies on another
ring. Several stiffnesses are tried, and weighted by how well they explain the patches.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct.tracking.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.tracking.patches import Matches
from napari_shapemaps.progress import Progress, map_in_threads

STIFFNESSES = (
    (0.05, 30.0, 0.004, 0.0),
    (0.1, 30.0, 0.005, 0.05),
    (0.4, 30.0, 0.01, 0.05),
    (3.0, 40.0, 0.02, 0.05),
    (2.0, 24.0, 0.03, 0.05),
    (3.0, 12.0, 0.1, 0.05),
)
"""Size and length of the smooth deformation, then sizes of the uniform strain and turn.

The first hardly turns, which keeps noise from spinning a hoop about its axis.
"""
SHIFT = 10.0
"""The size of the common shift. Like all lengths here, it is in voxel widths."""
GATE = 4.0
"""The mean squared standard score above which a patch is left out."""
FEWEST_PATCHES = 24
"""These are always taken in, even where fewer would give enough information."""
ENOUGH = 0.012
"""Once the patches fix a common shift this well, more could only bring other rings."""
OVERLAP = 1.25
"""Patches share voxels, so errors are this much larger than those of independent ones."""
CHUNK = 32


def fuse(
    near: Neighbourhoods,
    directions: np.ndarray,
    phases: Sequence[Matches],
    extended: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Displacements (phase, landmark, 3) and expected errors (phase, landmark), in voxel widths.

    Errors count only along the `extended` axes.
    """
    seen = directions @ np.stack([matches.shifts for matches in phases], -1)
    variances = np.stack([matches.variances for matches in phases], -1)
    # With one variance for all phases, one factorisation serves them all.
    usual = np.quantile(variances, 0.5, axis=-1, method="lower")
    information = directions.mT / usual[:, None] @ directions
    closeness = near.closeness(12)

    def fuse_some(start: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(start, start + CHUNK)
        members = near.members[own]
        gathered = (
            np.linalg.inv(information[members].cumsum(1)).diagonal(axis1=-2, axis2=-1) @ extended
        )
        needed = (gathered > ENOUGH**2) | (np.arange(members.shape[1]) < FEWEST_PATCHES)
        used = np.where(needed & np.isfinite(near.distances[own]), members, -1)
        data = (used, near.offsets[own], directions, seen, variances, usual)
        fits = [_krige(*data, *stiffness) for stiffness in STIFFNESSES]
        shifts, errors, costs = map(np.array, zip(*fits, strict=True))
        # Tempered, because overlapping patches repeat one another's evidence.
        weights = softmax(-costs / 8, axis=0)[..., None]
        mean = (weights[..., None] * shifts).sum(0)
        squared = (weights * ((errors @ extended)[..., None] + ((shifts - mean) ** 2).sum(-1))).sum(
            0
        )
        # A phase in which the patches nearby match worse than usual is that much less sure.
        now = np.einsum("mk,mkt->mt", closeness[own], 1 / variances[members, 2])
        return mean, squared * (closeness[own] / usual[members, 2]).sum(1, keepdims=True) / now

    found = map_in_threads(fuse_some, range(0, len(near.members), CHUNK), progress)
    shifts, squared = map(np.concatenate, zip(*found, strict=True))
    return shifts.swapaxes(0, 1), OVERLAP * np.sqrt(squared.T)


@compiled(fastmath=True)
def _krige(
    members: np.ndarray,
    offsets: np.ndarray,
    directions: np.ndarray,
    seen: np.ndarray,
    variances: np.ndarray,
    usual: np.ndarray,
    size: float,
    length: float,
    strain: float,
    turn: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The posterior mean and variances at each landmark, and the cost of coding its patches.

    Each direction of each patch adds a row to a Cholesky factor; a patch that is left out takes
    its rows back. `whitened` holds the solved right-hand sides: every phase's observations, then
    the covariances with the landmark's own three coordinates.
    """
    (count, neighbours), phases = members.shape, seen.shape[2]
    shifts, errors, costs = np.zeros((count, phases, 3)), np.empty((count, 3)), np.zeros(count)
    factor = np.empty((3 * neighbours, 3 * neighbours))
    whitened = np.empty((phases + 3, 3 * neighbours))
    rows = np.empty((3 * neighbours, 6))  # a direction, and its moment about the landmark
    row_patch, kernel = np.empty(3 * neighbours, np.int64), np.empty(neighbours)
    origin = np.zeros(3)
    for landmark in range(count):
        n = int(np.intp(0))  # a plain 0 would have Numba compile each helper twice
        for j in range(neighbours):
            patch, at = members[landmark, j], offsets[landmark, j]
            if patch < 0:
                continue
            for i in range(j + 1):
                kernel[i] = _covariance(at, offsets[landmark, i], size, length, strain)
            with_landmark = _covariance(at, origin, size, length, strain)
            first, surprise, spread = n, 0.0, 0.0
            for k in (2, 1, 0):
                if usual[patch, k] > 0.5:
                    continue
                row_patch[n] = j
                for a in range(3):
                    b, c = (a + 1) % 3, (a + 2) % 3
                    along = directions[patch, k]
                    rows[n, a], rows[n, 3 + a] = along[a], at[b] * along[c] - at[c] * along[b]
                    whitened[phases + a, n] = with_landmark * along[a]
                for phase in range(phases):
                    whitened[phase, n] = seen[patch, k, phase]
                for i in range(n + 1):
                    factor[n, i] = kernel[row_patch[i]] * _dot(rows[n], rows[i], 3)
                    factor[n, i] += turn**2 * _dot(rows[n, 3:], rows[i, 3:], 3)
                unexplained = _extend(factor, whitened, n, usual[patch, k])
                predicted = unexplained + usual[patch, k]
                surprise += _surprise(whitened[:, n], predicted, unexplained, variances[patch, k])
                spread += np.log(predicted)
                n += 1
            added = n - first
            if surprise > GATE * added:
                surprise, n = added * (1 + np.log(surprise / added)), first
            costs[landmark] += spread + surprise
        errors[landmark] = _covariance(origin, origin, size, length, strain)
        for a in range(3):
            errors[landmark, a] -= _dot(whitened[phases + a], whitened[phases + a], n)
            for phase in range(phases):
                shifts[landmark, phase, a] = _dot(whitened[phases + a], whitened[phase], n)
    return shifts, errors, costs


@compiled(fastmath=True)
def _covariance(p: np.ndarray, q: np.ndarray, size: float, length: float, strain: float) -> float:
    apart = (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2 + (p[2] - q[2]) ** 2
    return SHIFT**2 + size**2 * np.exp(-0.5 * apart / length**2) + strain**2 * _dot(p, q, 3)


@compiled(fastmath=True)
def _extend(factor: np.ndarray, whitened: np.ndarray, n: int, noise: float) -> float:
    """Turn row `n` from covariances into the factor's. Returns the variance left unexplained."""
    for i in range(n):
        factor[n, i] = (factor[n, i] - _dot(factor[n], factor[i], i)) / factor[i, i]
    unexplained = max(factor[n, n] - _dot(factor[n], factor[n], n), 0.0)
    factor[n, n] = np.sqrt(unexplained + noise)
    for i in range(len(whitened)):
        whitened[i, n] = (whitened[i, n] - _dot(factor[n], whitened[i], n)) / factor[n, n]
    return unexplained


@compiled(fastmath=True)
def _surprise(scores: np.ndarray, predicted: float, unexplained: float, noise: np.ndarray) -> float:
    """The variance of the standard scores over the phases, discounting badly matched ones.

    The reference phase counts as a score of 0, because its noise is in every displacement.
    """
    total = squares = 0.0
    for phase in range(len(noise)):
        score = scores[phase] * np.sqrt(min(1.0, predicted / (unexplained + noise[phase] / 3)))
        total += score
        squares += score**2
    return 2 * (squares - total**2 / (len(noise) + 1)) / len(noise)


@compiled(fastmath=True)
def _dot(one: np.ndarray, other: np.ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += one[i] * other[i]
    return total
