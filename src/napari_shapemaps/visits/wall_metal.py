"""How much metal each visit's scan shows along a branch, whichever rings were found in it.

Where layers lie in each other, a ring may be told apart in one scan and not in the other. So only
the scans themselves can say that wire is new, or has gone. Thin wire fades in thick slices, so both
are looked at with the blur of the coarser, and what is missing must stand out from the noise.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from napari_shapemaps.ct import Region, values_at
from napari_shapemaps.device import Tube
from napari_shapemaps.vectors import moved, unit
from napari_shapemaps.visits.sightings import BranchSighting

STEP = 0.7
"""Millimetres between samples."""
DEPTH, BESIDE = 3, 4
"""Steps from the wall within which wire is looked for, and from there to what surrounds it."""
REACH = 2.0
"""Millimetres by which a stretch is lengthened, to hold all of its wire's blur."""
FAINTER = 0.75
"""The share of a stretch's metal below which a scan lacks some of it: a layer of three, or more."""
BLUR = 0.5
"""Of a voxel's length: the standard deviation of its point spread, with that of interpolation."""
CLEARLY = 2.0
"""How many times more than the other scan shows where there is no wire, a stretch must hold."""
INSIDE = 0.4
"""The share of the radius at which a tube holds nothing but blood, and so shows the noise."""
SURROUNDED, MOST_OF_IT = 1.2, 0.75
"""Radii from a branch's axis within which wire may be its own, and the share of its length that
has such wire if the branch is there under another name."""


class WallMetal:
    """The metal on the branch `own`, and at the same places of the other visit's scan.

    `along` and `other_along` are the distances along the two of some parts that were followed.
    """

    def __init__(
        self, own: BranchSighting, other: BranchSighting, along: np.ndarray, other_along: np.ndarray
    ) -> None:
        course, order = own.tube.lengthened(REACH), np.argsort(along)
        self.along = np.arange(-REACH, own.length + REACH, STEP)
        offsets = np.interp(self.along, along[order], (other_along - along)[order])
        angles = _angles(course)
        walls = course.wall(self.along + REACH, angles)
        # Past the other's ends, the vessel is taken to run on as it does in this visit.
        within = (self.along + offsets).clip(0, other.length)
        others = other.tube.wall(within, angles)
        shifts = (others - course.wall(within - offsets + REACH, angles)).mean(1, keepdims=True)
        is_past = within != self.along + offsets
        others[is_past] = (walls + shifts)[is_past]
        self.own, self.other = _metal(own, walls, other), _metal(other, others, own)
        self.noise = _noise(other, others, own)
        there = other.wire[:, 0]
        self.traced = own.wire[:, 0], there - np.interp(there, self.along + offsets, offsets)
        # Scanners differ, but so do the parts that an extension now overlaps.
        near = np.abs(along[:, None] - self.along) < 2 * REACH
        losses = near @ (self.own - self.other) / near.sum(1).clip(1)
        self.fading = max(float(np.quantile(losses, 0.25)), 0.0)
        """What a soft kernel or bright blood takes off the wire that the other scan does have."""
        ratios = near @ self.own / np.maximum(near @ self.other, 1e-9)
        self.other *= np.clip(1, *np.quantile(ratios, [0.25, 0.75]))

    def is_absent(self, start: float, stop: float) -> bool:
        """Whether the other scan lacks the wire between two distances."""

        def within(along: np.ndarray) -> np.ndarray:
            return (along > start - REACH) & (along < stop + REACH)

        own, other = (metal[within(self.along)].sum() for metal in (self.own, self.other))
        # Beside bright blood a thin wire stands out less, but it is traced all the same.
        traced, other_traced = (within(along).sum() for along in self.traced)
        would_show = self.own[within(self.along)].mean() - self.fading > CLEARLY * self.noise
        return bool(
            would_show and other < FAINTER * own and other_traced < np.sqrt(FAINTER) * traced
        )


def lacks_branch(other: BranchSighting, own: BranchSighting, fading: float) -> bool:
    """Whether the visit of `other` has no wire where `own` lies, nor any that may have been it.

    `fading` is that of the branches which both show.
    """
    wire = moved(other.transform, other.visit.device.points)
    distances = KDTree(wire).query(own.tube.centreline)[0]
    walls = own.tube.wall(own.tube.along, _angles(own.tube))
    expected, found = _metal(own, walls, other).mean() - fading, _metal(other, walls, own).mean()
    is_fainter = found < FAINTER**2 * expected and expected > CLEARLY * _noise(other, walls, own)
    return bool(is_fainter and np.mean(distances < SURROUNDED * own.tube.radii) < MOST_OF_IT)


def _angles(tube: Tube) -> np.ndarray:
    return np.linspace(0, 2 * np.pi, round(2 * np.pi * tube.radii.mean() / STEP))


def _noise(sighting: BranchSighting, walls: np.ndarray, beside: BranchSighting) -> float:
    """What passes for metal where there is none."""
    centres = walls.mean(1, keepdims=True)
    return float(np.median(_metal(sighting, centres + INSIDE * (walls - centres), beside)))


def _further_blur(sighting: BranchSighting, beside: BranchSighting) -> np.ndarray:
    """Voxels (z, y, x) by which to smooth a scan, for it to be no sharper than the one beside."""
    own, other = ((s.transform @ s.visit.volumes.affine)[:3, :3] for s in (sighting, beside))
    lengths = np.linalg.norm(np.linalg.solve(own, other), axis=1)
    return BLUR * np.sqrt((lengths**2 - 1).clip(0))[::-1]


def _metal(sighting: BranchSighting, walls: np.ndarray, beside: BranchSighting) -> np.ndarray:
    """How far each wall is brighter than both its inside and its outside, as no lumen's edge is."""
    walls, visit = moved(np.linalg.inv(sighting.transform), walls), sighting.visit
    depths = STEP * np.arange(-DEPTH - BESIDE, DEPTH + BESIDE + 1)[:, None, None, None]
    points = walls + depths * unit(walls - walls.mean(1, keepdims=True))
    blur = _further_blur(sighting, beside)
    region = Region.whole(visit.volumes).around(points[-1], 3 + 3 * blur.max())
    if not region.shape.all():
        return np.zeros(len(walls))
    image = gaussian_filter(region.read(visit.device.phase, floor=0), blur, mode="nearest")
    values = values_at(image, region.to_index(points))
    heights = values[BESIDE:-BESIDE] - np.maximum(values[: -2 * BESIDE], values[2 * BESIDE :])
    return heights.clip(0).sum(0).mean(1)
