"""The tree of a device's tubes: which hangs on which, what each is, and which way it runs."""

from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from napari_shapemaps.device.assembly import NamedTube
from napari_shapemaps.device.detect.cylinders import USUAL_GAP
from napari_shapemaps.device.tubes import Tube
from napari_shapemaps.vectors import lengths

NARROWEST_LIMB, WIDEST_LIMB = 0.34, 0.85
"""Of the body's radius. A bridging stent in a cuff also starts along the body, but is narrower."""
ARCH = 5.0
"""Millimetres by which the top of a graft in the arch lies above both of its ends."""
FABRIC = 2.5
"""Radii of the narrower tube that bare fabric may span between two, up to the `USUAL_GAP`."""
WIDE_AORTA = 13.0
"""The radius in millimetres above which a graft is more likely thoracic than abdominal."""
FORWARDS = {"arch": 3, "thoracic": 1, "abdominal": 0.3}
"""How much a millimetre to the front counts towards the heart, against one upwards."""
ALONG_THE_BODY = 0.6
"""The least cosine between a limb and the body where it starts. A renal stent leaves across it."""
HALVED, TWINS = 0.75, (0.65, 1.5)
"""Ratios of radii: of a body that has become one limb to what it was, and of limb to limb."""


def attached(tubes: list[Tube]) -> list[Tube]:
    """The first tube, and all that lead on from it or from each other."""
    found, others = tubes[:1], tubes[1:]
    while near := [tube for tube in others if any(touch(tube, known) for known in found)]:
        found, others = found + near, [tube for tube in others if tube not in near]
    return found


def touch(first: Tube, second: Tube) -> bool:
    """Whether an end of one is near enough to the other for fabric to join them."""
    gap = min(USUAL_GAP, FABRIC * min(first.radii.mean(), second.radii.mean()))
    return bool(min(*_reach(first, second), *_reach(second, first)) < gap)


def arrange(tubes: list[Tube], heading: np.ndarray | None = None) -> list[NamedTube]:
    """The tubes of one device, parents first, named, and running away from the heart.

    `heading` is two points of the body, the proximal one first, if its direction is known.
    """
    body = max(tubes, key=lambda tube: _width(tube) * min(tube.along[-1] / _width(tube), 1))
    children = [_leaving(body, tube) for tube in tubes if tube is not body]
    forks = [
        (way, [child for child in children if _is_limb(way, child)])
        for way in (body, body.reversed())
    ]
    if _runs_to_the_heart(body):
        forks.reverse()
    body, limbs = max(forks, key=lambda fork: len(fork[1]))
    limbs = sorted(limbs, key=lambda limb: -_width(limb))[:2]
    sides = [child for child in children if child not in limbs]
    if len(limbs) == 1:  # the body runs on into the other limb
        fork = body.places(limbs[0].centreline[:1]).along[0]
        is_narrower = np.median(body.radii[body.station_at(fork) :]) < WIDEST_LIMB * _width(body)
        if is_narrower and min(fork, body.along[-1] - fork) > _width(body):
            body, limbs = body.between(0, fork), [*limbs, body.between(fork, body.along[-1])]
    # Limbs can cross, so they are named after where they end. LPS x grows to the left.
    limbs.sort(key=lambda limb: -limb.centreline[-1, 0])
    names = ["left limb", "right limb"]
    if len(limbs) == 1 and limbs[0].centreline[-1, 0] < body.centreline[-1, 0]:
        names.reverse()
    named = [NamedTube(body)]
    named += [
        NamedTube(limb, name, "body", "limb") for limb, name in zip(limbs, names, strict=False)
    ]
    named += _side_branches(named, sides)
    if heading is not None and np.diff(body.places(heading).along)[0] < 0:
        return [replace(each, tube=each.tube.reversed()) for each in named]
    return named


def _side_branches(trunks: list[NamedTube], sides: list[Tube]) -> list[NamedTube]:
    """Each on the tube that it starts nearest to, lettered in their order along the device."""
    placed, named = [*trunks], []
    while sides:
        # A side branch can touch a neighbour of its kind, which is its parent only if no trunk is.
        _, index, parent = min(
            (_reach(side, known.tube).min() + USUAL_GAP * (at >= len(trunks)), index, at)
            for index, side in enumerate(sides)
            for at, known in enumerate(placed)
        )
        tube = _leaving(placed[parent].tube, sides[index])
        named.append(
            (parent, placed[parent].tube.places(tube.centreline[:1]).along[0], len(placed))
        )
        placed.append(NamedTube(tube, role="side branch"))
        sides = sides[:index] + sides[index + 1 :]
    for letter, (parent, _, at) in zip(ascii_uppercase, sorted(named), strict=False):
        placed[at] = replace(placed[at], name=f"side branch {letter}", parent=placed[parent].name)
    return [placed[at] for *_, at in sorted(named)][: len(ascii_uppercase)]


def _width(tube: Tube) -> float:
    return float(np.quantile(tube.radii, 0.8))


def _runs_to_the_heart(body: Tube) -> bool:
    """The heart is above a graft. Only in the arch, where the aorta is wide, is it in front."""
    line = body.centreline
    _, backwards, upwards = line[-1] - line[0]
    is_arch = line[:, 2].max() > line[[0, -1], 2].max() + ARCH
    place = "arch" if is_arch else "thoracic" if _width(body) > WIDE_AORTA else "abdominal"
    return bool(upwards - backwards * FORWARDS[place] > 0)


def _reach(tube: Tube, other: Tube) -> np.ndarray:
    """From each end of `tube` to the wall of `other`, or negative inside that."""
    return (lengths(tube.centreline[[0, -1], None] - other.centreline) - other.radii).min(1)


def _leaving(parent: Tube, child: Tube) -> Tube:
    start, end = _reach(child, parent)
    return child if start <= end else child.reversed()


def _is_limb(body: Tube, child: Tube) -> bool:
    """A limb takes over a share of the body's lumen: it starts within the body's width, runs along
    it, is not much narrower than half of it, and either outlasts it or halves it."""
    start, end = body.places(child.centreline[:1]), body.places(child.centreline[-1:])
    station, radius = start.station[0], np.median(child.radii[: len(child.radii) // 2 + 1])
    after = np.median(body.radii[station:])
    outlasts = end.along[0] > body.along[-1] and start.along[0] > body.along[-1] - 5 * _width(body)
    halves = (
        after < HALVED * body.radii[: station + 1].max() and TWINS[0] < radius / after < TWINS[1]
    )
    return bool(
        child.frames[0, 2] @ body.frames[station, 2] > ALONG_THE_BODY
        and start.miss[0] < (1.5 if halves else 0.5) * radius
        and NARROWEST_LIMB < radius / _width(body) < WIDEST_LIMB
        and (outlasts or halves)
    )
