"""Small patches of the reference phase, and where each has gone in another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import ridge_voxels, value_at
from napari_shapemaps.ct.tracking.smoothing import blurred, box_mean
from napari_shapemaps.progress import Progress, map_in_threads

PATCH_VOXELS = 130
PATCH_SPACING = 3.7
"""Voxel widths between patches."""
INDEPENDENT_VOXELS = 20
"""What a patch is worth after blurring and weighting, for the error of its match."""
ALIKE = 0.6
"""The least correlation of a match."""
SLIP = 2.5
"""Voxel widths from where it was expected, beyond which a patch has found something else."""
UNKNOWN = 1e6
"""The variance of what a patch says nothing about."""
ITERATIONS = 5
CHUNK = 256

Modes = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From an image and voxels (patch, voxel, 3) to what distortions add, (patch, mode, voxel)."""


def detail(image: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The image without its noise and its broad shading: wires and edges remain."""
    sharp = blurred(image, 0.8 / step, (2 / step + 0.5).astype(int))
    sharp -= box_mean(sharp, np.round(3 / step).astype(int))
    return sharp


def patch_sites(details: np.ndarray, region: Region) -> np.ndarray:
    """Evenly spaced voxels (n, 3) on whatever stands out from the noise, strongest first."""
    floor = 3 * np.median(np.abs(details.ravel()[:: 1 + 2 * (details.size // 200_000)]))
    sites = ridge_voxels(details, max(floor, 1e-3 * details.max()))
    sites = sites[np.argsort(-details[tuple(sites.T)], kind="stable")]
    ball = region.ball(1000)
    ball = ball[np.linalg.norm(ball * region.step, axis=1) < PATCH_SPACING]
    return sites[_spaced(np.ascontiguousarray(sites), ball, np.zeros(details.shape, bool))]


def trackable_sites(image: np.ndarray, region: Region) -> np.ndarray:
    """Find evenly spaced voxels that stand out from the noise, whether bright or dark.

    Parameters
    ----------
    image, region
        The voxels (z, y, x) of one phase, and where in the scan they lie.

    Returns
    -------
    numpy.ndarray
        Indices (n, 3), the strongest first.
    """
    return patch_sites(np.abs(detail(image, region.step)), region)


@compiled
def _spaced(sites: np.ndarray, ball: np.ndarray, taken: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(sites), np.bool_)
    depth, height, width = taken.shape
    for i, (z, y, x) in enumerate(sites):
        if not taken[z, y, x]:
            kept[i] = True
            for dz, dy, dx in ball:
                if 0 <= z + dz < depth and 0 <= y + dy < height and 0 <= x + dx < width:
                    taken[z + dz, y + dy, x + dx] = True
    return kept


def values_and_slopes(
    image: np.ndarray, voxels: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`value_at` whole `voxels` (patch, voxel, 3), and its slopes (patch, 3, voxel)."""
    found = _spline_at_voxels(image, voxels)
    return found[:, 0].copy(), found[:, 1:] / step[:, None]


@compiled(fastmath=True)
def _spline_at_voxels(image: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    found = np.empty((len(voxels), 4, voxels.shape[1]))
    depth, height, width = image.shape
    blur, slope = (1 / 6, 2 / 3, 1 / 6), (-0.5, 0.0, 0.5)
    for p in range(len(voxels)):
        for s in range(voxels.shape[1]):
            z, y, x = voxels[p, s, 0], voxels[p, s, 1], voxels[p, s, 2]
            left, right = min(max(x - 1, 0), width - 1), min(max(x + 1, 0), width - 1)
            middle, value, along_z, along_y, along_x = min(max(x, 0), width - 1), 0.0, 0.0, 0.0, 0.0
            for i in range(3):
                for j in range(3):
                    k, row = min(max(z + i - 1, 0), depth - 1), min(max(y + j - 1, 0), height - 1)
                    before, after = image[k, row, left], image[k, row, right]
                    blurred = blur[0] * (before + after) + blur[1] * image[k, row, middle]
                    value += blur[i] * blur[j] * blurred
                    along_z += slope[i] * blur[j] * blurred
                    along_y += blur[i] * slope[j] * blurred
                    along_x += blur[i] * blur[j] * slope[2] * (after - before)
            for i, total in enumerate((value, along_z, along_y, along_x)):
                found[p, i, s] = total
    return found


@dataclass(frozen=True, eq=False)
class Matches:
    """What one phase says about each patch."""

    shifts: np.ndarray
    """(patch, 3): the displacement from the reference phase, in voxel widths."""
    variances: np.ndarray
    """(patch, 3): along the patch's `directions`. Along a straight strut it is huge."""
    likeness: np.ndarray
    """(patch,): correlation with the reference, or 0 for a patch that was not found."""
    present: np.ndarray
    """(patch,): whether something like it is there, if perhaps too distorted to be measured."""
    clear: np.ndarray
    """(patch,): whether it stands so far above the noise that it ought to be found."""
    distortions: np.ndarray
    """(patch, mode): how strongly what is left of the match resembles each of the `modes`."""
    misfits: np.ndarray
    """(patch,): the variance of what is left, as a share of the patch's."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Templates, with their gradients worked out once for all phases."""

    centres: np.ndarray
    region: Region
    offsets: np.ndarray
    weights: np.ndarray
    templates: np.ndarray
    """(patch, voxel), with mean 0 and variance 1 under `weights`."""
    gradients: np.ndarray
    """(patch, 3, voxel): of the templates, per voxel width, along `directions`."""
    modes: np.ndarray
    """(patch, mode, voxel): distortions to look for, less what a shift would explain of them."""
    mimicry: np.ndarray
    """(patch, 3, mode): the shift that each distortion passes for, along `directions`."""
    directions: np.ndarray
    """(patch, 3, 3), in rows: the eigenvectors of the structure tensor."""
    sharpness: np.ndarray
    """(patch, 3), ascending: the mean squared gradient along each direction."""
    contrast: np.ndarray
    """(patch,): the standard deviation of the voxels."""

    @classmethod
    def cut(
        cls, image: np.ndarray, region: Region, centres: np.ndarray, modes: Modes | None = None
    ) -> Self:
        """The patches around the voxels `centres`."""
        offsets = region.ball(PATCH_VOXELS).astype(float)
        radius = np.linalg.norm(offsets * region.step, axis=1)
        weights = np.exp(-0.5 * (radius / (0.75 * radius.max() + 1e-9)) ** 2)
        weights /= weights.sum()
        at = (centres[:, None] + offsets).astype(int)
        templates, slopes = values_and_slopes(image, at, region.step)
        templates -= (templates @ weights)[:, None]
        contrast = np.sqrt(templates**2 @ weights) + 1e-30
        templates /= contrast[:, None]
        changes = slopes if modes is None else np.concatenate([slopes, modes(image, at)], axis=1)
        changes /= contrast[:, None, None]
        # What a change of brightness or contrast would explain says nothing about motion.
        for nuisance in (np.ones_like(templates), templates):
            changes -= (changes @ (weights * nuisance)[..., None]) * nuisance[:, None]
        gradients, distortions = changes[:, :3], changes[:, 3:]
        sharpness, vectors = np.linalg.eigh(gradients * weights @ gradients.mT)
        directions = np.ascontiguousarray(vectors.mT)
        gradients, sharpness = directions @ gradients, np.maximum(sharpness, 1e-9)
        mimicry = gradients * weights @ distortions.mT / sharpness[..., None]
        return cls(
            centres.astype(float),
            region,
            offsets,
            weights,
            templates,
            gradients,
            (distortions - mimicry.mT @ gradients).astype(np.float32),
            mimicry,
            directions,
            sharpness,
            contrast,
        )

    def match(
        self,
        image: np.ndarray,
        shifts: np.ndarray,
        jacobians: np.ndarray,
        wanted: np.ndarray,
        progress: Progress,
    ) -> Matches:
        """Refine the `wanted` patches' `shifts`, given their `jacobians`. Lost ones keep theirs."""
        step = self.region.step
        positions = self.centres + shifts / step
        warps = jacobians * step / step[:, None]
        moves = self.directions @ jacobians.mT
        damped = self.sharpness + 0.05 * self.sharpness[:, 2:]  # no sliding off along a strut
        steps = moves / step / damped[..., None]

        def refine(start: int) -> np.ndarray:
            own = slice(start, start + CHUNK)
            arrays = (wanted, positions, warps, steps, self.templates, self.gradients, self.modes)
            return _refine(image, self.offsets, self.weights, *(array[own] for array in arrays))

        results = np.concatenate(map_in_threads(refine, range(0, len(shifts), CHUNK), progress))
        pull, correlation, gain = results[:, :3], results[:, 3], results[:, 4] / self.contrast
        misfit = np.clip(2 - 2 * correlation - (pull**2 / damped).sum(1), 1e-5, 2)
        variances = self._variances(misfit[:, None])
        last_step = np.clip(pull / self.sharpness, -1, 1) * (variances < 1)
        refined = (positions - self.centres) * step - np.einsum("pk,pki->pi", last_step, moves)
        # Past the edge of the scan the image is made up, and does not move with the anatomy.
        room = np.minimum(*(self.region.room(at) for at in (self.centres, positions)))
        variances += (0.5 * np.clip(1 - room / 3, 0, 1))[:, None] ** 2
        likeness = 1 - misfit / 2
        present = (correlation > ALIKE / 2) & (gain > 1 / 3) & (gain < 3)
        found = present & (likeness > ALIKE) & (np.linalg.norm(refined - shifts, axis=1) < SLIP)
        return Matches(
            np.where(found[:, None], refined, shifts),
            np.where(found[:, None], variances, UNKNOWN),
            likeness * found,
            present,
            self.contrast > 3 * np.quantile(self.contrast * np.sqrt(misfit), 0.25),
            results[:, 5:],
            misfit,
        )

    def _variances(self, misfit: np.ndarray) -> np.ndarray:
        """Least squares' own estimate, less the sharpness that is only noise, plus aliasing."""
        real = np.maximum(self.sharpness - 0.35 * misfit, 1e-9)
        noise = misfit * self.sharpness / (INDEPENDENT_VOXELS * real**2)
        # The grid breaks a thin strut into beads, which do not move along with it.
        beading = 0.01 * (self.sharpness[:, 2:] / self.sharpness - 1)
        return np.minimum(noise + beading**2 + 0.015**2, UNKNOWN)


@compiled(fastmath=True)
def _refine(
    image: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    positions: np.ndarray,
    warps: np.ndarray,
    steps: np.ndarray,
    templates: np.ndarray,
    gradients: np.ndarray,
    modes: np.ndarray,
) -> np.ndarray:
    """Inverse compositional Lucas-Kanade steps, which move `positions`.

    Returns the last pull along the three directions, the correlation, the contrast, and
    the pull of each mode.
    """
    found = np.zeros((len(positions), 5 + modes.shape[1]))
    values = np.empty(len(offsets))
    for p in range(len(positions)):
        at, warp = positions[p], warps[p]
        for iteration in range(ITERATIONS if wanted[p] else 0):
            mean = 0.0
            for s in range(len(offsets)):
                dz, dy, dx = offsets[s, 0], offsets[s, 1], offsets[s, 2]
                values[s] = value_at(
                    image,
                    at[0] + warp[0, 0] * dz + warp[0, 1] * dy + warp[0, 2] * dx,
                    at[1] + warp[1, 0] * dz + warp[1, 1] * dy + warp[1, 2] * dx,
                    at[2] + warp[2, 0] * dz + warp[2, 1] * dy + warp[2, 2] * dx,
                )
                mean += weights[s] * values[s]
            variance, likeness, a, b, c = 1e-60, 0.0, 0.0, 0.0, 0.0
            for s in range(len(offsets)):
                weighted = weights[s] * (values[s] - mean)
                variance += weighted * (values[s] - mean)
                likeness += weighted * templates[p, s]
                a += weighted * gradients[p, 0, s]
                b += weighted * gradients[p, 1, s]
                c += weighted * gradients[p, 2, s]
            scale = variance**-0.5
            for i, value in enumerate((a, b, c, likeness, variance)):
                found[p, i] = value * scale
            dz = (a * steps[p, 0, 0] + b * steps[p, 1, 0] + c * steps[p, 2, 0]) * scale
            dy = (a * steps[p, 0, 1] + b * steps[p, 1, 1] + c * steps[p, 2, 1]) * scale
            dx = (a * steps[p, 0, 2] + b * steps[p, 1, 2] + c * steps[p, 2, 2]) * scale
            length = np.sqrt(dz * dz + dy * dy + dx * dx)
            hopeless = iteration >= 2 and likeness * scale < ALIKE / 1.5
            if length < 0.1 or hopeless or iteration == ITERATIONS - 1:
                for mode in range(modes.shape[1]):
                    for s in range(len(offsets)):
                        found[p, 5 + mode] += scale * weights[s] * values[s] * modes[p, mode, s]
                break
            stride = min(1.0, 1 / length)  # the linear model holds for about a voxel
            at[0], at[1], at[2] = at[0] - stride * dz, at[1] - stride * dy, at[2] - stride * dx
    return found
