"""Stretches of wire that go once around a branch, and the ways in which each can move.

A ring is one band. A helix or a lattice is cut into bands only to be followed through the phases.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.model import Device
from napari_shapemaps.device.ring_geometry import RingShape, fit_ring
from napari_shapemaps.device.tubes import SECTORS, SURROUNDED, Tube, sectors_filled
from napari_shapemaps.vectors import cylindrical

SHIFT, TURN, WIDEN, OVAL = slice(0, 3), slice(3, 6), 6, slice(7, 9)
"""Where these lie among a band's modes of motion. Stretch, taper and two bends follow."""
MODES = 13


@dataclass(frozen=True, eq=False)
class Band:
    branch: str
    along: float
    shape: RingShape
    members: np.ndarray
    """Indices into `Device.points`."""

    def modes(self, points: np.ndarray) -> np.ndarray:
        """(point, 3, mode): the displacement that one millimetre of each mode gives."""
        centre, frame, radius, *_ = self.shape
        _, angle, height = cylindrical(points, centre, frame)
        cosine, sine, lift = np.cos(angle), np.sin(angle), height / radius
        outward = np.c_[cosine, sine] @ frame[:2]
        modes = np.empty((len(points), 3, MODES))
        modes[..., SHIFT] = np.eye(3)
        modes[..., TURN] = np.cross(np.eye(3)[:, None], (points - centre) / radius).transpose(
            1, 2, 0
        )
        radial = np.c_[np.ones(len(points)), np.cos(2 * angle), np.sin(2 * angle), lift]
        modes[..., 6:10] = outward[..., None] * radial[:, None]
        modes[..., 10:] = frame[2][:, None] * np.c_[lift, lift * cosine, lift * sine][:, None]
        return modes


@dataclass(frozen=True, eq=False)
class Bands:
    """All bands of a device: its rings in their order, then the others."""

    device: Device

    @cached_property
    def tubes(self) -> dict[str, Tube]:
        return {b.name: Tube.through(b.centreline, b.radii) for b in self.device.branches}

    @cached_property
    def all(self) -> list[Band]:
        device, bands = self.device, []
        for number, ring in enumerate(device.rings, 1):
            along = self.tubes[ring.branch].places(ring.centre[None]).along[0]
            shape = fit_ring(device.wires_of(number), ring.axis)
            bands.append(
                Band(ring.branch, along, shape, np.flatnonzero(device.point_rings == number))
            )
        for name, tube in self.tubes.items():
            loose = np.flatnonzero((device.point_branches == name) & (device.point_rings == 0))
            if len(loose):
                alone = not any(ring.branch == name for ring in device.rings)
                bands += _cut_into_bands(name, tube, device.points, loose, alone)
        return bands

    @cached_property
    def of_points(self) -> np.ndarray:
        """The band that carries each of the device's points. A stray strut takes the nearest."""
        band = np.full(len(self.device.points), -1)
        for index, each in enumerate(self.all):
            band[each.members] = index
        known, points = band >= 0, self.device.points
        band[~known] = band[known][KDTree(points[known]).query(points[~known])[1]]
        return band

    def on(self, branch: str) -> list[int]:
        """Indices of one branch's bands, in order along it."""
        own = [index for index, band in enumerate(self.all) if band.branch == branch]
        return sorted(own, key=lambda index: self.all[index].along)


def _cut_into_bands(
    name: str, tube: Tube, points: np.ndarray, loose: np.ndarray, alone: bool
) -> list[Band]:
    places = tube.places(points[loose])
    order = np.argsort(places.along)
    along, angle = places.along[order], places.angle[order]
    least, cuts = max(0.7 * np.median(tube.radii), 5.0), [0]
    for stop in np.searchsorted(along, np.arange(along[0], along[-1] - least / 2, 1.0)):
        long_enough = along[stop] - along[cuts[-1]] >= least
        if long_enough and sectors_filled(angle[cuts[-1] : stop]) == SECTORS:
            cuts.append(stop)
    if len(cuts) > 1 and sectors_filled(angle[cuts[-1] :]) < SECTORS:
        cuts.pop()
    bands = []
    for chosen in np.split(order, cuts[1:]):
        middle, height = places.along[chosen].mean(), np.ptp(places.along[chosen])
        station = tube.station_at(middle)
        radius = tube.radii[station]
        surrounds = sectors_filled(places.angle[chosen]) >= SURROUNDED
        # Bars and scraps among rings do not say how wide the tube is.
        if alone or (surrounds and height < 6 * least):
            shape = RingShape(
                tube.centreline[station], tube.frames[station], radius, np.zeros(2), height
            )
            bands.append(Band(name, tube.along[station], shape, loose[np.sort(chosen)]))
    return bands
