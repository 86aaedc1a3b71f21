"""Follows landmarks from one phase into the others, within one region of a scan."""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.ct.fitting import fit_motion
from napari_shapemaps.ct.neighbourhoods import find_neighbourhoods
from napari_shapemaps.ct.patches import Patches, detail, patch_sites
from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.search import Search
from napari_shapemaps.progress import Progress, silent

REACH_MM = 11.0
"""The largest step between neighbouring phases."""
SURROUNDINGS = 30.0
"""Grains around a landmark that have a say in its motion."""
ROUNDS = 2
LOG = []


@dataclass(frozen=True, eq=False)
class Tracks:
    """Arrays (phase, landmark, ...), as in a `LandmarkSequence`."""

    coords: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray


def follow(layer: Region, points: np.ndarray, reference: int, progress: Progress) -> Tracks:
    """Track `points` (m, 3), given in phase `reference`, forwards and backwards from there."""
    reach = float(np.clip(REACH_MM / layer.grain, 12, 32))
    region = layer.around(points, SURROUNDINGS + reach)
    start = region.to_index(points)
    image = region.read(reference)
    details = detail(image, region.step)
    near = find_neighbourhoods(
        details, region.step, patch_sites(details, region), start, SURROUNDINGS
    )
    patches = Patches.cut(image, region, near.centres)
    search = Search(image, region, near, reach)
    order = np.argsort(near.distances, axis=None, kind="stable")
    owner = (
        order[np.unique(near.members.ravel()[order], return_index=True)[1]] // near.members.shape[1]
    )
    arm = (near.centres - start[owner]) * region.step
    phases = layer.volumes.n_phases
    coords = np.repeat(points[None], phases, 0)
    confidence, uncertainty = np.ones(coords.shape[:2]), np.zeros(coords.shape[:2])
    LOG.clear()
    for run in (range(reference + 1, phases), range(reference - 1, -1, -1)):
        shifts, strains = np.zeros_like(start), np.tile(np.eye(3), (len(start), 1, 1))
        for phase in run:
            progress(phase / phases, "Tracking")
            image = region.read(phase)
            shifts = search.shifts(image, shifts, strains, silent)
            for _ in range(ROUNDS):
                guess = shifts[owner] + np.einsum("pij,pj->pi", strains[owner], arm) - arm
                matches = patches.match(image, guess, strains[owner], silent)
                fit = fit_motion(near, matches, shifts, strains)
                before = shifts, strains
                shifts, strains = fit.shifts, fit.strains
            LOG.append((near, matches, *before, region.grain))
            coords[phase] = region.to_world(start + shifts / region.step)
            uncertainty[phase] = np.sqrt(np.trace(fit.error, axis1=1, axis2=2)) * region.grain
            confidence[phase] = matches.likeness[near.members[:, 0]].clip(0, 1)
    return Tracks(coords, confidence, uncertainty)
