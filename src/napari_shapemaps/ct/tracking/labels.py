"""Carrying labels that were drawn in one phase into the others."""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct.proximity import nearest_few
from napari_shapemaps.ct.region import Region, check_phase
from napari_shapemaps.ct.tracking.coarse_search import REACH_MM
from napari_shapemaps.ct.tracking.patches import trackable_sites
from napari_shapemaps.ct.tracking.tracker import track_landmarks
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.progress import Progress, map_in_threads, part, silent
from napari_shapemaps.volumes import VolumeSequence

MOST_GUIDES = 1000
BESIDE = 3
"""Voxels around the labels in which an edge or a wire counts as theirs."""
NODE_SPACING = 4
"""Voxels between the places at which the motion is worked out. It is linear between them."""
NEAREST_GUIDES = 8


def carry_labels(
    volumes: VolumeSequence, labels: LabelVolume, phase: int = 0, *, progress: Progress = silent
) -> LabelVolume:
    """Move labels of one phase with the image, through all the phases.

    The wires and edges in and beside the labels are tracked, and each voxel moves with the nearest.

    Parameters
    ----------
    volumes
        The scan.
    labels
        One phase, on any grid.
    phase
        The phase that they were drawn in, from 0.
    progress
        Hears how far the work is, and can cancel it.

    Returns
    -------
    LabelVolume
        A volume for each phase, in memory, on the part of the scan's grid that the labels can
        reach. Its notes name any phase in which nothing was found, where they were left in place.
    """
    check_phase(volumes, phase)
    if labels.volumes.n_phases > 1:
        raise InputError("These labels have several phases already. Choose one to carry.")
    drawn = labels.on_grid_of(volumes).volumes.volume(0)
    if not drawn.any():
        raise InputError("The labels are empty where the scan is. Paint or open some first.")
    whole = Region.whole(volumes)
    corners = np.array([(at.start, at.stop) for at in ndimage.find_objects(np.uint8(drawn > 0))[0]])
    region = whole.around(whole.to_world(corners.T), 2 * REACH_MM / whole.voxel_width)
    drawn = drawn[tuple(map(slice, region.start, region.stop))].copy()
    starts = _guides(region, phase, ndimage.maximum_filter(drawn > 0, 2 * BESIDE + 1))
    guides = track_landmarks(
        volumes, region.to_world(starts), phase, progress=part(progress, 0, 0.8)
    )
    reached, confidence = region.to_index(guides.coords), np.asarray(guides.confidence)
    voxels = np.tile(drawn, (volumes.n_phases, 1, 1, 1))

    def carry(other: int) -> None:
        found = ~guides.missing[other]
        if other != phase and found.any():
            pulls = _pulls(region, reached[other, found], starts[found], confidence[other, found])
            _resample(drawn, pulls, voxels[other])

    map_in_threads(carry, range(volumes.n_phases), part(progress, 0.8, 1), "Carrying the labels")
    notes = list(guides.notes)
    if lost := list(compress(volumes.phases, np.ravel(guides.missing.all(1)))):
        notes.append(f"The labels were not found, and so not moved, in phase {', '.join(lost)}.")
    box = volumes.cropped(region.start[::-1].tolist(), region.stop[::-1].tolist())
    carried = VolumeSequence(voxels, box.affine, box.phases, units=box.units, notes=notes)
    return replace(labels, volumes=carried)


def _guides(region: Region, phase: int, wanted: np.ndarray) -> np.ndarray:
    """Voxels (n, 3) among the `wanted` that stand out, each the strongest of its surroundings."""
    sites = np.concatenate(
        [
            trackable_sites(layer.read(phase), layer) + (layer.start - region.start)
            for layer in region.layers()
        ]
    )
    sites = sites[wanted[tuple(sites.T)]]
    if not len(sites):
        raise InputError("The scan shows nothing to follow in or beside these labels.")
    spacing = 5.0
    while True:
        first = np.unique(sites * region.step // spacing, axis=0, return_index=True)[1]
        if len(first) <= MOST_GUIDES:
            return sites[first]
        spacing *= 1.2


def _pulls(
    region: Region, reached: np.ndarray, starts: np.ndarray, confidence: np.ndarray
) -> np.ndarray:
    """For each node (z, y, x, 3), the way back to where it came from, in voxels."""
    nodes = NODE_SPACING * np.moveaxis(np.indices(region.shape // NODE_SPACING + 2), 0, -1)
    distances, nearest = nearest_few(reached * region.step, nodes * region.step, NEAREST_GUIDES)
    weights = confidence[nearest] ** 2 / (distances**2 + NODE_SPACING**2) ** 2
    weights /= weights.sum(-1, keepdims=True)
    return np.einsum("...k,...kd->...d", weights, (starts - reached)[nearest])


def _resample(drawn: np.ndarray, pulls: np.ndarray, carried: np.ndarray) -> None:
    deep, high, wide = (
        np.maximum(1 - np.abs(np.arange(size)[:, None] / NODE_SPACING - np.arange(nodes)), 0)
        for size, nodes in zip(drawn.shape, pulls.shape, strict=False)
    )
    places = np.indices((1, *drawn.shape[1:]))[:, 0]
    for level, shares in enumerate(deep):
        places[0] = level
        sources = places + high @ np.tensordot(shares, pulls, 1).transpose(2, 0, 1) @ wide.T
        indices = np.ravel_multi_index(np.rint(sources).astype(int), drawn.shape, mode="clip")
        carried[level] = drawn.take(indices)
