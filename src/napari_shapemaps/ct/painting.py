"""Results painted into the voxels: each piece of wire takes the value of its nearest landmark."""

import heapq
from dataclasses import replace
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import dask.array as da
import numpy as np

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct.proximity import nearest_few
from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.sampling import values_at
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.volumes import VolumeSequence

EDGE = 0.25
"""The wire ends at this share of the way from its surroundings to its peak."""
REACH = 30.0
"""Voxel widths along the wire that one landmark paints at most."""
REMEMBERED_PHASES = 64

Flood = tuple[np.ndarray, np.ndarray]
"""Flat indices of the voxels to paint, and the landmark that each belongs to."""

_floods: WeakKeyDictionary[VolumeSequence, dict[int, tuple[bytes, Flood]]] = WeakKeyDictionary()


def label_volumes(
    volumes: VolumeSequence, landmarks: LandmarkSequence, labels: Any
) -> VolumeSequence:
    """Paint each landmark's segment on its piece of wire.

    Parameters
    ----------
    volumes
        The scan.
    landmarks
        Tracked through its phases.
    labels
        A whole number for each landmark.

    Returns
    -------
    VolumeSequence
        On the scan's grid, with 0 off the wire. Phases are computed on demand.
    """
    values = LandmarkSequence(landmarks.coords[:1], labels=labels).labels
    if values is None:
        raise InputError("There are no segments to paint. Find the segments first.")
    return _painted(volumes, landmarks, values.astype(np.min_scalar_type(values.max(initial=0))))


def density_volumes(
    volumes: VolumeSequence, landmarks: LandmarkSequence, density: Any
) -> VolumeSequence:
    """Paint each landmark's density on its piece of wire.

    Parameters
    ----------
    volumes
        The scan.
    landmarks
        Tracked through its phases.
    density
        A number for each landmark.

    Returns
    -------
    VolumeSequence
        On the scan's grid, with 0 off the wire. Phases are computed on demand.
    """
    values = np.nan_to_num(np.array(density, dtype=np.float32))
    if values.shape != (landmarks.n_landmarks,):
        raise InputError(f"There are {values.size} values for {landmarks.n_landmarks} landmarks.")
    return _painted(volumes, landmarks, values)


def _painted(
    volumes: VolumeSequence, landmarks: LandmarkSequence, values: np.ndarray
) -> VolumeSequence:
    if landmarks.n_examples != volumes.n_phases:
        raise InputError(
            f"The landmarks have {landmarks.n_examples} phases and the scan has "
            f"{volumes.n_phases}, so they cannot be painted onto it."
        )
    shape = volumes.voxels.shape[1:]

    def paint(block_id: tuple[int, ...]) -> np.ndarray:
        voxels, owners = _owners(volumes, block_id[0], landmarks.coords[block_id[0]])
        painted = np.zeros((1, *shape), values.dtype)
        painted.reshape(-1)[voxels] = values[owners]
        return painted

    voxels = da.map_blocks(
        paint,
        name=f"painted-{uuid4().hex}",
        chunks=((1,) * volumes.n_phases, *((size,) for size in shape)),
        dtype=values.dtype,
        meta=np.empty((0, 0, 0, 0), values.dtype),
    )
    return replace(
        volumes, voxels=voxels, modality="", window=None, paths=(), read_options={}, notes=()
    )


def _owners(volumes: VolumeSequence, phase: int, points: np.ndarray) -> Flood:
    """`_flood_phase`, remembered for as long as the scan is open, so recolouring is quick."""
    remembered = _floods.setdefault(volumes, {})
    key, painted = remembered.get(phase, (None, None))
    if painted is None or key != points.tobytes():
        painted = _flood_phase(volumes, phase, points)
        if len(remembered) < REMEMBERED_PHASES or phase in remembered:
            remembered[phase] = points.tobytes(), painted
    return painted


def _flood_phase(volumes: VolumeSequence, phase: int, points: np.ndarray) -> Flood:
    whole = Region.whole(volumes)
    painted = [np.empty((2, 0), int)]
    for layer, own in whole.layers_holding(points):
        region = layer.around(points[own], REACH)
        image = region.read(phase)
        moves = region.adjacent
        lengths = np.linalg.norm(moves * region.step, axis=1)
        indices = region.to_index(points[own])
        if volumes.modality != "CT" and _mostly_dark(image, region, indices):
            image *= -1
        seeds = _seeds(image, region, indices)
        voxels, owners = _flood(image, *seeds, moves, lengths, np.zeros(image.shape, np.float32))
        indices = np.add(np.unravel_index(voxels, image.shape), region.start[:, None])
        flat = np.ravel_multi_index(tuple(indices), whole.shape.tolist())
        painted.append(np.stack([flat, own[owners]]))
    voxels, owners = np.concatenate(painted, axis=1)
    return voxels, owners


def _surroundings(image: np.ndarray, region: Region, points: np.ndarray) -> np.ndarray:
    """Values on a shell around each point, of which a wire fills less than a quarter."""
    shell = region.ball(140 if region.extended.all() else 80)[-32:]
    return values_at(image, points[:, None] + shell)


def _mostly_dark(image: np.ndarray, region: Region, points: np.ndarray) -> bool:
    """Whether the landmarks lie on dark structures, as wire is in an X-ray picture."""
    around = np.median(_surroundings(image, region, points), axis=1)
    return bool((values_at(image, points) < around).mean() > 0.75)


def _seeds(
    image: np.ndarray, region: Region, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The brightest voxel at each landmark, the level where its wire ends, and its peak."""
    around = np.clip(points.round().astype(int)[:, None] + region.ball(7), 0, region.shape - 1)
    values = image[tuple(np.moveaxis(around, -1, 0))].astype(float)
    seeds, peaks = around[np.arange(len(points)), values.argmax(1)], values.max(1)
    floors = np.quantile(_surroundings(image, region, seeds), 0.75, axis=1)
    levels = floors + EDGE * np.abs(peaks - floors)
    # A bright marker must not hide the ordinary wire beside it.
    nearest = nearest_few(points * region.step, points * region.step, 5)[1]
    levels = np.maximum(np.minimum(levels, np.median(levels[nearest], axis=1)), floors)
    return np.ravel_multi_index(tuple(seeds.T), image.shape), levels, peaks


@compiled
def _flood(
    image: np.ndarray,
    seeds: np.ndarray,
    levels: np.ndarray,
    peaks: np.ndarray,
    moves: np.ndarray,
    lengths: np.ndarray,
    spare: np.ndarray,
) -> Flood:
    """Dijkstra's search from all seeds at once. `spare` holds the reach left at each voxel."""
    depth, height, width = image.shape
    queue = [(0.0, seeds[owner], owner) for owner in range(len(seeds))]
    heapq.heapify(queue)
    voxels, owners = [], []
    while queue:
        distance, voxel, owner = heapq.heappop(queue)
        z, y, x = voxel // (height * width), voxel // width % height, voxel % width
        if spare[z, y, x] == np.inf:
            continue
        spare[z, y, x] = np.inf
        voxels.append(voxel)
        owners.append(owner)
        for move in range(len(moves)):
            k, j, i = z + moves[move, 0], y + moves[move, 1], x + moves[move, 2]
            if (
                0 <= k < depth
                and 0 <= j < height
                and 0 <= i < width
                and image[k, j, i] > levels[owner]
            ):
                # Dim voxels cost more, so rings that touch are parted at the neck between them.
                dim = (peaks[owner] - image[k, j, i]) / max(peaks[owner] - levels[owner], 1e-30)
                further = distance + lengths[move] * (1 + 3 * max(dim, 0) ** 2)
                if REACH - further > spare[k, j, i]:
                    spare[k, j, i] = REACH - further
                    heapq.heappush(queue, (further, (k * height + j) * width + i, owner))
    return np.array(voxels), np.array(owners)
