"""Follows landmarks from one phase into the others, within one region of a scan."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from napari_shapemaps.ct.region import Region, may_be_ct
from napari_shapemaps.ct.sampling import values_at
from napari_shapemaps.ct.tracking.artefacts import HalfRotation
from napari_shapemaps.ct.tracking.bone import Bones
from napari_shapemaps.ct.tracking.coarse_search import CoarseSearch, search_reach
from napari_shapemaps.ct.tracking.fusion import fuse
from napari_shapemaps.ct.tracking.neighbourhoods import find_neighbourhoods
from napari_shapemaps.ct.tracking.patches import SLIP, Matches, Patches, detail, patch_sites
from napari_shapemaps.ct.tracking.poses import POSE_PATCHES, Poses, refit_poses, support
from napari_shapemaps.progress import Progress, part

SURROUNDINGS = 30.0
"""Voxel widths around a landmark that have a say in its motion."""
GUIDES, GUIDE_REACH = 600, 250.0
"""How many more places are tracked if look-alikes leave a doubt, and how many voxel widths away."""
NEAR_PEERS = 16
"""Nearest landmarks that say what the usual pose is around one."""
BLOCK = 12
"""Phases that decide together which patches move with a landmark."""
LEAST_SUPPORT = 0.5
DOUBT = 0.4
"""What is left of the confidence in a position that may be on a look-alike."""
HALF_SURE = 0.4
"""Voxel widths of error that halve the confidence."""
LARGEST_ERROR = 1.5
"""Voxel widths. A position that is less sure than this is lost."""


class Trajectories(NamedTuple):
    """Arrays (phase, landmark, ...), as in a `LandmarkSequence`."""

    coords: np.ndarray
    confidence: np.ndarray
    uncertainty: np.ndarray
    doubtful: np.ndarray
    """Which positions may be on a look-alike, such as the next ring."""

    def take(self, other: "Trajectories", positions: np.ndarray) -> None:
        """Overwrite these `positions`, a mask (phase, landmark), with those of `other`."""
        for own, others in zip(self, other, strict=True):
            own[positions] = others[positions]


class PhaseFit(NamedTuple):
    """What one phase shows, before the phases are weighed together."""

    matches: Matches
    shifts: np.ndarray
    """(landmark, 3): rough displacements."""
    support: np.ndarray
    doubtful: np.ndarray
    """Which landmarks may have been taken for look-alikes, in this phase or on the way to it."""
    artefact: np.ndarray
    """(landmark,): the error that the motion artefact leaves."""


def confidence_of(errors: np.ndarray) -> np.ndarray:
    """Rank positions for review by how sure they are.

    Parameters
    ----------
    errors
        In voxel widths.

    Returns
    -------
    numpy.ndarray
        From 1 down to 0.
    """
    return 1 / (1 + (errors / HALF_SURE) ** 2)


def follow(layer: Region, points: np.ndarray, reference: int, progress: Progress) -> Trajectories:
    """Track `points` (m, 3), given in phase `reference`, forwards and backwards from there."""
    found = _follow(layer, points, reference, part(progress, 0, 0.9))
    if found.doubtful.any(0).mean() > 0.2 and layer.extended.all():
        # Only the ends of a stent tell how far it stepped, so landmarks are sent there too.
        with_guides = np.concatenate([points, _guides(layer, points, reference)])
        again = _follow(layer, with_guides, reference, part(progress, 0.9, 1))
        found = Trajectories(*(values[:, : len(points)] for values in again))
    progress(1.0, "Tracking")
    return found


def _guides(layer: Region, points: np.ndarray, reference: int) -> np.ndarray:
    """Positions far and wide on whatever stands out about as much as `points` do."""
    region = layer.around(points, GUIDE_REACH)
    details = detail(region.read(reference), region.step)
    sites = patch_sites(details, region)
    height = np.median(values_at(details, region.to_index(points)))
    sites = sites[details[tuple(sites.T)] > height / 3]
    return region.to_world(sites[:: 1 + len(sites) // GUIDES])


def _follow(layer: Region, points: np.ndarray, reference: int, progress: Progress) -> Trajectories:
    count = layer.volumes.n_phases
    grid = (count, len(points))
    found = Trajectories(
        np.tile(points, (count, 1, 1)), np.ones(grid), np.zeros(grid), np.zeros(grid, bool)
    )
    if count == 1:
        return found
    follower = _Follower(layer, points, reference, progress)
    region, phase_fits = follower.region, follower.phase_fits()
    for block in np.array_split(range(count - 1), -(-(count - 1) // BLOCK)):
        phases, seen = map(list, zip(*islice(phase_fits, len(block)), strict=True))
        shifts, errors, support = follower.weigh(seen)
        reached = follower.start + shifts / region.step
        sure = (support > LEAST_SUPPORT) & (errors < LARGEST_ERROR) & region.holds(reached)
        found.doubtful[phases] = sure & np.array([fit.doubtful for fit in seen])
        confidence = np.where(found.doubtful[phases], DOUBT, 1) * support * confidence_of(errors)
        found.coords[phases] = np.where(sure[..., None], region.to_world(reached), np.nan)
        found.confidence[phases] = np.where(sure, confidence, 0)
        found.uncertainty[phases] = np.where(sure, errors * region.voxel_width, np.nan)
    return found


class _Follower:
    """What is learnt from the reference phase. Only one phase is in memory at a time."""

    def __init__(
        self, layer: Region, points: np.ndarray, reference: int, progress: Progress
    ) -> None:
        self.reference, self.n_phases = reference, layer.volumes.n_phases
        self.progress, self.done = progress, 0
        self.report()
        # A film may drift much further than anything does in a heartbeat.
        margin = SURROUNDINGS + (search_reach(layer) if layer.extended.all() else 500)
        self.region = region = layer.around(points, margin)
        self.start = region.to_index(points)
        image = region.read(reference)
        self.report()
        details = detail(image, region.step)
        self.report()
        sites = patch_sites(details, region)
        self.near = find_neighbourhoods(details, region.step, sites, self.start, SURROUNDINGS)
        del details
        self.report()
        volumes = layer.volumes
        self.artefact = (
            HalfRotation(region) if may_be_ct(volumes) and region.extended.all() else None
        )
        modes = self.artefact.modes if self.artefact else None
        self.patches = Patches.cut(image, region, self.near.centres, modes)
        self.bones = Bones(image, self.patches, self.near) if self.artefact else None
        self.search = CoarseSearch(image, region, self.near)

    def report(self, *_: object) -> None:
        """Report the phases done, which also lets the user cancel within one."""
        self.progress(self.done / self.n_phases, "Tracking")

    def phase_fits(self) -> Iterator[tuple[int, PhaseFit]]:
        """Each phase but the reference. In CT, the motion artefact is taken out of the matches."""
        if self.artefact is None:
            yield from self._walk()
            return
        phase_fits = dict(self._walk())
        paths = np.zeros((self.n_phases, *self.start.shape))
        for phase, seen in phase_fits.items():
            paths[phase] = np.where(seen.support[:, None] > LEAST_SUPPORT, seen.shifts, np.nan)
        matches = {phase: seen.matches for phase, seen in phase_fits.items()}
        matches, errors = self.artefact.undone(self.patches, self.near, matches, paths, self.report)
        for phase, seen in phase_fits.items():
            yield phase, seen._replace(matches=matches[phase], artefact=errors[phase])

    def weigh(self, phase_fits: list[PhaseFit]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Displacements (phase, landmark, 3), and their errors and support (phase, landmark)."""
        matches = [seen.matches for seen in phase_fits]
        rough, support, artefact = (
            np.array([getattr(seen, name) for seen in phase_fits])
            for name in ("shifts", "support", "artefact")
        )
        directions = self.patches.directions
        shifts, errors = fuse(self.near, directions, matches, self.region.extended, self.report)
        # The quick fit is good to a fraction of a voxel. Beyond that, one of the two is wrong.
        apart = np.linalg.norm(shifts - rough, axis=-1) - 0.3 - 4 * artefact
        errors = np.maximum(np.hypot(errors, artefact), apart)
        for own, *rigid in self.bones.follow(matches) if self.bones else ():
            shifts[:, own], errors[:, own], support[:, own] = rigid
        return shifts, errors, support

    def _walk(self) -> Iterator[tuple[int, PhaseFit]]:
        forwards = range(self.reference + 1, self.n_phases)
        for run in (forwards, range(self.reference - 1, -1, -1)):
            last_seen, doubtful = Poses.at_rest(len(self.start)), np.zeros(len(self.start), bool)
            for phase in run:
                self.done += 1
                image = self.region.read(phase)
                poses, newly_doubtful = self.search.moved(last_seen, image, self.report)
                poses, matches, supported = self._refined(poses, image)
                last_seen = poses.relaxed().where(supported > LEAST_SUPPORT, last_seen)
                doubtful = doubtful | (newly_doubtful & (supported > LEAST_SUPPORT))
                yield phase, PhaseFit(matches, poses.shifts, supported, doubtful, 0 * supported)

    def _refined(self, poses: Poses, image: np.ndarray) -> tuple[Poses, Matches, np.ndarray]:
        """`poses` fitted to the patches' matches in `image`, with those and each pose's support."""
        near, directions = self.near, self.patches.directions

        def fitted(poses: Poses, members: np.ndarray) -> tuple[Poses, Matches, np.ndarray]:
            wanted = np.bincount(members.ravel(), minlength=len(directions)) > 0
            matches = self.patches.match(image, *poses.of_patches(near), wanted, self.report)
            poses = refit_poses(poses, near, directions, matches)
            return poses, matches, support(poses, near, directions, matches)

        # The first rounds only place the patches, so they need only the nearest patches.
        nearest = near.members[:, :POSE_PATCHES]
        poses = fitted(poses, nearest[:, : POSE_PATCHES // 3])[0]
        poses, _, supported = fitted(poses, nearest)
        # Rings may lie closer than the coarse search can tell, so strays try their neighbours' way.
        usual = poses.of_peers(self.search.peers[:, :NEAR_PEERS], self.start * self.region.step)
        stray = np.linalg.norm(usual.shifts - poses.shifts, axis=1) > SLIP
        if stray.any():
            again, _, supported_again = fitted(usual.where(stray, poses), nearest[stray])
            poses = again.where(stray & (supported_again > supported), poses)
        return fitted(poses, near.members)
