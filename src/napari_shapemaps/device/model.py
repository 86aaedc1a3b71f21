"""What a device is made of. Positions are LPS millimetres, in the phase `Device.phase`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.device.wire_graph import WireGraph
from napari_shapemaps.errors import InputError
from napari_shapemaps.wording import counted

ON_WIRE = 1.5
"""Millimetres from a wire's axis within which a point is on that wire."""

SHOWN = 0.6
"""The least `Device.support` of wire that the scan shows. A gap as wide as the blur leaves less."""

AT_THE_EDGE = "The device reaches the edge of the scan"

Role = Literal["body", "limb", "side branch"]


class NoDevice(InputError):
    """The scan shows no stent or stent-graft."""


@dataclass(frozen=True, eq=False)
class Branch:
    """One tube of the device, running away from the heart."""

    name: str
    """Such as "body" or "left limb"."""
    centreline: np.ndarray
    """(station, 3), evenly spaced and less than a millimetre apart."""
    radii: np.ndarray
    """(station,): from the centreline to the wire's axis."""
    parent: str = ""
    """The branch that this one leaves, or empty."""
    oval: np.ndarray | None = None
    """(station, 2): what the cosine and sine of twice the angle add to the radius, in the frames
    of `tube`. None for a round section."""
    role: Role = "body"
    """The "body", a "limb" or a "side branch". Names are for people, so code asks this."""
    attachment: float = 0.0
    """Millimetres along `parent` at which it leaves."""

    @cached_property
    def tube(self) -> Tube:
        """The wall, with its frames and the coordinates along and around it."""
        oval = np.zeros((len(self.radii), 2)) if self.oval is None else self.oval
        return Tube(self.centreline, self.radii, oval)

    @property
    def ovality(self) -> np.ndarray:
        """(station,): the most by which the wall departs from `radii`, inwards and outwards."""
        return np.linalg.norm(self.tube.oval, axis=1)


@dataclass(frozen=True, eq=False)
class Ring:
    """A closed wire around a branch."""

    name: str
    """Such as "left limb 3", unless the user gave another."""
    branch: str
    centre: np.ndarray
    axis: np.ndarray
    """A unit vector, pointing away from the heart."""
    diameter: float
    height: float
    """From its top to its bottom, along the axis."""
    component: int = 1
    """Counts the parts of a branch that are telescoped into one another."""
    renamed: bool = False
    identity: int = 0
    """From 1, and the ring's own for good: corrections change its number and name, but not this."""


@dataclass(frozen=True, eq=False)
class OtherMetal:
    """A piece of metal that is no part of the device, such as a sternal wire or a lead."""

    wires: tuple[np.ndarray, ...]
    description: str
    """Its shape, length and place, in words."""
    ring: Ring | None = None
    """The ring that it was, if the user left one out."""
    support: np.ndarray | None = None
    """As `Device.support`, for the points of `wires`."""


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    """A stent or stent-graft, as `find_device` gives it."""

    phase: int
    wires: tuple[np.ndarray, ...]
    """Lines (k, 3) along the wire's axis. A closed one repeats its first point at its end."""
    wire_rings: tuple[int, ...]
    """For each line, the number of its ring counted from 1, or 0 if it is on none."""
    wire_branches: tuple[str, ...]
    """For each line, the name of its branch."""
    branches: tuple[Branch, ...]
    rings: tuple[Ring, ...]
    """By branch, and away from the heart in each. Empty for a helix or a lattice."""
    markers: np.ndarray
    """(marker, 3): the dense spots that are sewn on to be seen."""
    other_metal: tuple[OtherMetal, ...] = ()
    corrections: tuple[str, ...] = ()
    """What the user changed, in words."""
    notes: tuple[str, ...] = ()
    """What the user should know about how it was found."""
    support: np.ndarray | None = None
    """(point,): the scan's brightness at each of `points`, as a share of what wire would give
    there. None if that was never measured."""
    reviewed: bool = False
    """Whether a user has checked it against the scan."""
    last_identity: int = 0
    """The highest identity that a ring ever had, so that none is given twice."""
    separate_stents: tuple[Tube, ...] = ()
    """Stents that were seen and do not join the device."""
    doubtful_walls: tuple[Tube, ...] = ()
    """Bright walls that lead on from it and may be calcium. A note names these and the former,
    until they are made branches."""

    def __repr__(self) -> str:
        return f"Device({self.summary})"

    @property
    def summary(self) -> str:
        rings = counted(len(self.rings), "ring") if self.rings else "no separate rings"
        sides = sum(branch.role == "side branch" for branch in self.branches)
        names = [
            branch.name for branch in self.branches if branch.role != "side branch" or sides < 2
        ]
        parts = ", ".join(names + [f"{sides} side branches"] * (sides > 1))
        return f"{parts}: {rings}, {counted(len(self.markers), 'marker')}"

    @property
    def reaches_edge(self) -> bool:
        """Whether part of it may lie outside the scan."""
        return any(AT_THE_EDGE in note for note in self.notes)

    @cached_property
    def points(self) -> np.ndarray:
        """All of `wires`, end to end."""
        return np.concatenate([np.empty((0, 3)), *self.wires])

    @cached_property
    def shown(self) -> np.ndarray:
        """Which of `points` the scan shows. The others only lead a line on, as across a gap."""
        return np.ones(len(self.points), bool) if self.support is None else self.support >= SHOWN

    @cached_property
    def stretches(self) -> list[np.ndarray]:
        """Indices into `points` of each unbroken run of wire that is `shown`: all that is drawn."""
        lines = np.repeat(np.arange(len(self.wires)), [len(wire) for wire in self.wires])
        cuts = np.flatnonzero(np.diff(lines) | np.diff(self.shown)) + 1
        runs = np.split(np.arange(len(lines)), cuts)
        return [run for run in runs if len(run) > 1 and self.shown[run[0]]]

    @cached_property
    def outline(self) -> np.ndarray:
        """`points`, with points on the wall of each branch, which may have no resolved wire."""
        angles = np.arange(8) * np.pi / 4
        walls = [b.tube.wall(np.linspace(0, b.tube.along[-1], 12), angles) for b in self.branches]
        return np.concatenate([self.points, np.reshape(walls, (-1, 3))])

    @cached_property
    def point_rings(self) -> np.ndarray:
        """The ring number of each of `points`."""
        return np.repeat(np.array(self.wire_rings, int), [len(wire) for wire in self.wires])

    @cached_property
    def point_branches(self) -> np.ndarray:
        """The name of the branch of each of `points`."""
        return np.repeat(np.array(self.wire_branches, str), [len(wire) for wire in self.wires])

    @cached_property
    def graph(self) -> WireGraph:
        """`wires` as crowns, junctions and the struts between them."""
        tubes = {branch.name: branch.tube for branch in self.branches}
        homes = [tubes[name] for name in self.wire_branches]
        return WireGraph.of(self.wires, homes, self.wire_rings, self.support)

    def wires_of(self, ring: int) -> list[np.ndarray]:
        """The lines of the ring with this number."""
        return [wire for wire, own in zip(self.wires, self.wire_rings, strict=True) if own == ring]

    def ring_of(self, points: ArrayLike) -> np.ndarray:
        """Which ring each position lies on.

        Parameters
        ----------
        points
            (..., 3) in millimetres, in the phase `phase`.

        Returns
        -------
        numpy.ndarray
            Each one's ring from 1, or 0 if it is on none or is NaN.
        """
        points = np.asarray(points, dtype=float)
        known = ~np.isnan(points).any(-1)
        nearest = KDTree(self.points).query(points[known], distance_upper_bound=ON_WIRE)[1]
        numbers = np.zeros(known.shape, int)
        numbers[known] = np.append(self.point_rings, 0)[nearest]
        return numbers
