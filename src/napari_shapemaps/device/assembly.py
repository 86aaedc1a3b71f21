"""From lines and tubes to a device's ordered and named rings and branches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count as count_from
from typing import Any

import numpy as np

from napari_shapemaps.device.lines import shares_of
from napari_shapemaps.device.model import Branch, Ring, Role
from napari_shapemaps.device.ring_geometry import RingShape, fit_ring
from napari_shapemaps.device.tubes import SECTORS, Tube, home_tubes, sectors_filled
from napari_shapemaps.vectors import lengths

TELESCOPED = 0.45
"""Millimetres of radius between two overlapping rings from which one lies inside the other."""
BRIGHT_WALL, RING_WIRE = 0.05, 0.02
"""What a point of unresolved wall, and a millimetre of a ring's wire, count in the fit of a tube,
against a millimetre of other wire. Both are less exact than the rings' own ovals."""
MOST_TAPER = 0.1
"""Millimetres of radius for each millimetre along one component."""


@dataclass(frozen=True, eq=False)
class NamedTube:
    """A branch before its wire is known."""

    tube: Tube
    name: str = "body"
    parent: str = ""
    role: Role = "body"
    wall: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """(n, 3): bright points of the stretches whose struts are not resolved."""


def assemble(
    tubes: Sequence[NamedTube],
    lines: Sequence[np.ndarray],
    numbering: Sequence[int],
    known: Sequence[Ring] = (),
) -> dict[str, Any]:
    """The fields of a `Device` that follow from its wire.

    Lines with the same `numbering` are one ring, and 0 is no ring. Numbers up to the count
    of `known` are those rings, which keep their identity and any name that the user gave.
    """
    groups, unused = (
        np.array(numbering, int),
        count_from(max((r.identity for r in known), default=0) + 1),
    )
    homes = _homes(tubes, lines, groups)
    branches: list[Branch] = []
    rings, numbers = [], np.zeros(len(lines), int)
    for index, named in enumerate(tubes):
        tube, own = named.tube, np.flatnonzero(homes == index).tolist()
        if not own and not len(named.wall):
            continue
        shapes = {
            group: _shape_on(tube, [lines[i] for i in np.flatnonzero(groups == group).tolist()])
            for group in np.unique(groups[own])
            if group
        }
        along = {group: tube.places(shape.centre[None]).along[0] for group, shape in shapes.items()}
        order = sorted(shapes, key=along.__getitem__)
        ordered, positions = [shapes[g] for g in order], np.array([along[g] for g in order])
        components = _components(ordered, positions)
        for count, (group, shape) in enumerate(zip(order, ordered, strict=True)):
            ring = Ring(
                name=f"{named.name} {count + 1}",
                branch=named.name,
                centre=shape.centre,
                axis=shape.axis,
                diameter=2 * float(shape.radius),
                height=float(shape.height),
                component=components[count],
            )
            old = known[group - 1] if group <= len(known) else None
            ring = replace(ring, identity=old.identity if old else next(unused))
            if old and old.renamed:
                ring = replace(ring, name=old.name, renamed=True)
            rings.append(ring)
            numbers[groups == group] = len(rings)
        outer = outermost(ordered, positions, components)
        tube = fit_wall(
            tube,
            named.wall,
            [lines[i] for i in own],
            [bool(groups[i]) for i in own],
            ordered,
            outer,
        )
        parents = [each.tube for each in branches if each.name == named.parent]
        leaves = float(parents[0].places(tube.centreline[:1]).along[0]) if parents else 0.0
        branches.append(
            Branch(
                named.name, tube.centreline, tube.radii, named.parent, tube.oval, named.role, leaves
            )
        )
    return {
        "wires": tuple(lines),
        "wire_rings": tuple(numbers.tolist()),
        "wire_branches": tuple(tubes[home].name for home in homes),
        "branches": tuple(branches),
        "rings": tuple(rings),
    }


def _homes(
    tubes: Sequence[NamedTube], lines: Sequence[np.ndarray], groups: np.ndarray
) -> np.ndarray:
    """The index of each line's tube. A ring that goes around both limbs is the body's."""
    if not len(lines):
        return np.zeros(0, int)
    homes = home_tubes([named.tube for named in tubes], lines, groups)
    limbs = [index for index, named in enumerate(tubes) if named.role == "limb"]
    for group in set(groups[np.isin(homes, limbs)]) - {0} if len(limbs) > 1 else ():
        own = np.flatnonzero(groups == group).tolist()
        ring = _shape_on(tubes[homes[own[0]]].tube, [lines[i] for i in own])
        if all(lengths(tubes[i].tube.centreline - ring.centre).min() < ring.radius for i in limbs):
            homes[own] = 0
    return homes


def outermost(
    shapes: Sequence[RingShape], along: np.ndarray, components: Sequence[int]
) -> np.ndarray:
    """Which rings of a branch are not inside another component."""
    radii, heights = _sizes(shapes)
    shown = np.ones(len(along), bool)
    for component in set(components):
        own = np.equal(components, component)
        within = (along > (along - heights / 2)[own].min()) & (
            along < (along + heights / 2)[own].max()
        )
        shown &= own | ~within | (radii > np.interp(along, along[own], radii[own]))
    return shown


def _sizes(shapes: Sequence[RingShape]) -> np.ndarray:
    return np.reshape([[shape.radius, shape.height] for shape in shapes], (-1, 2)).T


def fit_wall(
    tube: Tube,
    wall: np.ndarray,
    lines: Sequence[np.ndarray],
    of_ring: Sequence[bool],
    rings: Sequence[RingShape],
    outer: np.ndarray,
) -> Tube:
    """The tube through the `outer` rings' middles, and the other wire where there are no rings.

    Stiff struts leave the wall in a bend, so a ring's own wire only guides the tube's ends.
    """
    points = np.concatenate([*(line[::2] for line in lines), wall])
    shares = np.concatenate(
        [*(2 * shares_of(line)[::2] for line in lines), np.full(len(wall), BRIGHT_WALL)]
    )
    is_ring = np.repeat([*of_ring, False], [*(len(line[::2]) for line in lines), len(wall)])
    places = tube.places(points)
    on_wall = ~is_ring & (np.abs(places.miss) < 2 * tube.tolerance(places.station))
    middles = tube.places(np.reshape([ring.centre for ring in rings], (-1, 3))).along
    heights = _sizes(rings)[1]
    along = np.r_[middles - heights / 2, middles + heights / 2]
    # Past the last ring, a scrap of calcium or a barb makes the branch no longer.
    for way in (-1, 1) if rings else ():
        beyond = on_wall & (way * places.along > (way * along).max() + 1)
        if sectors_filled(places.angle[beyond]) < SECTORS / 2:
            on_wall &= ~beyond
    along = np.r_[along, places.along[on_wall]]
    along = along if len(along) else tube.along
    rings = [ring for ring, shown in zip(rings, outer, strict=True) if shown]
    middle = (along.min() + along.max()) / 2
    tube = tube.between(min(along.min(), middle - 1), max(along.max(), middle + 1))
    outlines = [ring.outline(24) for ring in rings]
    weights = [np.full(24, ring.radius) for ring in rings]
    return tube.fitted(
        np.concatenate([points, *outlines]),
        np.concatenate([shares * np.where(is_ring, RING_WIRE, 1), *weights]),
    )


def _shape_on(tube: Tube, lines: Sequence[np.ndarray]) -> RingShape:
    return fit_ring(lines, tube.axis_near(np.concatenate(lines).mean(0)))


def _components(shapes: Sequence[RingShape], along: np.ndarray) -> list[int]:
    """Rings that overlap but differ in width belong to parts that are telescoped."""
    radii, heights = _sizes(shapes)
    numbers: list[int] = []
    lasts: list[int] = []
    taper = 0.0
    for index in range(len(shapes)):
        steps = along[index] - along[lasts]
        gaps = steps - (heights[index] + heights[lasts]) / 2
        misfits = np.abs(radii[index] - radii[lasts] - taper * steps)
        # A part that has ended takes no more rings; one whose last ring overlaps must fit.
        running = (gaps < np.maximum(heights[lasts], 6)) | np.equal(lasts, index - 1)
        misfits[~running | ((gaps < 0) & (misfits > TELESCOPED))] = np.inf
        if np.isfinite(misfits).any():
            best = int(misfits.argmin())
            slope = (radii[index] - radii[lasts[best]]) / max(steps[best], 1)
            taper, lasts[best] = (taper + np.clip(slope, -MOST_TAPER, MOST_TAPER)) / 2, index
        else:
            best = len(lasts)
            lasts.append(index)
        numbers.append(best + 1)
    return numbers
