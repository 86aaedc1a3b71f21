"""Measuring and undoing the motion artefact of gated CT.

A phase is reconstructed from half a rotation, so each direction θ in the slice is seen at another
moment. To first order, what moves meanwhile is displaced by `a cos 2θ + b sin 2θ`, where `a` and
`b` lie along its path. Within the slice, half of that passes for a shift, and the other half gives
the wire a three-cornered shape. The shape can be seen, and with the path it tells the false shift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.tracking.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.tracking.patches import Matches, Patches, values_and_slopes
from napari_shapemaps.progress import Progress, map_in_threads, silent

SPLIT = np.array(
    [
        [0, 0.5, 0, 0, 0, -0.5],
        [0, 0, 0.5, 0, 0.5, 0],
        [1, 0, 0, 0, 0, 0],
        [0, 0, 0, 1, 0, 0],
        [0, 0.5, 0, 0, 0, 0.5],
        [0, 0, -0.5, 0, 0.5, 0],
    ]
)
"""From `a` and `b`, each with the scanner's axis first, to four modes that show and the shift."""
MODES = 4
EXPOSURES = np.r_[0.003, np.geomspace(0.05, 1.1, 14)]
"""Sizes of `a` and `b` to try, in steps from one phase to the next. The first stands for none."""
HIGHER_HARMONICS = 1.25
"""The term in 4θ adds a quarter to the variance of the three-cornered shape."""
UNDERREAD = 1.2
"""A linear fit reads the modes this much too low, as measured on simulated scans."""
POOLED = 25.0
"""Voxel widths of wire over which the modes are averaged."""
INDEPENDENT_VOXELS = 60
LEFT_OVER = 0.17
"""The share of the artefact's expected size that remains as error, as found on simulated scans."""
SCATTER = 0.8
"""The share of that error that differs between patches, where it could pass for deformation."""
CHUNK = 256


@dataclass(frozen=True)
class HalfRotation:
    """The motion artefact in one region of a CT."""

    region: Region

    @property
    def axes(self) -> np.ndarray:
        """The grid's axes, with the one nearest to the scanner's own first."""
        volumes = self.region.volumes
        upright = np.abs(volumes.affine[2, :3] / volumes.spacing)[::-1]
        return np.roll(np.arange(3), -int(upright.argmax()))

    def modes(self, image: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """What each mode would add to `voxels` (patch, voxel, 3), as (patch, mode, voxel)."""
        axes, step = self.axes, self.region.step[self.axes]
        slices = image.transpose(axes)
        size = [fft.next_fast_len(length, True) for length in slices.shape[1:]]
        angle = np.arctan2(fft.rfftfreq(size[1], step[2]), fft.fftfreq(size[0], step[1])[:, None])
        filters = np.array([np.cos(2 * angle), np.sin(2 * angle)], np.float32)
        filtered = np.empty((2, *slices.shape), np.float32)
        levels = voxels[..., axes[0]]
        for level in range(max(levels.min() - 1, 0), min(levels.max() + 2, len(slices))):
            both = fft.irfft2(fft.rfft2(slices[level], size) * filters, size)
            filtered[:, level] = both[:, : slices.shape[1], : slices.shape[2]]
        voxels = np.ascontiguousarray(voxels[..., axes])
        slopes = np.concatenate([values_and_slopes(one, voxels, step)[1] for one in filtered], 1)
        return np.linalg.inv(SPLIT).T[:MODES] @ slopes

    def undone(
        self,
        patches: Patches,
        near: Neighbourhoods,
        matches: Mapping[int, Matches],
        paths: np.ndarray,
        progress: Progress,
    ) -> tuple[dict[int, Matches], np.ndarray]:
        """Each phase's `matches` without their false shifts, and the error that remains.

        `matches` has every phase but the reference. `paths` (phase, landmark, 3) are rough
        displacements, NaN where lost. The errors are (phase, landmark).
        """
        closed = self.region.volumes.ordering == "cycle"
        (reference,) = set(range(len(paths))) - set(matches)
        seen, variances = _pooled(patches, near, [matches[phase] for phase in sorted(matches)])
        found, left = estimate_artefact(
            seen, variances, paths[..., self.axes], reference, closed, progress
        )
        if not left.any():
            return dict(matches), left
        corrected = {}
        for phase, match in matches.items():
            own = found[phase, near.owners[0]]
            passed_for = np.einsum("pkm,pm->pk", patches.mimicry, own[:, :MODES])
            false = np.einsum("pk,pki->pi", passed_for * (match.variances < 1), patches.directions)
            false[:, self.axes[1:]] += own[:, MODES:]
            scatter = SCATTER**2 * (left[phase] + left[reference])[near.owners[0], None]
            corrected[phase] = replace(
                match, shifts=match.shifts - false, variances=match.variances + scatter
            )
        return corrected, np.sqrt(left + left[reference])


def estimate_artefact(
    seen: np.ndarray,
    variances: np.ndarray,
    paths: np.ndarray,
    reference: int,
    closed: bool,
    progress: Progress = silent,
) -> tuple[np.ndarray, np.ndarray]:
    """Work out the motion artefact of some places from the shapes that it gives them.

    Parameters
    ----------
    seen, variances
        The four modes that show (phase, place, 4), by least squares, in each phase but the
        reference, and their covariances (phase, place, 4, 4).
    paths
        Rough displacements (phase, place, 3), with the scanner's axis first. NaN where lost.
    reference
        The phase that `seen` is measured from.
    closed
        Whether the first phase follows the last.
    progress
        Hears how far the work is, and can cancel it.

    Returns
    -------
    found : numpy.ndarray
        (phase, place, 6): the four modes and the false shift within the slice, less those of the
        reference. All 0 if the scan shows no artefact.
    left : numpy.ndarray
        (phase, place): the squared error of position that will remain.
    """
    others = np.delete(np.arange(len(paths)), reference)
    found, seen = np.zeros((*paths.shape[:2], len(SPLIT))), UNDERREAD * seen

    def fit(own: slice, exposure: float, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prior = exposure**2 * _prior(*_derivatives(path, closed))[[reference, *others]]
        return _posterior(prior, seen[:, own], variances[:, own])

    few = slice(None, None, 1 + paths.shape[1] // 32)
    costs = np.array([fit(few, exposure, paths[:, few])[1] for exposure in EXPOSURES])
    exposure = EXPOSURES[np.sqrt(1 + costs - costs.min(0)).sum(1).argmin()]
    if exposure == EXPOSURES[0]:
        return found, np.zeros(paths.shape[:2])

    def estimate(start: int) -> np.ndarray:
        own = slice(start, start + CHUNK)
        path = paths[:, own].copy()
        path[others, :, 1:] -= fit(own, exposure, path)[0][..., MODES:]
        return fit(own, exposure, path)[0]

    found[others] = np.hstack(map_in_threads(estimate, range(0, paths.shape[1], CHUNK), progress))
    speed, swerve = ((rate**2).sum(-1) for rate in _derivatives(paths, closed))
    return found, (LEFT_OVER * exposure) ** 2 * (speed + swerve / 2)


def artefact_displacements(normals: np.ndarray) -> np.ndarray:
    """Work out how thin lines or plates seem to move in each mode of the motion artefact.

    Parameters
    ----------
    normals
        (place, wave, 3): unit vectors along which each place's image varies, with the scanner's
        axis first. They are evenly spread around a line, and all the same for a plate.

    Returns
    -------
    numpy.ndarray
        (place, 3, 6), for the six numbers that `estimate_artefact` finds.
    """
    doubled = 2 * np.arctan2(normals[..., 2], normals[..., 1])[..., None]
    waves = np.concatenate([normals * np.cos(doubled), normals * np.sin(doubled)], axis=-1)
    spread = normals.mT @ normals + 1e-6 * np.eye(3)
    return np.linalg.solve(spread, normals.mT @ waves) @ np.linalg.inv(SPLIT)


def _pooled(
    patches: Patches, near: Neighbourhoods, phases: Sequence[Matches]
) -> tuple[np.ndarray, np.ndarray]:
    """The modes (phase, landmark, mode) that fit each neighbourhood best, and their covariance."""
    sums = near.summing(near.closeness(POOLED))
    products = (patches.modes * patches.weights @ patches.modes.mT).reshape(-1, MODES**2)
    seen, variances = [], []
    for matches in phases:
        weights = (INDEPENDENT_VOXELS * (matches.likeness > 0) / (matches.misfits + 0.003))[:, None]
        information = (sums @ (weights * products)).reshape(-1, MODES, MODES)
        variance = np.linalg.inv(information + 1e-3 * np.eye(MODES))
        seen.append(np.einsum("mij,mj->mi", variance, sums @ (weights * matches.distortions)))
        variances.append(variance + 0.005**2 * np.eye(MODES))
    return -np.array(seen), np.array(variances)


def steps_around(paths: np.ndarray, closed: bool) -> np.ndarray:
    """Work out the step into each phase, and the step out of it.

    Parameters
    ----------
    paths
        (phase, ...), NaN where unknown.
    closed
        Whether the first phase follows the last.

    Returns
    -------
    numpy.ndarray
        (2, phase, ...). A step that is unknown repeats the other, or is 0.
    """
    after = np.roll(paths, -1, 0) - paths
    if not closed:
        after[-1] = np.nan
    before = np.roll(after, 1, 0)
    return np.nan_to_num(np.where(np.isnan([before, after]), [after, before], [before, after]))


def _derivatives(paths: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Velocity and acceleration, for each step between phases."""
    before, after = steps_around(paths, closed)
    return (after + before) / 2, after - before


def _prior(velocity: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
    """The covariance (phase, landmark, 6, 6) of the modes and the shift, at an exposure of 1."""
    along = np.einsum("...i,...j->...ij", velocity, velocity)
    along += 0.08 * np.einsum("...i,...j->...ij", acceleration, acceleration)
    size = np.trace(along, axis1=-2, axis2=-1)[..., None, None]
    along += 0.0075 * (size + size.mean(0)) * np.eye(3)  # the path is known only roughly
    prior = sum(half @ along @ half.T for half in (SPLIT[:, :3], SPLIT[:, 3:]))
    return prior * np.where(np.diag([1, 1, 0, 0, 0, 0]), HIGHER_HARMONICS, 1)


def _posterior(
    prior: np.ndarray, seen: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each phase's artefact less the reference's, and each landmark's cost of coding `seen`.

    The reference comes first in `prior`. Its own artefact is in all that is `seen`.
    """
    precisions = np.linalg.inv(prior[1:, :, :MODES, :MODES] + variances)
    shared = prior[0, :, :MODES, :MODES] + variances.mean(0) / 2
    information = np.linalg.inv(shared) + precisions.sum(0)
    seen = seen[..., None]
    weights = precisions @ (seen - np.linalg.solve(information, (precisions @ seen).sum(0)))
    found = prior[1:, ..., :MODES] @ weights + prior[0, ..., :MODES] @ weights.sum(0)
    spread = np.linalg.slogdet(shared @ information)[1] - np.linalg.slogdet(precisions)[1].sum(0)
    return found[..., 0], spread + (seen * weights).sum((0, 2, 3))
