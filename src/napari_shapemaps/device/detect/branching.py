"""From chains of cylinders to the named branches of one device."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device.assembly import NamedTube
from napari_shapemaps.device.detect.cylinders import (
    Cylinder,
    find_chains,
    longest_gap,
    turned_round,
)
from napari_shapemaps.device.tubes import Tube, nearest_tube
from napari_shapemaps.vectors import arc_lengths, unit

LEAST_TURNS = 1.7
"""Wire of a tube, in circumferences. One loop alone could be a sternal wire or a lattice's cell."""
TOWARDS_HEART = np.array([0.0, -1.0, 1.0])
"""The end of an aortic graft that is nearer the heart is the higher and more forward one."""


def find_tubes(points: np.ndarray, tangents: np.ndarray, lengths: np.ndarray) -> list[Tube]:
    """The tubes that wire forms, the one with the most wire first.

    `lengths` holds the length of wire that each point stands for.
    """

    def substantial(chains: list[list[Cylinder]]) -> list[list[Cylinder]]:
        def wire_on(chain: list[Cylinder]) -> float:
            return lengths[_wall_of(chain)].sum() if chain else 0.0

        kept = [c for c in chains if c and wire_on(c) > LEAST_TURNS * 2 * np.pi * _radius_of(c)]
        return sorted(kept, key=wire_on, reverse=True)

    chains = substantial(find_chains(points, tangents))
    if len(chains) > 1:
        # At a fork, the body's cylinders run on around both limbs, whose wire is not the body's.
        owner = nearest_tube([_rough_tube(chain, points) for chain in chains], points)
        chains = substantial([run for i, c in enumerate(chains) for run in _own(c, owner == i)])
    tubes = []
    for chain in substantial(_joined(chains)):
        wall = _wall_of(chain)
        tubes.append(_rough_tube(chain, points).fitted(points[wall], lengths[wall]))
    return [tube for i, tube in enumerate(tubes) if not any(_is_layer(tube, t) for t in tubes[:i])]


def arrange(tubes: list[Tube], keep_all: bool = False) -> list[NamedTube]:
    """The first tube and those attached to it, named, and running away from the heart."""
    attached, others = (tubes, []) if keep_all else (tubes[:1], tubes[1:])
    while near := [tube for tube in others if any(_touch(tube, known) for known in attached)]:
        attached, others = attached + near, [tube for tube in others if tube not in near]
    trunk = max(attached, key=lambda tube: np.quantile(tube.radii, 0.8))
    children = [_leaving(trunk, tube) for tube in attached if tube is not trunk]
    heading = sum((child.frames[0, 2] for child in children if _is_limb(trunk, child)), np.zeros(3))
    if heading.any():
        fork = trunk.places(np.array([c.centreline[0] for c in children if _is_limb(trunk, c)]))
        backwards = trunk.frames[fork.station[0], 2] @ heading < 0
    else:
        backwards = (trunk.centreline[-1] - trunk.centreline[0]) @ TOWARDS_HEART > 0
    trunk = trunk.reversed() if backwards else trunk

    limbs = [child for child in children if _is_limb(trunk, child)]
    sides = [child for child in children if child not in limbs]
    if len(limbs) == 1:  # the body runs on into the other limb
        fork_at = trunk.places(limbs[0].centreline[:1]).along[0]
        if trunk.radii[0] < trunk.along[-1] - fork_at and fork_at > trunk.radii[0]:
            limbs.append(trunk.between(fork_at, trunk.along[-1]))
            trunk = trunk.between(0, fork_at)
    if len(limbs) > 2:
        limbs.sort(key=lambda limb: -limb.along[-1])
        limbs, sides = limbs[:2], sides + limbs[2:]
    # Limbs can cross, so they are named after where they end. LPS x grows to the left.
    limbs.sort(key=lambda limb: -limb.centreline[-1, 0])
    names = ["left limb", "right limb"]
    if len(limbs) == 1 and limbs[0].centreline[-1, 0] < trunk.centreline[-1, 0]:
        names.reverse()
    sides.sort(key=lambda side: trunk.places(side.centreline[:1]).along[0])
    body = NamedTube(trunk)
    named = [
        NamedTube(limb, name, "body", "limb") for limb, name in zip(limbs, names, strict=False)
    ]
    for letter, side in zip("ABCDEFGHIJKLMNOP", sides, strict=False):
        named.append(NamedTube(side, f"side branch {letter}", "body", "side branch"))
    return [body, *named]


def _wall_of(chain: list[Cylinder]) -> np.ndarray:
    return np.unique(np.concatenate([cylinder.on_wall for cylinder in chain]))


def _own(chain: list[Cylinder], owned: np.ndarray) -> list[list[Cylinder]]:
    """The runs of cylinders whose wire is mostly `owned`, without the rest of it."""
    runs: list[list[Cylinder]] = []
    for cylinder in chain:
        if owned[cylinder.on_wall].mean() > 0.7:
            if not runs or not _is_near(runs[-1][-1], cylinder):
                runs.append([])
            runs[-1].append(cylinder._replace(on_wall=cylinder.on_wall[owned[cylinder.on_wall]]))
    return runs


def _is_near(first: Cylinder, second: Cylinder) -> bool:
    gap = longest_gap(max(first.radius, second.radius))
    return bool(np.linalg.norm(second.centre - first.centre) < 1.5 * gap)


def _radius_of(chain: list[Cylinder]) -> float:
    return float(np.median([cylinder.radius for cylinder in chain]))


def _joined(chains: list[list[Cylinder]]) -> list[list[Cylinder]]:
    """Join chains that continue one another across a gap, a kink or a step in width."""
    ends = [(i, turned) for i in range(len(chains)) for turned in (False, True)]
    leaving = {(i, turned): turned_round(chains[i]) if turned else chains[i] for i, turned in ends}
    facing = [
        (a, b)
        for a, b in combinations(ends, 2)
        if a[0] != b[0] and _face(leaving[a][-1], leaving[b][-1])
    ]
    for a, b in facing:
        if sum(a in pair or b in pair for pair in facing) > 1:
            continue  # a fork
        last, first = leaving[a][-1], leaving[b][-1]
        step, axis = first.centre - last.centre, unit(last.axis - first.axis)
        aside = np.linalg.norm(step - axis * (step @ axis))
        if aside < 0.35 * max(last.radius, first.radius) + 0.1 * abs(step @ axis):
            onward = turned_round(leaving[b])
            while onward and (onward[0].centre - last.centre) @ axis < 1:
                onward.pop(0)
            rest = [chain for i, chain in enumerate(chains) if i not in (a[0], b[0])]
            return _joined([leaving[a] + onward, *rest])
    return chains


def _face(first: Cylinder, second: Cylinder) -> bool:
    ahead = (second.centre - first.centre) @ first.axis > -1.5 * max(first.radius, second.radius)
    return bool(_is_near(first, second) and first.axis @ second.axis < -0.5 and ahead)


def _rough_tube(chain: list[Cylinder], points: np.ndarray) -> Tube:
    """Straight from cylinder to cylinder, and as long as their wire reaches."""
    first, last = chain[0], chain[-1]
    centres = [first.centre - first.axis, *(s.centre for s in chain), last.centre + last.axis]
    radii = np.array([cylinder.radius for cylinder in (first, *chain, last)])
    along = arc_lengths(np.array(centres))
    tube = Tube.through(np.array(centres), radii).between(-first.radius, along[-1] + last.radius)
    places = tube.places(points[_wall_of(chain)])
    return tube.between(places.along.min(), places.along.max())


def _reach(tube: Tube, other: Tube) -> np.ndarray:
    """From each end of `tube` to the wall of `other`, or negative inside that."""
    distances = np.linalg.norm(tube.centreline[[0, -1], None] - other.centreline, axis=-1)
    return (distances - other.radii).min(1)


def _is_layer(tube: Tube, other: Tube) -> bool:
    """Whether `tube` is just a second layer of wire on a stretch of `other`."""
    offsets, stations = KDTree(other.centreline).query(tube.centreline)
    misses = offsets + np.abs(tube.radii - other.radii[stations])
    return bool(np.median(misses / other.radii[stations]) < 0.5)


def _touch(first: Tube, second: Tube) -> bool:
    gap = longest_gap(min(first.radii.mean(), second.radii.mean()))
    return bool(min(*_reach(first, second), *_reach(second, first)) < gap)


def _leaving(trunk: Tube, child: Tube) -> Tube:
    start, end = _reach(child, trunk)
    return child if start <= end else child.reversed()


def _is_limb(trunk: Tube, child: Tube) -> bool:
    """A limb sets off along the trunk, from within its width, and is about half as wide."""
    start = trunk.places(child.centreline[:1])
    parallel = abs(child.frames[0, 2] @ trunk.frames[start.station[0], 2]) > 0.7
    width = child.radii[: len(child.radii) // 2 + 1].mean() / np.quantile(trunk.radii, 0.8)
    return bool(parallel and start.miss[0] < 1.5 * child.radii[0] and 0.3 < width < 0.85)
