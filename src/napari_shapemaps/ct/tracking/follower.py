"""Follows landmarks from one phase into the others, within one region of a scan."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from napari_shapemaps.ct.region import Region
from napari_shapemaps.ct.tracking.coarse_search import Search
from napari_shapemaps.ct.tracking.fusion import fuse
from napari_shapemaps.ct.tracking.neighbourhoods import find_neighbourhoods
from napari_shapemaps.ct.tracking.patches import Matches, Patches, detail, patch_sites
from napari_shapemaps.ct.tracking.steering import STEERING_PATCHES, Poses, steer, support
from napari_shapemaps.progress import Progress

REACH_MM = 11.0
"""The largest step between neighbouring phases."""
SURROUNDINGS = 30.0
"""Grains around a landmark that have a say in its motion."""
BLOCK = 12
"""Phases that decide together which patches move with a landmark."""
LEAST_SUPPORT = 0.5
LARGEST_ERROR = 1.5
"""Grains. A position that is less sure than this is lost."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Arrays (phase, landmark, ...), as in a `LandmarkSequence`."""

    coords: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray

    def take(self, other: Self, positions: np.ndarray) -> None:
        """Overwrite these `positions`, a mask (phase, landmark), with those of `other`."""
        self.coords[positions] = other.coords[positions]
        self.confidence[positions] = other.confidence[positions]
        self.uncertainty[positions] = other.uncertainty[positions]


def follow(layer: Region, points: np.ndarray, reference: int, progress: Progress) -> Tracks:
    """Track `points` (m, 3), given in phase `reference`, forwards and backwards from there."""
    count = layer.volumes.n_phases
    grid = (count, len(points))
    tracks = Tracks(np.tile(points, (count, 1, 1)), np.ones(grid), np.zeros(grid))
    if count == 1:
        return tracks
    follower = _Follower(layer, points, reference, progress)
    region, walk = follower.region, follower.walk()
    for block in np.array_split(range(count - 1), -(-(count - 1) // BLOCK)):
        phases, matches, steered, supports = map(list, zip(*islice(walk, len(block)), strict=True))
        shifts, errors = fuse(
            follower.near, follower.patches.directions, matches, region.extended, follower.tick
        )
        # The quick fit is good to a fraction of a grain. Beyond that, one of the two is wrong.
        errors = np.maximum(errors, np.linalg.norm(shifts - steered, axis=-1) - 0.3)
        found = follower.start + shifts / region.step
        sure = (np.array(supports) > LEAST_SUPPORT) & (errors < LARGEST_ERROR) & region.holds(found)
        tracks.coords[phases] = np.where(sure[..., None], region.to_world(found), np.nan)
        tracks.confidence[phases] = np.where(sure, supports / (1 + (errors / 0.4) ** 2), 0)
        tracks.uncertainty[phases] = np.where(sure, errors * region.grain, np.nan)
    progress(1.0, "Tracking")
    return tracks


class _Follower:
    """What is learnt from the reference phase. Only one phase is in memory at a time."""

    def __init__(
        self, layer: Region, points: np.ndarray, reference: int, progress: Progress
    ) -> None:
        self.reference, self.n_phases = reference, layer.volumes.n_phases
        self.progress, self.done = progress, 0
        self.tick()
        reach = float(np.clip(REACH_MM / layer.grain, 14, 32))
        # A film may drift much further than anything does in a heartbeat.
        margin = SURROUNDINGS + (reach if layer.extended.all() else 500)
        self.region = region = layer.around(points, margin)
        self.start = region.to_index(points)
        image = region.read(reference)
        self.tick()
        details = detail(image, region.step)
        self.tick()
        sites = patch_sites(details, region)
        self.near = find_neighbourhoods(details, region.step, sites, self.start, SURROUNDINGS)
        self.tick()
        self.patches = Patches.cut(image, region, self.near.centres)
        self.search = Search(image, region, self.near, reach)

    def tick(self, *_: object) -> None:
        """Report the phases done, which also lets the user cancel within one."""
        self.progress(self.done / self.n_phases, "Tracking")

    def walk(self) -> Iterator[tuple[int, Matches, np.ndarray, np.ndarray]]:
        """Each other phase with its matches, and each landmark's rough shift and its support."""
        near, directions = self.near, self.patches.directions
        # The first rounds only steer, so they need only the nearest patches.
        core = np.isin(np.arange(len(directions)), near.nearest(STEERING_PATCHES).members)
        rounds = (core, core, np.ones_like(core))
        forwards = range(self.reference + 1, self.n_phases)
        for run in (forwards, range(self.reference - 1, -1, -1)):
            last_seen = Poses.at_rest(len(self.start))
            for phase in run:
                self.done += 1
                image = self.region.read(phase)
                poses = self.search.moved(last_seen, image, self.tick)
                for wanted in rounds:
                    matches = self.patches.match(image, *poses.of_patches(near), wanted, self.tick)
                    poses = steer(poses, near, directions, matches)
                supported = support(poses, near, directions, matches)
                last_seen = poses.relaxed().where(supported > LEAST_SUPPORT, last_seen)
                yield phase, matches, poses.shifts, supported
