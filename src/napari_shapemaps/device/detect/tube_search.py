"""From lumens to chains of cylinders, and from those to whole tubes that may be a stent's."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan, ThinPoints, values_at
from napari_shapemaps.device.detect.cylinders import (
    Chain,
    Cylinder,
    chain_through,
    coincides,
    likeness,
    seed_cylinder,
)
from napari_shapemaps.device.detect.forks import cut_at_fork, joined_chains, owned_runs
from napari_shapemaps.device.detect.tube_seeds import REACH, find_lumens
from napari_shapemaps.device.tubes import SECTORS, Tube, nearest_tube
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.vectors import arc_lengths, frame_of, harmonics

WIDE_CELLS, NARROW_CELL = (5.0, 2.5), 1.0
"""Millimetres, of the grids on which lumens are sought: all over, and beside what is known."""
CLEARER = 3.0
"""Times the faintest point: lumens are first sought among these, for streaks may fill them."""
ROUGHEST = 0.75
"""The most `_roughness`. A stent's is 0.2 to 0.5, and that of 19 in 20 bones is over this."""
ROUGHEST_NARROW = 0.9
"""Likewise of a narrow tube, whose wall blooms into its lumen."""
UNEVEN_BLOOD = 0.4
"""The roughness of a lumen whose values spread as far as its wall is high."""
HOPELESS = 1.5
"""Times the most roughness, from which the other lumens in a cylinder are not even tried."""
SMOOTHEST = 0.3
"""The share of a chain that must be smooth. It may run on into calcium for twice as long."""
GLARE = 2.5
"""Millimetres inside a wall within which its blooming makes blood look uneven."""
SAME_LUMEN = 0.7, 0.5
"""In a cylinder's radii: the most offset and the least radius of a lumen that is its own."""
LAYER = 0.5
"""Radii by which a second layer of wire differs from a tube, in place and width together."""


class TubeSearch:
    """Remembers the chains that were found, so that later lumens add only new ones."""

    def __init__(self, scan: SmoothedScan | None, thin: ThinPoints) -> None:
        self.scan, self.thin = scan, thin
        self.chains: list[Chain] = []
        self._settled = 0

    def everywhere(self, progress: Progress = silent) -> None:
        clear = self.thin[self.thin.heights > CLEARER * self.thin.faintest]
        sets = [(points, cell) for points in (clear, self.thin) for cell in WIDE_CELLS]
        lumens = np.concatenate([find_lumens(self.scan, *each) for each in sets])
        self.from_lumens(lumens, ROUGHEST, progress)

    def narrow_among(self, chosen: np.ndarray, progress: Progress = silent) -> None:
        """Tubes too narrow for the wide cells, whose wall is among the `chosen` points."""
        self.from_lumens(
            find_lumens(self.scan, self.thin[chosen], NARROW_CELL), ROUGHEST_NARROW, progress
        )

    def through(self, point: np.ndarray) -> Tube | None:
        """The tube that holds a point, however rough it is."""
        lumens = [
            find_lumens(None, self.thin[self.thin.near(point, 3 * REACH * cell)], cell)
            for cell in (*WIDE_CELLS, NARROW_CELL)
        ]
        rows = np.concatenate(lumens)
        away = np.linalg.norm(rows[:, :3] - point, axis=1) / (rows[:, 6] + 1)
        seeds = [seed_cylinder(self.thin, row) for row in rows[np.argsort(away)][:12]]
        for seed in sorted(filter(None, seeds), key=self._roughness):
            tube = self._fitted(chain_through(self.thin, seed, []))
            if tube.encloses(point):
                return tube
        return None

    def from_lumens(self, lumens: np.ndarray, roughest: float, progress: Progress) -> None:
        count, known = len(lumens), [cylinder for chain in self.chains for cylinder in chain]
        for chain in self.chains:
            lumens = _outside(lumens, chain)
        while len(lumens):
            progress(1 - len(lumens) / count, "Finding the tubes")
            seed, lumens = seed_cylinder(self.thin, lumens[0]), lumens[1:]
            if seed is None or coincides(seed, known):
                continue
            if (roughness := self._roughness(seed)) > roughest:
                lumens = _outside(lumens, [seed]) if roughness > HOPELESS * roughest else lumens
                continue
            chain = chain_through(self.thin, seed, known)
            if np.quantile([self._roughness(each) for each in chain[::2]], SMOOTHEST) < roughest:
                self.chains.append(chain)
                known += chain
                lumens = _outside(lumens, chain)
            else:
                lumens = _outside(lumens, [seed])

    def new_tubes(self, known: Sequence[Tube] = ()) -> list[Tube]:
        """Of the chains found since the last call, the one with the most wall first."""
        chains, self._settled = _largest_first(self.chains[self._settled :]), len(self.chains)
        if len(chains) > 1:
            # At a fork, the body's cylinders run on around both limbs, whose wall is theirs.
            wall = np.unique(np.concatenate([*map(_wall_of, chains)]))
            owner = np.full(len(self.thin), -1)
            owner[wall] = nearest_tube([*map(self._rough, chains)], self.thin.points[wall])
            chains = [
                run for i, chain in enumerate(chains) for run in owned_runs(chain, owner == i)
            ]
        chains = joined_chains(_largest_first(chains))
        chains = [piece for chain in chains for piece in cut_at_fork(chain, chains, self.thin)]
        return without_layers([self._fitted(chain) for chain in _largest_first(chains)], known)

    def _roughness(self, cylinder: Cylinder) -> float:
        """How unlike a thin, round wall around even blood a cylinder is."""
        if self.scan is None:
            return cylinder.roughness
        around = harmonics(np.arange(SECTORS) * 2 * np.pi / SECTORS, 1)[:, 1:]
        inside = (
            max(cylinder.radius - GLARE, 0.3 * cylinder.radius)
            * around
            @ frame_of(cylinder.axis)[:2]
        )
        along = np.multiply.outer([-0.4, 0, 0.4], cylinder.radius * cylinder.axis)[:, None]
        indices = self.scan.region.to_index(cylinder.centre + along + inside)
        values = np.sort(values_at(self.scan.image, indices), None)
        spread = values[-5] - values[4]
        return cylinder.roughness + UNEVEN_BLOOD * float(spread) / cylinder.height

    def _rough(self, chain: Chain) -> Tube:
        """Straight from cylinder to cylinder, and as long as their wall reaches."""
        first, last = chain[0], chain[-1]
        centres = [first.centre - first.axis, *(s.centre for s in chain), last.centre + last.axis]
        radii = np.array([cylinder.radius for cylinder in (first, *chain, last)])
        along = arc_lengths(np.array(centres))
        tube = Tube.through(np.array(centres), radii).between(
            -first.radius, along[-1] + last.radius
        )
        places = tube.places(self.thin.points[_wall_of([first, last])])
        return tube.between(places.along.min(), places.along.max())

    def _fitted(self, chain: Chain) -> Tube:
        wall = self.thin[_wall_of(chain)]
        weights = likeness(wall.heights, np.median([cylinder.height for cylinder in chain]))
        return self._rough(chain).fitted(wall.points, weights, rounds=2)


def tubes_of_wire(lines: Sequence[np.ndarray]) -> list[Tube]:
    """The tubes that lines of wire form, the one with the most wire first."""
    points = np.concatenate(lines)[::2]
    search = TubeSearch(None, ThinPoints(points, np.ones(len(points)), 0.0))
    search.everywhere()
    search.narrow_among(np.ones(len(points), bool))
    return search.new_tubes()


def without_layers(tubes: list[Tube], known: Sequence[Tube] = ()) -> list[Tube]:
    """Those that repeat neither a known tube nor an earlier one."""
    return [
        tube
        for at, tube in enumerate(tubes)
        if not any(_is_layer(tube, other) for other in [*known, *tubes[:at]])
    ]


def _is_layer(tube: Tube, other: Tube) -> bool:
    """Whether `tube` is just a second layer of wire on a stretch of `other`."""
    offsets, stations = KDTree(other.centreline).query(tube.centreline)
    misses = offsets + np.abs(tube.radii - other.radii[stations])
    return bool(np.median(misses / other.radii[stations]) < LAYER)


def _outside(lumens: np.ndarray, chain: Chain) -> np.ndarray:
    """The lumens that are not the chain's. A far narrower one may be a tube within it."""
    centres, radii = np.array([c.centre for c in chain]), np.array([c.radius for c in chain])
    distances = np.linalg.norm(lumens[:, None, :3] - centres, axis=-1)
    is_own = (distances < SAME_LUMEN[0] * radii) & (lumens[:, 6:] > SAME_LUMEN[1] * radii)
    return lumens[~is_own.any(1)]


def _wall_of(chain: Chain) -> np.ndarray:
    return np.unique(np.concatenate([cylinder.on_wall for cylinder in chain]))


def _largest_first(chains: list[Chain]) -> list[Chain]:
    return sorted(chains, key=lambda chain: -sum(c.height * len(c.on_wall) for c in chain))
