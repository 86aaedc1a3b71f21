"""What changed between the parts of a device: how far they overlap, and how tightly they move."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from napari_shapemaps.intervals import TO_95, change_columns, deviations_of, estimate_columns
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.segments import measure_coupling
from napari_shapemaps.vectors import dot, unit
from napari_shapemaps.visits.change import Examination
from napari_shapemaps.visits.change_tables import BranchChange
from napari_shapemaps.visits.differences import variance_along

POINTS_PER_RING = 24
"""At most, of a ring's wire. They were followed as one, so more would add nothing."""
NOISE_SHARES = (0.5, 2.0)
"""What the error of two rings' poses adds to their relative motion, usually and at most."""
FLEXING = 0.3
"""Of a ring's sway along the branch: how much of it the ring beside it may not share."""

End = tuple[BranchChange, int]
"""A followed ring, as its branch and its row there."""


def overlap_table(branches: Sequence[BranchChange]) -> pd.DataFrame:
    """From the top of each component or limb to the bottom of the one before it."""
    rows = [_overlap(outer, inner) for outer, inner in _joints(branches)]
    rows += [row for branch in branches for row in _extensions(branch)]
    names = ["branch", "outer_branch", "outer", "inner"]
    table = pd.DataFrame(rows, columns=[*names, "first", "later", "tips", "change"])
    first, later, tips, change = table.iloc[:, len(names) :].to_numpy(float).T
    return table[names].assign(
        **estimate_columns(overlap_mm=(first, tips), later_overlap_mm=(later, tips)),
        **change_columns(overlap_change_mm=(later - first, change)),
    )


def _joints(branches: Sequence[BranchChange]) -> Iterator[tuple[End, End]]:
    """The two rings that end each overlap, if they were followed."""
    by_name = {branch.followed.pair.name: branch for branch in branches}

    def end(branch: BranchChange, component: int, which: int) -> End | None:
        rings = branch.followed.pair.first.rings
        wanted = rings.index[rings["component"] == component][which]
        rows = np.flatnonzero(branch.followed.rows[0] == wanted)
        return (branch, int(rows[0])) if len(rows) else None

    for branch in branches:
        sighting = branch.followed.pair.first
        parts = [(branch, component) for component in sighting.rings["component"].unique()]
        if parent := by_name.get(sighting.branch.parent):
            parts[:0] = [
                (parent, last) for last in parent.followed.pair.first.rings["component"][-1:]
            ]
        for outer, inner in pairwise(parts):
            if (bottom := end(*outer, -1)) and (top := end(*inner, 0)):
                yield bottom, top


def _overlap(outer: End, inner: End) -> tuple:
    ends = (outer, inner)
    bottom, top = (branch.of_rings.first.iloc[row] for branch, row in ends)
    ways = unit(np.add(*(branch.ring_axes[:, row] for branch, row in ends)))
    steps = np.subtract(*(branch.ring_centres[:, row] for branch, row in ends))
    # The first visit's heights serve for both: a ring's tips are less sharp than its middle.
    overlaps = dot(steps, ways) + (bottom["height_mm"] + top["height_mm"]) / 2
    tips = (bottom["height_error_mm"] + top["height_error_mm"]) / 2 / TO_95
    placing = np.hypot(*(branch.ring_placing[row] for branch, row in ends))
    sway = variance_along(ways[:1], outer[0].of_rings.sway[outer[1], None])[0]
    # A limb lies beside the body's axis, whose direction is known to about a degree.
    aside = np.radians(1) * np.linalg.norm(np.cross(ways[0], steps[0]))
    names = top["branch"], bottom["branch"], bottom["component"], top["component"]
    spread = np.sqrt(placing**2 + aside**2 + FLEXING**2 * sway)
    return *names, *overlaps, np.hypot(placing, tips), spread


def _extensions(branch: BranchChange) -> Iterator[tuple]:
    """Added rings that reach past an end of the branch, with their overlap at the later visit."""
    rings, followed = branch.followed.pair.later.rings, branch.of_rings
    added = rings[rings["ring"].map(branch.followed.statuses[1]) == "added"]
    if len(added) < 2 or branch.followed.pair.is_piece:
        return
    tops, bottoms = (
        [(each["along"] + way * each["height_mm"] / 2) for each in (followed.later, added)]
        for way in (-1, 1)
    )
    shared = min(each.max() for each in bottoms) - max(each.min() for each in tops)
    name, components = followed.first["branch"][0], followed.first["component"]
    outer = components.iloc[-1 if bottoms[1].max() > bottoms[0].max() else 0]
    tips = added["height_error_mm"].mean() / TO_95
    yield name, name, outer, components.max() + 1, np.nan, shared, tips, np.nan


def coupling_table(first: Examination, later: Examination, rings: pd.DataFrame) -> pd.DataFrame:
    """How far each followed ring moves against the next, at both visits."""
    ordered = rings.sort_values("ring")
    neighbours = [
        (one.ring, other.ring, one.branch, one.later_ring, other.later_ring)
        for one, other in pairwise(ordered.itertuples())
        if one.branch == other.branch and first.is_gated and later.is_gated
    ]
    table = pd.DataFrame(neighbours, columns=["first", "second", "branch", "third", "fourth"])
    before, before_error = _relative_motion(first, table[["first", "second"]].to_numpy(int))
    after, after_error = _relative_motion(later, table[["third", "fourth"]].to_numpy(int))
    return table[["first", "second", "branch"]].assign(
        **estimate_columns(
            relative_motion_mm=(before, before_error),
            later_relative_motion_mm=(after, after_error),
        ),
        **change_columns(
            relative_motion_change_mm=(after - before, np.hypot(before_error, after_error))
        ),
    )


def _relative_motion(visit: Examination, pairs: np.ndarray) -> np.ndarray:
    """(2, pair): the values and their standard deviations, for pairs of ring numbers."""
    if not len(pairs):
        return np.zeros((2, 0))
    rings, measures = visit.device.point_rings, visit.measures
    members = [np.flatnonzero(rings == ring) for ring in np.unique(pairs)]
    chosen = np.concatenate([own[:: 1 + len(own) // POINTS_PER_RING] for own in members])
    table = measure_coupling(LandmarkSequence(measures.points[:, chosen]), rings[chosen]).table()
    wanted = pd.MultiIndex.from_arrays(np.sort(pairs).T)
    seen = table.set_index(["first", "second"])["relative_motion"].reindex(wanted).to_numpy()
    # A ring's points were followed as one, so their scatter does not show the error of its pose.
    # That error adds to the motion, as far as the two rings do not share it.
    turns = np.radians(deviations_of(measures.rings, "tilt_change_deg")) / np.sqrt(2)
    poses = turns * measures.rings["diameter_mm"].to_numpy() / 2
    noise = np.hypot(*poses[pairs.T - 1])
    value, least = (np.sqrt((seen**2 - (share * noise) ** 2).clip(0)) for share in NOISE_SHARES)
    return np.array([value, np.hypot(np.maximum(value - least, seen - value) / TO_95, noise / 4)])
