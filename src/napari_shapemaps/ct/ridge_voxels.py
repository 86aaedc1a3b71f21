"""What makes a voxel wire: brightness that falls away in every direction but one."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from skimage.filters import threshold_otsu

from napari_shapemaps.ct.proximity import connected_groups
from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import values_at
from napari_shapemaps.progress import Progress, map_in_threads, silent

FAINTEST = 250.0
"""Hounsfield units of the faintest wire."""
METAL = 550.0
"""A `thinness` that metal reaches and bone does not."""
FAINT_SHARE = 0.65
"""Of the thinness of clear wire: what is joined to it and reaches this much is wire too."""
LINK = 4.0
"""Voxel widths between voxels of one structure."""


@dataclass(frozen=True, eq=False)
class RidgeVoxels:
    """Bright voxels, and how much each looks like wire."""

    centres: np.ndarray
    """(n, 3): the nearest position on the ridge's axis, to a fraction of a voxel."""
    values: np.ndarray
    thinness: np.ndarray
    """The second difference across the ridge in its flatter direction: small for a sheet."""

    @classmethod
    def at(
        cls, image: np.ndarray, region: Region, voxels: np.ndarray, progress: Progress = silent
    ) -> Self:
        """Those of `voxels` that are not in a flat area. `image` should be 0 for fat and air."""
        chunks = np.array_split(voxels, 1 + len(voxels) // 20_000)
        parts = map_in_threads(
            lambda chunk: _measure(image, region, chunk), chunks, progress, "Looking for wire"
        )
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.centres[chosen], self.values[chosen], self.thinness[chosen])

    def stent(self, region: Region) -> np.ndarray:
        """Which are stent wire: the clear ones, and the faint ones joined to them."""
        if (self.thinness > METAL).sum() < 5:
            return np.zeros(len(self.values), bool)
        notable = self.thinness[self.thinness > METAL / 3]
        # Markers can be many times as bright as wire, and must not set the threshold.
        split = threshold_otsu(np.minimum(notable, np.quantile(notable, 0.97)))
        clear = np.clip(split, METAL, 2 * METAL)
        wire = self.thinness > FAINT_SHARE * clear
        group = connected_groups(self.centres[wire] * region.step, LINK)
        size = np.bincount(group, self.thinness[wire] > clear)
        # Specks of calcium are as thin as wire, but far shorter than a ring.
        wire[wire] = (size >= np.clip(size.max() / 4, 1, 40))[group]
        return wire


def _measure(
    image: np.ndarray, region: Region, voxels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Differences span at least a voxel, so that a thick slice does not make wire look blunt.
    stride = np.maximum(1.3 / region.step, 1)
    moves = np.diag(stride)
    values = values_at(image, voxels)
    after, before = (values_at(image, voxels[:, None] + sign * moves) for sign in (1, -1))
    bends = 2 * values[:, None] - after - before
    curved = bends.sum(1) > METAL / 4
    voxels, slopes = voxels[curved], (after - before)[curved] / 2
    hessians = bends[curved, None] * np.eye(3)
    for i, j in combinations(range(3), 2):
        diagonals = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]) @ moves[[i, j]] / np.sqrt(2)
        twist = values_at(image, voxels[:, None] + diagonals) @ [-0.5, -0.5, 0.5, 0.5]
        hessians[:, i, j] = hessians[:, j, i] = twist
    curvatures, axes = np.linalg.eigh(hessians)
    across = 2 if region.extended.all() else 1
    curvatures, axes = curvatures[:, -across:], axes[..., -across:]
    # One Newton step across the ridge, as in Steger's line detector.
    steps = np.einsum("ni,nik->nk", slopes, axes) / np.maximum(curvatures, 1)
    centres = voxels + np.einsum("nik,nk->ni", axes, steps.clip(-1, 1)) * stride
    return centres.clip(0, region.shape - 1), values[curved], curvatures[:, 0]
