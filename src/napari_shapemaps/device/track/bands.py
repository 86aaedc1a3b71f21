"""Stretches of the device that go once around a branch, and the ways in which each can move.

A ring is one band. A helix, a lattice and a wall whose struts do not show are cut into bands only
to be followed through the phases.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.model import Branch, Device
from napari_shapemaps.device.ring_geometry import RingShape, fit_ring
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import cylindrical

SHIFT, TURN, WIDEN, OVAL, STRETCH = slice(0, 3), slice(3, 6), 6, slice(7, 9), 10
"""Where these lie among a band's modes of motion. The others are taper and two bends."""
MODES = 13
LEAST_SUPPORT = 0.25
"""Of `Device.support`: below this, a line bridges a stretch where the scan shows no wire."""
WIDEST_GAP = np.radians(60)
"""Wire that leaves no wider gap around the tube fixes its centre and width."""
TALLEST = 6
"""Least heights of a band, beyond which wire is a bar or a spiral that says little of any place."""
LEAST_HEIGHT = 0.7, 5.0
"""Radii or millimetres, if more: enough to tell a band's tilt, little enough to follow a bend."""


@dataclass(frozen=True, eq=False)
class Band:
    branch: str
    along: float
    shape: RingShape
    members: np.ndarray
    """Indices into `Device.points`. With none, the bright wall itself is followed."""

    @property
    def is_wall(self) -> bool:
        return not len(self.members)

    def modes(self, points: np.ndarray) -> np.ndarray:
        """(point, 3, mode): the displacement that one millimetre of each mode gives."""
        centre, frame, radius, *_ = self.shape
        _, angle, height = cylindrical(points, centre, frame)
        cosine, sine, lift = np.cos(angle), np.sin(angle), height / radius
        outward = np.c_[cosine, sine] @ frame[:2]
        modes = np.empty((len(points), 3, MODES))
        modes[..., SHIFT] = np.eye(3)
        modes[..., TURN] = np.cross(np.eye(3), (points - centre)[:, None] / radius).mT
        radial = np.c_[np.ones(len(points)), np.cos(2 * angle), np.sin(2 * angle), lift]
        modes[..., 6:10] = outward[..., None] * radial[:, None]
        modes[..., 10:] = frame[2][:, None] * np.c_[lift, lift * cosine, lift * sine][:, None]
        return modes


def displacements(basis: np.ndarray, modes: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    """(..., point, 3), from `Band.modes` and the amounts (..., point, mode) of each."""
    swing = np.einsum("nik,...nk->...ni", basis[..., TURN], modes[..., TURN])
    # Without its second-order term, a turn would pass for a change of width.
    arc = np.cross(modes[..., TURN] / radii, swing) / 2
    return np.einsum("nik,...nk->...ni", basis, modes) + arc


@dataclass(frozen=True, eq=False)
class Bands:
    """All bands of a device: its rings in their order, then the others. Each branch has some."""

    device: Device

    @cached_property
    def tubes(self) -> dict[str, Tube]:
        return {branch.name: branch.tube for branch in self.device.branches}

    @cached_property
    def supported(self) -> np.ndarray:
        """Which of the device's points the scan shows."""
        support = self.device.support
        return (
            np.ones(len(self.device.points), bool) if support is None else support > LEAST_SUPPORT
        )

    @cached_property
    def all(self) -> list[Band]:
        device, bands = self.device, []
        for number, ring in enumerate(device.rings, 1):
            along = self.tubes[ring.branch].places(ring.centre[None]).along[0]
            shape = fit_ring(device.wires_of(number), ring.axis)
            members = np.flatnonzero(device.point_rings == number)
            bands.append(Band(ring.branch, along, shape, members))
        for branch in device.branches:
            loose = (device.point_branches == branch.name) & (device.point_rings == 0)
            bands += _of_loose_wire(branch, device.points, np.flatnonzero(loose & self.supported))
            bands += _of_bare_wall(branch, [band for band in bands if band.branch == branch.name])
        return bands

    @cached_property
    def radii(self) -> np.ndarray:
        return np.array([band.shape.radius for band in self.all])

    @cached_property
    def centres(self) -> np.ndarray:
        return np.array([band.shape.centre for band in self.all])

    def on(self, branch: str) -> list[int]:
        """Indices of one branch's bands, in order along it."""
        own = [index for index, band in enumerate(self.all) if band.branch == branch]
        return sorted(own, key=lambda index: self.all[index].along)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(2, pair): each band, and the next on its branch."""
        pairs = [pair for branch in self.tubes for pair in pairwise(self.on(branch))]
        return np.reshape(pairs, (-1, 2)).astype(int).T

    @cached_property
    def shares(self) -> np.ndarray:
        """(band, point): how far each band carries each of the device's points.

        A ring carries its own wire. Other wire moves between the bands to either side of it, so
        that the cuts between them do not show in its motion.
        """
        device = self.device
        shares = np.equal.outer(np.arange(1, len(self.all) + 1), device.point_rings).astype(float)
        for name, tube in self.tubes.items():
            loose = np.flatnonzero((device.point_branches == name) & (device.point_rings == 0))
            own, places = self.on(name), tube.places(device.points[loose]).along
            along = [self.all[index].along for index in own]
            for index, row in zip(own, np.eye(len(own)), strict=True):
                shares[index, loose] = np.interp(places, along, row)
        return shares


def nearest_on_ring(
    device: Device, points: np.ndarray, rings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the device's points, the distance to the nearest of `points` and its index.

    A fourth coordinate keeps a ring from taking those of one that it touches.
    """
    return KDTree(np.c_[points, 1e3 * rings]).query(np.c_[device.points, 1e3 * device.point_rings])


def _least_height(tube: Tube) -> float:
    return max(LEAST_HEIGHT[0] * float(np.median(tube.radii)), LEAST_HEIGHT[1])


def _surrounds(angles: np.ndarray) -> bool:
    angles = np.sort(angles)
    return len(angles) > 0 and np.diff(angles, append=angles[0] + 2 * np.pi).max() < WIDEST_GAP


def _section(branch: Branch, along: float, height: float, members: np.ndarray) -> Band:
    tube = branch.tube
    at = tube.station_at(along)
    shape = RingShape(tube.centreline[at], tube.frames[at], tube.radii[at], tube.oval[at], height)
    return Band(branch.name, tube.along[at], shape, members)


def _of_loose_wire(branch: Branch, points: np.ndarray, loose: np.ndarray) -> list[Band]:
    if not len(loose):
        return []
    places, least = branch.tube.places(points[loose]), _least_height(branch.tube)
    order = np.argsort(places.along)
    along, angle, cuts = places.along[order], places.angle[order], [0]
    for stop in np.searchsorted(along, np.arange(along[0], along[-1] - least / 2, 1.0)):
        if along[stop] - along[cuts[-1]] >= least and _surrounds(angle[cuts[-1] : stop]):
            cuts.append(stop)
    if len(cuts) > 1 and not _surrounds(angle[cuts[-1] :]):
        cuts.pop()
    return [
        _section(branch, along[own].mean(), np.ptp(along[own]), np.sort(loose[order[own]]))
        for own in np.split(np.arange(len(order)), cuts[1:])
        if _surrounds(angle[own]) and np.ptp(along[own]) < TALLEST * least
    ]


def _of_bare_wall(branch: Branch, others: list[Band]) -> list[Band]:
    """Bands for the stretches that are too long for the `others` to speak for."""
    length, height = branch.tube.along[-1], 2 * _least_height(branch.tube)
    spans = sorted((b.along - b.shape.height / 2, b.along + b.shape.height / 2) for b in others)
    bands, start = [], 0.0
    for stop, reached in [*spans, (length, length)]:
        if stop - start > 1.5 * height or not others:
            edges = np.linspace(start, stop, max(round((stop - start) / height), 1) + 1)
            bands += [
                _section(branch, (low + high) / 2, high - low, np.zeros(0, int))
                for low, high in pairwise(edges)
            ]
        start = max(start, reached)
    return bands
