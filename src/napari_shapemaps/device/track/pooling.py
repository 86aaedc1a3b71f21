"""What the bands of one device tell about one another."""

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from napari_shapemaps.device.track.bands import SHIFT, WIDEN, Bands

COHERENCE = 30.0
"""Millimetres along a vessel over which its motion changes by about its own size."""


def with_neighbours_prior(
    bands: Bands, modes: np.ndarray, covariance: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The modes and their covariance, with the shifts of bare walls drawn to those nearby.

    A smooth wall does not show how it slides along itself. So the shifts are taken as a Gaussian
    process over the device, as large in any direction as in those that show.
    """
    walls = np.flatnonzero([band.is_wall for band in bands.all])
    if not len(walls):
        return modes, covariance
    modes, covariance = modes.copy(), covariance.copy()
    mean = (~lost[..., None] * modes[..., SHIFT]).sum(0) / (~lost).sum(0).clip(1)[:, None]
    shifts = ~lost[..., None] * (modes[..., SHIFT] - mean)
    noise = covariance[..., SHIFT, SHIFT] + lost[..., None, None] * 1e6 * np.eye(3)
    variances, directions = np.linalg.eigh(noise.mean(0))
    shown = np.einsum("pbi,bik->pbk", shifts, directions[..., :2])
    size = np.square(shown).mean() + variances[:, 0].mean()
    distances = np.sqrt(3) * cdist(bands.centres, bands.centres) / COHERENCE
    prior = np.kron(size * (1 + distances) * np.exp(-distances), np.eye(3))
    for phase, own_noise in enumerate(noise):
        gain = np.linalg.solve(prior + block_diag(*own_noise), prior).T
        found = (gain @ shifts[phase].ravel()).reshape(-1, 3)
        left = (prior - gain @ prior).reshape(len(mean), 3, len(mean), 3)
        modes[phase, walls, SHIFT] = (mean + found)[walls]
        covariance[phase, walls, SHIFT] = covariance[phase, walls, :, SHIFT] = 0
        covariance[phase, walls, SHIFT, SHIFT] = left[walls, :, walls]
    return modes, covariance


def without_noise(
    modes: np.ndarray, covariance: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The modes and their covariance, freed of the noise that would add to a deformation's range.

    One pressure wave drives all bands. What a band does beside that wave is kept as far as it
    stands out from the band's noise, by James-Stein shrinkage.
    """
    phases, bands = lost.shape
    if phases < 4 or bands < 3:
        return modes, covariance
    curves = modes[..., WIDEN:]
    variances = np.einsum("pbkk->pbk", covariance)[..., WIDEN:] + 1e-12
    weights = (~lost[..., None] + 1e-9) / variances
    about = curves - np.average(curves, 0, weights)
    scaled = about[..., 0] / np.sqrt(variances[..., 0].mean(0))
    wave = np.linalg.svd(scaled, full_matrices=False)[0][:, :1, None] + 0 * curves
    wave -= np.average(wave, 0, weights)
    information = (weights * wave**2).sum(0) + 1e-12
    own = about - wave * (weights * wave * about).sum(0) / information
    freedom = ((~lost).sum(0) - 2).clip(0)[:, None]
    kept = (1 - freedom / ((weights * own**2).sum(0) + 1e-12)).clip(0)
    # The share that is kept is itself only known to about this much.
    unsure = np.maximum(kept, np.sqrt(2 / freedom.clip(2)))
    left = unsure + (1 - unsure) * np.minimum(2 * wave**2 / information / variances, 1)
    scales = np.concatenate([np.ones((phases, bands, WIDEN)), np.sqrt(left)], axis=-1)
    modes = np.concatenate([modes[..., :WIDEN], curves - own * (1 - kept)], axis=-1)
    return modes, scales[..., None] * covariance * scales[..., None, :]
