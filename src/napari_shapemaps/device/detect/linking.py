"""Joining traced lines across the nodes and sharp bends at which tracing stops."""

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.traced_wire import MERGED, TracedWire
from napari_shapemaps.device.lines import LINE_STEP, is_closed, resampled
from napari_shapemaps.vectors import arc_lengths, dot, unit

LONGEST_LINK = 14.0
"""Wire widths. Two wires that cross at 20 degrees look like one for about this long."""
TURN_COST, MISS_COST = 4, 4
"""In wire widths of a link's length: of each radian that it turns, and each width that it jogs."""


def link_lines(scan: SmoothedScan, wire: TracedWire) -> list[np.ndarray]:
    """Lines that go straight through crossings and around bends, wherever the scan is bright."""
    if not len(wire):
        return []
    # Where two wires merge, the traced line runs between them, so it is better drawn anew.
    single = wire[wire.values < MERGED * wire.usual_nearby(wire.values, wire.points)]
    lines = [line for line in single.lines() if len(line) >= 3]
    if not lines:
        return []
    ends, heading = _ends_of(lines)
    least = wire.usual_nearby(wire.values - 0.5 * wire.contrast, ends)

    pairs, links = _likeliest_links(ends, heading, scan.width)
    lit = scan.at(links.reshape(-1, 3))[0].reshape(links.shape[:2]).min(1) > least[pairs].min(1)
    onward = _first_come(pairs[lit], links[lit])

    # An end without a partner, as where three wires meet, goes on for as long as it is bright.
    steps = np.arange(1, LONGEST_LINK * scan.width / LINE_STEP / 2)[:, None] * LINE_STEP
    rays = ends[:, None] + steps * heading[:, None]
    lit = scan.at(rays.reshape(-1, 3))[0].reshape(rays.shape[:2]) > least[:, None]
    tails = [
        ray[: max(reach - 1, 0)] for ray, reach in zip(rays, lit.cumprod(1).sum(1), strict=True)
    ]
    return _followed(lines, onward, tails)


def bridged(lines: list[np.ndarray], width: float) -> list[np.ndarray]:
    """The lines, joined wherever two ends face each other, whatever the scan shows between."""
    rings, loose = ([line for line in lines if is_closed(line) == it] for it in (True, False))
    if not loose:
        return rings
    onward = _first_come(*_likeliest_links(*_ends_of(loose), width))
    return rings + _followed(loose, onward, [np.empty((0, 3))] * 2 * len(loose))


def _ends_of(lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each line, and the direction in which it would go on there."""
    ends = np.array([line[end] for line in lines for end in (0, -1)])
    inner = [line[at] for line in lines for at in (min(3, len(line) - 1), -min(4, len(line)))]
    return ends, unit(ends - inner)


def _likeliest_links(
    ends: np.ndarray, heading: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of ends that could be joined, the best first, and the curve that joins each."""
    pairs = KDTree(ends).query_pairs(LONGEST_LINK * width, output_type="ndarray")
    links, costs = _links(ends[pairs], heading[pairs], width)
    order = np.argsort(costs)[: np.isfinite(costs).sum()]
    return pairs[order], links[order]


def _first_come(pairs: np.ndarray, links: np.ndarray) -> dict[int, tuple[int, np.ndarray]]:
    """For each end that gets a partner: that one, and the curve to it."""
    onward: dict[int, tuple[int, np.ndarray]] = {}
    for (first, second), link in zip(pairs, links, strict=True):
        if first not in onward and second not in onward:
            onward[first], onward[second] = (second, link), (first, link[::-1])
    return onward


def _links(ends: np.ndarray, heading: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of ends, the curve (pair, point, 3) that joins them and its cost."""
    first, second = ends[:, 0], ends[:, 1]
    gap, cosine = second - first, dot(heading[:, 0], heading[:, 1])
    distance = np.linalg.norm(gap, axis=1)
    # How far each goes before they meet. Ends that face each other meet halfway.
    towards = np.stack([dot(gap, heading[:, 0]), -dot(gap, heading[:, 1])], axis=1)
    pull = 0.02
    reach = towards + pull * distance[:, None] / 2
    reach = ((1 + pull) * reach + cosine[:, None] * reach[:, ::-1]) / (
        (1 + pull) ** 2 - cosine[:, None] ** 2
    )
    corners = ends + reach.clip(0)[..., None] * heading
    miss = np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1)
    length = reach.clip(0).sum(1)
    turn = np.arccos(np.clip(-cosine, -1, 1))
    costs = length / width + TURN_COST * turn + MISS_COST * miss / width
    costs[(miss > 1.5 * width + 0.15 * length) | (length > LONGEST_LINK * width)] = np.inf
    t = np.linspace(0, 1, 9)[1:-1, None]
    bezier = np.c_[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
    return bezier @ np.stack([first, corners[:, 0], corners[:, 1], second], axis=1), costs


def _followed(
    lines: list[np.ndarray], onward: dict[int, tuple[int, np.ndarray]], tails: list[np.ndarray]
) -> list[np.ndarray]:
    """Whole lines. Line i has the ends 2i and 2i + 1, and `onward` leads from end to end."""
    whole, done = [], set()
    for start in sorted(range(2 * len(lines)), key=lambda end: end in onward):
        if start // 2 in done:
            continue
        end, pieces = start, [] if start in onward else [tails[start][::-1]]
        while end // 2 not in done:
            done.add(end // 2)
            pieces.append(lines[end // 2][:: -1 if end % 2 else 1])
            end, link = onward.get(end ^ 1, (end, tails[end ^ 1]))
            pieces.append(link)
        line = np.concatenate(pieces)
        if start in onward:
            line = np.concatenate([line, line[:1]])
        if arc_lengths(line)[-1] > 0:
            whole.append(resampled(line, LINE_STEP))
    return whole
