"""Where to put landmarks: on stent wire, on bone, or else on corners that can be tracked."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

from napari_shapemaps.ct.patches import Patches, detail, patch_sites
from napari_shapemaps.ct.region import Region, check_phase
from napari_shapemaps.ct.sampling import ridge_voxels
from napari_shapemaps.ct.wire import FAINTEST, centred, standing_out
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, map_in_threads, part, silent
from napari_shapemaps.volumes import VolumeSequence

USUAL_COUNT = 450
USUAL_SPACING = 4.0
"""Grains between landmarks, at least, unless a count is asked for."""
METAL = 450.0
"""Hounsfield units by which some voxels must stand out for the scan to hold metal."""
BONE = 450.0
"""Hounsfield units of compact bone, above those of contrast-filled blood."""
LINK = 4.0
"""Grains between voxels of one structure."""
MARGIN = 10.0
"""Grains read around a box, so that what lies at its edge is seen whole."""


@dataclass(frozen=True, eq=False)
class _Ridges:
    """The bright ridge voxels of a scan."""

    voxels: np.ndarray
    values: np.ndarray
    contrast: np.ndarray


def detect_landmarks(
    volumes: VolumeSequence,
    count: int | None = None,
    *,
    phase: int = 0,
    threshold: float | None = None,
    box: Any = None,
    mask: Any = None,
    bone: int = 0,
    progress: Progress = silent,
) -> np.ndarray:
    """Positions (m, 3) spread evenly over the stent wire, favouring its bends and markers.

    There are `count` of them, or as many as fit, followed by `bone` more on bone. `threshold`
    is the least brightness of wire, found from the data when not given. `box` (two opposite
    corners, in mm) and `mask` (z, y, x) limit where they lie. A scan without metal gets
    landmarks on the corners and spots that can be tracked best.
    """
    check_phase(volumes, phase)
    if (count is not None and count < 1) or bone < 0:
        raise InputError("Ask for at least 1 landmark, and for 0 or more on bone.")
    limits = _Limits(volumes, box, mask)
    region = limits.region
    progress(0.0, "Reading the scan")
    image = region.read(phase)
    maybe_ct = volumes.modality == "CT" or (not volumes.modality and volumes.units == "mm")
    wire = np.zeros(0, bool)
    if maybe_ct or threshold is not None:
        floor = FAINTEST if threshold is None else min(threshold, BONE)
        ridges = _ridges(image, region, floor, part(progress, 0.2, 0.8))
        wire = _wire(ridges, region, threshold)
    elif bone:
        raise InputError("Bone can be found only in CT. Ask for no landmarks on bone.")

    if wire.any() or threshold is not None:
        points = _on_wire(image, limits, ridges, wire, count)
    else:
        points = _on_corners(image, limits, count, part(progress, 0.8, 1))
    if not len(points):
        raise InputError(
            "There is nothing to put landmarks on. "
            + "Lower the threshold. " * (threshold is not None)
            + "Check that the box or mask covers the stent, or place landmarks yourself."
        )
    if bone:
        points = np.concatenate([points, _on_bone(limits, ridges, wire, points, bone)])
    progress(1.0, "Placing landmarks")
    return region.to_world(points)


class _Limits:
    """The user's box and mask, and the region that holds them."""

    def __init__(self, volumes: VolumeSequence, box: Any, mask: Any) -> None:
        self.region, self.box, self.mask = Region.whole(volumes), None, None
        if mask is not None:
            self.mask = np.asarray(mask, dtype=bool)
            if self.mask.shape != volumes.voxels.shape[1:] or not self.mask.any():
                raise InputError(
                    f"The mask must mark some of the scan's {volumes.voxels.shape[1:]} voxels "
                    f"(z, y, x). It marks {self.mask.sum()} of {self.mask.shape}."
                )
            spans = [
                np.flatnonzero(self.mask.any(axes))[[0, -1]] for axes in ((1, 2), (0, 2), (0, 1))
            ]
            self.region = self.region.around(self.region.to_world(np.transpose(spans)), MARGIN)
        if box is not None:
            corners = np.asarray(box, dtype=float)
            if corners.shape not in ((2, 3), (2, 2)) or not np.isfinite(corners).all():
                raise InputError("A box is two opposite corners, each x, y, z in millimetres.")
            self.box = np.sort(corners, axis=0)
            self.region = self.region.around(np.array(list(product(*self.box.T))), MARGIN)
        if not self.region.shape.all():
            raise InputError("The box holds no voxels. Move it onto the scan, and onto the mask.")

    def allow(self, voxels: np.ndarray) -> np.ndarray:
        allowed = np.ones(len(voxels), bool)
        if self.mask is not None:
            allowed &= self.mask[tuple((voxels.round().astype(int) + self.region.start).T)]
        if self.box is not None:
            points = self.region.to_world(voxels)[:, : self.box.shape[1]]
            allowed &= ((points >= self.box[0]) & (points <= self.box[1])).all(1)
        return allowed


def _ridges(image: np.ndarray, region: Region, floor: float, progress: Progress) -> _Ridges:
    voxels = ridge_voxels(image, floor)
    chunks = np.array_split(voxels, 1 + len(voxels) // 20_000)
    found = map_in_threads(
        lambda chunk: standing_out(image, region, chunk), chunks, progress, "Looking for wire"
    )
    return _Ridges(voxels, *np.concatenate(found, axis=1))


def _wire(ridges: _Ridges, region: Region, threshold: float | None) -> np.ndarray:
    """Which ridge voxels are wire: the clear ones, and the faint ones joined to them."""
    thin = ridges.contrast > 0.45 * ridges.values
    if threshold is not None:
        return thin & (ridges.values >= threshold)
    if (thin & (ridges.contrast > METAL)).sum() < 5:
        return np.zeros_like(thin)
    notable = ridges.contrast[ridges.contrast > FAINTEST / 2]
    clear = max(np.exp(threshold_otsu(np.log(notable))), METAL)
    wire = thin & (ridges.contrast > 0.6 * clear)
    group = _groups(ridges.voxels[wire] * region.step)
    size = np.bincount(group, ridges.contrast[wire] > clear)
    # Specks of calcium are as bright as wire, but far shorter than a ring.
    wire[wire] = (size >= max(1, min(size.max() / 4, 40)))[group]
    return wire


def _groups(points: np.ndarray) -> np.ndarray:
    """The number of each point's connected group."""
    pairs = KDTree(points).query_pairs(LINK, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(points),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _on_wire(
    image: np.ndarray, limits: _Limits, ridges: _Ridges, wire: np.ndarray, count: int | None
) -> np.ndarray:
    if not wire.any():
        return np.empty((0, 3))
    region = limits.region
    points, contrast = centred(image, region, ridges.voxels[wire]), ridges.contrast[wire]
    spatial = points * region.step
    distance, nearest = KDTree(spatial).query(spatial, 24, distance_upper_bound=LINK)
    near = np.isfinite(distance)
    nearest, share = nearest * near, near / near.sum(1, keepdims=True)
    # On a straight strut the wire nearby is balanced about the point; at a bend it is not.
    bend = np.linalg.norm(np.einsum("pn,pnd->pd", share, spatial[nearest]) - spatial, axis=1)
    marker = np.clip(contrast / np.median(contrast) - 1.5, 0, 1)
    appeal = (1 + np.minimum(bend, 1.5) / 2 + marker / 2) * (contrast / contrast[nearest[:, 0]])
    allowed = limits.allow(points)
    return _spread(points[allowed], region, appeal[allowed], count)


def _on_bone(
    limits: _Limits, ridges: _Ridges, wire: np.ndarray, others: np.ndarray, count: int
) -> np.ndarray:
    """On the rims of large bones, preferring those near the other landmarks."""
    step = limits.region.step
    solid = ~wire & (ridges.values > BONE) & (ridges.contrast > 0.15 * ridges.values)
    voxels, contrast = ridges.voxels[solid], ridges.contrast[solid]
    clear = KDTree(ridges.voxels[wire] * step).query(voxels * step, distance_upper_bound=12)[0] > 12
    inner = (
        np.minimum(voxels, limits.region.shape - 1 - voxels) * step >= 5 * limits.region.extended
    )
    usable = clear & inner.all(1) & limits.allow(voxels)
    if not usable.any():
        raise InputError("No bone was found. Widen the box or mask, or ask for none on bone.")
    voxels, contrast = voxels[usable], contrast[usable]
    group = _groups(voxels * step)
    size = np.bincount(group)
    large = size[group] >= size.max() / 5
    distance = KDTree(others * step).query(voxels[large] * step)[0]
    appeal = np.sqrt(contrast[large]) / (1 + (distance / np.median(distance)) ** 4)
    return _spread(voxels[large].astype(float), limits.region, appeal, count)


def _on_corners(
    image: np.ndarray, limits: _Limits, count: int | None, progress: Progress
) -> np.ndarray:
    """Where a patch is sharp even in its weakest direction (Shi and Tomasi's criterion)."""
    region, found, scores = limits.region, [], []
    layers = region.layers()
    for done, layer in enumerate(layers):
        progress(done / len(layers), "Looking for corners")
        box = tuple(map(slice, layer.start - region.start, layer.stop - region.start))
        part_image = np.ascontiguousarray(image[box])
        sites = patch_sites(detail(part_image, layer.step), layer)
        inner = np.minimum(sites, layer.shape - 1 - sites) * layer.step >= 4 * layer.extended
        sites = sites[inner.all(1) & limits.allow(sites + layer.start - region.start)]
        sites = sites[: max(10_000, 2 * (count or 0))]
        patches = Patches.cut(part_image, layer, sites)
        weakest = patches.sharpness[:, -max(layer.extended.sum(), 1)]
        found.append(sites + layer.start - region.start)
        scores.append(np.sqrt(weakest) * patches.contrast)
    points, score = np.concatenate(found).astype(float), np.concatenate(scores)
    if not len(points):
        return points
    good = score >= 0.15 * np.quantile(score, 0.99)
    return _spread(points[good], region, np.sqrt(score[good]), count)


def _spread(
    points: np.ndarray, region: Region, appeal: np.ndarray, count: int | None
) -> np.ndarray:
    """Some of `points`, far from one another, and closer where `appeal` is high."""
    wanted, spacing = (USUAL_COUNT, USUAL_SPACING) if count is None else (int(count), 0.5)
    spatial = np.ascontiguousarray((points * region.step).T)
    chosen = points[_farthest_first(spatial, appeal.astype(float) ** 2, wanted, spacing**2)]
    return chosen[np.lexsort(chosen.T[::-1])]


@njit(cache=True, nogil=True)
def _farthest_first(
    points: np.ndarray, weights: np.ndarray, count: int, spacing: float
) -> np.ndarray:
    """Farthest-point sampling of `points` (3, n), on squared distances."""
    z, y, x = points[0], points[1], points[2]
    gaps = np.full(len(z), 1e12)
    chosen = np.zeros(len(z), np.bool_)
    for _ in range(min(count, len(z))):
        best, record = -1, 0.0
        for i in range(len(z)):
            if gaps[i] * weights[i] > record and gaps[i] >= spacing:
                best, record = i, gaps[i] * weights[i]
        if best < 0:
            break
        chosen[best] = True
        for i in range(len(z)):
            gap = (z[i] - z[best]) ** 2 + (y[i] - y[best]) ** 2 + (x[i] - x[best]) ** 2
            gaps[i] = min(gaps[i], gap)
    return chosen
