"""Where chains of cylinders meet: those that continue one another, and a body with its limbs."""

from itertools import combinations

import numpy as np

from napari_shapemaps.ct import ThinPoints
from napari_shapemaps.device.detect.cylinders import (
    STRAIGHT_ON,
    Chain,
    Cylinder,
    longest_gap,
    turned_round,
)
from napari_shapemaps.vectors import lengths, unit

MOSTLY_OWN = 0.6
"""The share of a cylinder's wall that lies nearer to its chain than to any other, at least."""
STEP_IN_WIDTH = 0.8
"""The ratio of radii below which two chains are a body and a limb, or telescoped."""
OFFSET = 0.35, 0.1
"""How far apart the axes of two chains may pass at a step in width: in radii, plus as a share of
the gap. Chains of one width may pass twice as far, as at a kink."""
SHARPEST_KINK = -0.3
"""The most cosine between two ends that face each other: that of a kink of about 70 degrees."""
FORK_REACH = 2.5
"""Radii of the body within which a third chain's end makes a step in width a fork."""
LIKE_A_LIMB, LIKE_A_BODY = 1.3, 1.45
"""Times the other limb's radius: the most of a limb, and the least of a body. Two round limbs
that share a body's area are each 1.41 times narrower than it."""
STILL_BODY, ALREADY_LIMB = 0.92, 1.1
"""Of their own usual radii. Cylinders between these hold part of both limbs, and are dropped."""


def owned_runs(chain: Chain, owned: np.ndarray) -> list[Chain]:
    """The runs of cylinders whose wall is mostly `owned`, without the rest of it."""
    runs: list[Chain] = []
    for cylinder in chain:
        if owned[cylinder.on_wall].mean() > MOSTLY_OWN:
            if not runs or not _is_near(runs[-1][-1], cylinder):
                runs.append([])
            runs[-1].append(cylinder._replace(on_wall=cylinder.on_wall[owned[cylinder.on_wall]]))
    return runs


def cut_at_fork(chain: Chain, chains: list[Chain], thin: ThinPoints) -> list[Chain]:
    """A body that runs on into one limb, as the two. The other limb shows where that happens."""
    radii = np.array([cylinder.radius for cylinder in chain])
    for other in (each for each in chains if each is not chain and len(each) > 5):
        limb = np.median([cylinder.radius for cylinder in other])
        for tip in (other[0], other[-1]):
            gaps = lengths(np.array([cylinder.centre for cylinder in chain]) - tip.centre)
            at = int(gaps.argmin())
            if not (
                3 < at < len(chain) - 4
                and gaps[at] < 3 * limb
                and abs(tip.axis @ chain[at].axis) > STRAIGHT_ON
            ):
                continue
            before, after = np.median(radii[max(at - 10, 0) : at]), np.median(radii[at : at + 10])
            if min(before, after) < LIKE_A_LIMB * limb and max(before, after) > LIKE_A_BODY * limb:
                body_first = chain if before > after else turned_round(chain)
                at = at if before > after else len(chain) - 1 - at
                sizes = np.array([cylinder.radius for cylinder in body_first])
                end = np.flatnonzero(sizes[: at + 3] > STILL_BODY * max(before, after))[-1] + 1
                start = end + int((sizes[end:] < ALREADY_LIMB * min(before, after)).argmax())
                body = _straight_on(body_first[:end], tip.centre, thin)
                return [piece for piece in (body, body_first[start:]) if piece]
    return [chain]


def _straight_on(body: Chain, fork: np.ndarray, thin: ThinPoints) -> Chain:
    """A body up to the level of its fork, with all the wall that is there."""
    last, axis = (
        body[-1],
        unit(body[-1].centre - body[max(len(body) - 5, 0)].centre + body[-1].axis),
    )
    for ahead in np.arange(3, (fork - last.centre) @ axis - 3, 3):
        centre = last.centre + ahead * axis
        near = thin.near(centre, 1.5 * last.radius)
        is_wall = np.abs((thin.points[near] - centre) @ axis) < 3
        body = [*body, last._replace(centre=centre, axis=axis, on_wall=near[is_wall])]
    return body


def _is_near(first: Cylinder, second: Cylinder) -> bool:
    gap = longest_gap(max(first.radius, second.radius))
    return bool(np.linalg.norm(second.centre - first.centre) < 1.5 * gap)


def joined_chains(chains: list[Chain]) -> list[Chain]:
    """Join chains that continue one another across a gap, a kink or a step in width."""
    ends = [(i, turned) for i in range(len(chains)) for turned in (False, True)]
    leaving = {(i, turned): turned_round(chains[i]) if turned else chains[i] for i, turned in ends}
    tips = {end: chain[-1] for end, chain in leaving.items()}
    facing = [(a, b) for a, b in combinations(ends, 2) if a[0] != b[0] and _face(tips[a], tips[b])]
    for a, b in sorted(
        facing, key=lambda pair: lengths(tips[pair[0]].centre - tips[pair[1]].centre)
    ):
        last, first = tips[a], tips[b]
        wide = max(last, first, key=lambda cylinder: cylinder.radius)
        # A body narrows over its last few cylinders, as they are drawn into one limb.
        sizes = [max(cylinder.radius for cylinder in leaving[end][-5:]) for end in (a, b)]
        is_step = min(sizes) < STEP_IN_WIDTH * max(sizes)
        others = [tips[end].centre for end in ends if end[0] not in (a[0], b[0])]
        if is_step and any(lengths(it - wide.centre) < FORK_REACH * wide.radius for it in others):
            continue
        step, axis = first.centre - last.centre, unit(last.axis - first.axis)
        aside = lengths(step - axis * (step @ axis))
        if aside < (1 if is_step else 2) * (OFFSET[0] * wide.radius + OFFSET[1] * abs(step @ axis)):
            onward = turned_round(leaving[b])
            while onward and (onward[0].centre - last.centre) @ axis < 1:
                onward.pop(0)
            rest = [chain for i, chain in enumerate(chains) if i not in (a[0], b[0])]
            return joined_chains([leaving[a] + onward, *rest])
    return chains


def _face(first: Cylinder, second: Cylinder) -> bool:
    ahead = (second.centre - first.centre) @ first.axis > -1.5 * max(first.radius, second.radius)
    return bool(_is_near(first, second) and first.axis @ second.axis < SHARPEST_KINK and ahead)
