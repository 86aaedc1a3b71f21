"""The whole graft laid flat, with a sheet for each branch and the limbs below their body."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_shapemaps.device import Branch, Device
from napari_shapemaps.reformat.branch_axes import BranchAxes, nearest_branch
from napari_shapemaps.reformat.surfaces import Rectangle, Surface
from napari_shapemaps.vectors import dot, harmonics
from napari_shapemaps.volumes import VolumeSequence

if TYPE_CHECKING:
    from napari_shapemaps.vessel import Outline

WALL_THICKNESS = 3.0
"""Millimetres about the fitted wall that hold the wire, also of telescoped components."""
HARMONICS = 4
"""In the wall's radius: enough for a graft that is off centre and oval, or flat on one side."""
POINTS_PER_STATION = 3
"""Of the wire, to fit the wall. More would only take longer."""
SURROUNDINGS = 1.8
"""How far a straightened view reaches from the centreline, in the branch's largest radius."""
AROUND_VESSEL = 8.0
"""Millimetres that a straightened vessel shows beyond its widest wall."""
GAP = 0.8
"""Between sheets, in the device's largest radius. It leaves room for a branch's name."""


class Sheets(Surface):
    """A picture in which each branch runs straight down, away from the heart."""

    def __init__(self, branches: Sequence[BranchAxes]) -> None:
        self.branches = tuple(branches)

    @cached_property
    def sheets(self) -> tuple[Rectangle, ...]:
        """Where each branch lies in the picture."""
        gap = GAP * max(float(axes.radii.max()) for axes in self.branches)
        names = {axes.branch.name for axes in self.branches}
        placed: dict[BranchAxes, Rectangle] = {}

        def children(parent: str) -> list[BranchAxes]:
            found = [
                axes
                for axes in self.branches
                if (axes.branch.parent if axes.branch.parent in names else "") == parent
            ]
            return sorted(
                found, key=lambda axes: axes.centres[:, 0].mean()
            )  # as seen from the front

        def family_width(axes: BranchAxes) -> float:
            below = sum(map(family_width, children(axes.branch.name)))
            return max(2 * self._half_width(axes) + gap / 3, below)

        def place(parent: str, middle: float, top: float) -> None:
            left = middle - sum(map(family_width, children(parent))) / 2
            for axes in children(parent):
                x, half = left + family_width(axes) / 2, self._half_width(axes)
                bottom = top + float(np.ptp(axes.positions))
                placed[axes] = Rectangle(x - half, top, x + half, bottom)
                place(axes.branch.name, x, bottom + gap)
                left += family_width(axes)

        place("", 0.0, 0.0)
        return tuple(placed[axes] for axes in self.branches)

    def region(self, volumes: VolumeSequence | None = None) -> Rectangle:
        return Rectangle.around(np.reshape(self.sheets, (-1, 2)))

    def y_of(self, branch: int, position: float) -> float:
        """The picture's y of a position along the branch with this index."""
        return self.sheets[branch].top + position - float(self.branches[branch].positions[0])

    def place_at(self, x: float, y: float) -> tuple[int, float]:
        """The index of the branch whose sheet is nearest, and the position along it."""
        edges = np.array(self.sheets)
        outside = np.maximum(edges[:, :2] - (x, y), (x, y) - edges[:, 2:]).clip(0)
        branch = int(np.hypot(*outside.T).argmin())
        return branch, float(np.clip(y - self.y_of(branch, 0), 0, self.branches[branch].length))

    def to_world(self, xs: np.ndarray, ys: np.ndarray, depth: float = 0.0) -> np.ndarray:
        points = np.full((3, len(ys), len(xs)), np.nan, np.float32)
        for index, (axes, sheet) in enumerate(zip(self.branches, self.sheets, strict=True)):
            rows = slice(*np.searchsorted(ys, [sheet.top, sheet.bottom]))
            columns = slice(*np.searchsorted(xs, [sheet.left, sheet.right]))
            positions = ys[rows] - self.y_of(index, 0)
            across = (xs[columns] - sheet.centre[0]).astype(np.float32)
            forward, sideways = self._off_centreline(index, positions, across, depth)
            centres, fronts, sides = (
                axes.at(values, positions).astype(np.float32).T[..., None]
                for values in (axes.centres, axes.fronts, axes.sides)
            )
            points[:, rows, columns] = centres + forward * fronts + sideways * sides
        return np.moveaxis(points, 0, -1)

    def to_picture(self, points: np.ndarray, branches: np.ndarray | None = None) -> np.ndarray:
        names = np.array([axes.branch.name for axes in self.branches])
        if branches is None:
            branches = names[nearest_branch(self.branches, points)]
        places = np.full(points.shape, np.nan)
        for index, axes in enumerate(self.branches):
            members = (branches == names[index]) & ~np.isnan(points[:, 0])
            positions, forward, sideways = axes.locate(points[members]).T
            across, depth = self._on_sheet(index, positions, forward, sideways)
            x, y = self.sheets[index].centre[0] + across, self.y_of(index, 0) + positions
            places[members] = np.column_stack([x, y, depth])
        return places

    def places_on(self, points: np.ndarray, volumes: VolumeSequence) -> np.ndarray:
        """A point can be in the surroundings of two branches. It goes on the nearer surface."""
        found, gaps = np.full((len(points), 2), np.nan), np.full(len(points), WALL_THICKNESS / 2)
        for axes, sheet in zip(self.branches, self.sheets, strict=True):
            places = self.to_picture(points, np.full(len(points), axes.branch.name))
            is_nearer = (np.abs(places[:, 2]) < gaps) & [sheet.holds(x, y) for x, y, _ in places]
            found[is_nearer], gaps[is_nearer] = places[is_nearer, :2], np.abs(places[is_nearer, 2])
        return found

    @abstractmethod
    def _half_width(self, axes: BranchAxes) -> float: ...

    @abstractmethod
    def _off_centreline(
        self, branch: int, positions: np.ndarray, across: np.ndarray, depth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a grid of a sheet, the offsets to the front and to the side."""

    @abstractmethod
    def _on_sheet(
        self, branch: int, positions: np.ndarray, forward: np.ndarray, sideways: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For points, the distance from the sheet's middle and the depth."""


class Straightened(Sheets):
    """A cut along each centreline, pulled straight.

    Parameters
    ----------
    branches
        The axes of each branch.
    turn
        The angle from which the graft is seen, in radians: 0 from its front, π/2 from its side.
    """

    def __init__(self, branches: Sequence[BranchAxes], turn: float = 0.0) -> None:
        super().__init__(branches)
        self.turn = turn
        self._cos, self._sin = float(np.cos(turn)), float(np.sin(turn))

    def _half_width(self, axes: BranchAxes) -> float:
        return SURROUNDINGS * float(axes.radii.max())

    def _off_centreline(
        self, branch: int, positions: np.ndarray, across: np.ndarray, depth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return -across * self._sin - depth * self._cos, across * self._cos - depth * self._sin

    def _on_sheet(
        self, branch: int, positions: np.ndarray, forward: np.ndarray, sideways: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return (
            sideways * self._cos - forward * self._sin,
            -forward * self._cos - sideways * self._sin,
        )


class StraightenedVessel(Straightened):
    """A cut along a vessel's own centreline, pulled straight, with all that lies in the vessel."""

    @classmethod
    def of(cls, wall: "Outline", turn: float = 0.0) -> Self:
        """Around an outline of `VesselMeasures.walls`. `turn` is as for `Straightened`."""
        radii = np.full(len(wall.radii), wall.radii.max() + AROUND_VESSEL) / SURROUNDINGS
        return cls([BranchAxes.of(Branch(wall.name, wall.centreline, radii))], turn)

    def to_picture(self, points: np.ndarray, branches: np.ndarray | None = None) -> np.ndarray:
        places = super().to_picture(points, np.full(len(points), self.branches[0].branch.name))
        places[~((places[:, 1] >= 0) & (places[:, 1] <= self.sheets[0].bottom))] = np.nan
        return places


class Unrolled(Sheets):
    """The wall, slit along its back and seen from outside. A row is as long as the circumference.

    Parameters
    ----------
    branches
        The axes of each branch.
    device
        The wall is fitted to its wire, since a graft can be oval and moves off its centreline.
        Without it, or where a branch has no wire, the wall is that of the branch's tube.
    points
        Where `device.points` are in the phase shown. By default, where they were found.
    """

    def __init__(
        self,
        branches: Sequence[BranchAxes],
        device: Device | None = None,
        points: np.ndarray | None = None,
    ) -> None:
        super().__init__(branches)
        self._wire, self._wire_branches = np.empty((0, 3)), np.empty(0, str)
        if device is not None:
            self._wire = device.points if points is None else points
            self._wire_branches = device.point_branches

    def outline(self, branch: int, position: float, angles: np.ndarray) -> np.ndarray:
        """Points (angle, 3) on the wall, at a position along the branch with this index."""
        axes = self.branches[branch]
        radii = harmonics(angles, HARMONICS) @ axes.at(self._walls[branch], position)
        return axes.at(axes.centres, position) + radii[:, None] * axes.outward(position, angles)

    def widest_angle(self, branch: int, position: float) -> float:
        """The direction of the wall's largest diameter, in radians."""
        cosine, sine = self.branches[branch].at(self._walls[branch], position)[3:5]
        return float(np.arctan2(sine, cosine) / 2)

    @cached_property
    def _walls(self) -> list[np.ndarray]:
        known = ~np.isnan(self._wire[:, 0])
        return [
            _fit_wall(axes, self._wire[known & (self._wire_branches == axes.branch.name)])
            for axes in self.branches
        ]

    def _half_width(self, axes: BranchAxes) -> float:
        return np.pi * float(axes.radii.max())

    def _off_centreline(
        self, branch: int, positions: np.ndarray, across: np.ndarray, depth: float
    ) -> tuple[np.ndarray, np.ndarray]:
        axes = self.branches[branch]
        angles = across / axes.at(axes.radii, positions).astype(np.float32)[:, None]
        angles[np.abs(angles) > np.pi] = np.nan
        terms = harmonics(angles, HARMONICS)
        wall = axes.at(self._walls[branch], positions).astype(np.float32)
        radii = (terms @ wall[..., None])[..., 0] - depth
        return radii * terms[..., 1], radii * terms[..., 2]

    def _on_sheet(
        self, branch: int, positions: np.ndarray, forward: np.ndarray, sideways: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        axes, angles = self.branches[branch], np.arctan2(sideways, forward)
        wall = dot(harmonics(angles, HARMONICS), axes.at(self._walls[branch], positions))
        return angles * axes.at(axes.radii, positions), wall - np.hypot(forward, sideways)


def _fit_wall(axes: BranchAxes, wire: np.ndarray) -> np.ndarray:
    """(station, term) of `harmonics`, by least squares over about half a radius each way."""
    stride = max(1, len(wire) // (POINTS_PER_STATION * len(axes.positions)))
    positions, forward, sideways = axes.locate(wire[::stride]).T
    terms = harmonics(np.arctan2(sideways, forward), HARMONICS)
    own = np.zeros((len(axes.positions), terms.shape[1]))
    own[:, 0], own[:, 3:5] = axes.radii, axes.oval
    excess = np.hypot(forward, sideways) - dot(terms, axes.at(own, positions))
    stations = np.searchsorted(axes.positions, positions).clip(max=len(axes.positions) - 1)
    count = terms.shape[1]
    sums = np.zeros((len(axes.positions), count, count + 1))
    np.add.at(sums, stations, terms[:, :, None] * np.column_stack([terms, excess])[:, None])
    reach = np.median(axes.radii) / 2 / (axes.positions[1] - axes.positions[0])
    sums = gaussian_filter1d(sums, reach, 0, mode="constant")
    # Where there is little wire, the wall falls back to the branch's own.
    caution = 0.01 * (sums[:, 0, 0].mean() or 1) * np.eye(count)
    return own + np.linalg.solve(sums[..., :-1] + caution, sums[..., -1:])[..., 0]
