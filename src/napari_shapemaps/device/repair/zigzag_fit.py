"""The zigzag that has its crowns where the user clicked, and its struts on the brightest lines.

The shortest bright path would skip from strut to strut wherever they nearly merge, as they do in a
narrow limb. So whole struts are scored, and dynamic programming picks the best chain of them.
"""

import numpy as np

from napari_shapemaps.compiling import compiled
from napari_shapemaps.device.repair.wall_band import WallBand
from napari_shapemaps.vectors import harmonics

AIM = 1.0
"""Millimetres by which a click misses its crown, as a standard deviation."""
CLOSEST_CROWNS = 2.8
"""Wire widths from one peak to the next. Any closer, both struts would lie on one line."""
OFF_WIRE = 0.5
"""The cost of a strut in the dark. Costs are in units of the score of one clear strut."""
OVERHANG = 0.4
"""That of a strut which leans past the crown beside it by a whole gap. Few rings are so sheared."""
FIRST_CLICK, LATER_CLICK = 0.4, 4.0
"""The most that missing a click costs. The first at each edge only says where the ring is."""
REGULARITY = 0.6
"""The cost of a gap between crowns that is e times the usual one."""
UNEVEN = 0.06
"""Of a ring's height: by how much a crown usually departs from the level of the others."""
ROUNDINGS = (0.5, 0.0, 1.0)
"""Of the crowns: 0 for straight struts, and 1 for a sine wave. The first is for the search."""
ROUNDS, STARTS = 3, 6
"""Of finding the chain and then its levels, and the struts from which a chain is begun."""
TURN = np.array([0, 2 * np.pi])


def fit_zigzag(band: WallBand, wire: np.ndarray, clicks: np.ndarray) -> np.ndarray | None:
    """The places of a closed zigzag, or None if the tube has no room for one.

    `wire` is a picture of the band that is 1 on wire. `clicks` are places, of which the highest
    and the lowest are crowns.
    """
    height = np.ptp(clicks[:, 0])
    shares = (clicks[:, 0] - clicks[:, 0].min()) / height
    pins = [clicks[shares < 0.35], clicks[shares > 0.65]]
    ridges = _ridges(band)
    both = wire - 0.5 + ridges / 2
    columns = np.arange(wire.shape[1]) * band.steps[1]
    crowns, period = np.empty((0, 2)), None
    for _ in range(ROUNDS):
        levels = _levels(pins, crowns, columns)
        found = _best_chain(band, ridges - OFF_WIRE * (1 - wire), levels, pins, period)
        if found is None:
            return None
        crowns = _refined(band, both, found, pins, UNEVEN * height)
        period = np.median(np.diff(crowns[:, 1][::2], append=crowns[0, 1] + 2 * np.pi))
    shares = np.linspace(0, 1, int(2 * height / band.width), endpoint=False)
    following = np.concatenate([crowns[1:], crowns[:1] + TURN])
    loops = [_struts(crowns, following, shares, each).reshape(-1, 2) for each in ROUNDINGS]
    return max(loops, key=lambda loop: band.sample(band.contrast, loop).mean())


def _ridges(band: WallBand) -> np.ndarray:
    """From 1 on a strut to -1 between two, whether they are faint or bright, apart or close."""
    excess = band.contrast - band.blurred(band.contrast, 0, 2.5 * band.width)
    spread = np.sqrt(band.blurred(excess**2, 3 * band.width, 5 * band.width))
    return np.clip(excess / (spread + np.quantile(spread, 0.75) + 1e-9), -1, 1)


def _struts(start: np.ndarray, stop: np.ndarray, shares: np.ndarray, rounding: float) -> np.ndarray:
    """(..., share, 2): places on the struts between crowns (..., 2)."""
    drops = shares + rounding * ((1 - np.cos(np.pi * shares)) / 2 - shares)
    return start[..., None, :] + (stop - start)[..., None, :] * np.column_stack([drops, shares])


def _levels(pins: list[np.ndarray], crowns: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(2, angle): how far along the peaks and the valleys lie. They tilt and warp together."""

    def terms(side: int, at: np.ndarray) -> np.ndarray:
        return np.column_stack([np.eye(2)[np.full(len(at), side)], harmonics(at, 2)[:, 1:]])

    known = [np.concatenate([pins[side], pins[side], crowns[side::2]]) for side in (0, 1)]
    design = np.concatenate([terms(side, known[side][:, 1]) for side in (0, 1)])
    caution = np.diag([0, 0, 0.3, 0.3, 3, 3])
    fitted = np.linalg.solve(design.T @ design + caution, design.T @ np.concatenate(known)[:, 0])
    return np.array([terms(side, angles) @ fitted for side in (0, 1)])


def _best_chain(
    band: WallBand,
    ridges: np.ndarray,
    levels: np.ndarray,
    pins: list[np.ndarray],
    period: float | None,
) -> np.ndarray | None:
    """(crown, 2): peaks and valleys in turn, on their levels."""
    count, step = ridges.shape[1], band.steps[1]
    pixel, height = step * band.radius, np.mean(levels[1] - levels[0])
    lean = int(np.clip(1.2 * height / pixel, 2, count // 6))
    peaks = np.arange(count)[:, None]
    valleys = peaks + np.arange(-lean, lean + 1)
    ends = [
        np.stack([levels[side][at % count], at * step], -1)
        for side, at in enumerate((peaks, valleys))
    ]
    middles = _struts(ends[0], ends[1], np.linspace(0.12, 0.88, 11), ROUNDINGS[0])
    scores = band.sample(ridges, middles).mean(-1)

    gaps = np.arange(2 * lean + 1)
    costs = np.zeros((2, count, len(gaps)))
    if period is not None:
        scores -= OVERHANG * (np.abs(valleys - peaks) * step / period - 0.6).clip(0)
        costs += REGULARITY * np.log(gaps.clip(1) * step / period) ** 2
    costs[..., gaps * pixel < CLOSEST_CROWNS * band.width] = np.inf
    for side in (0, 1):
        for number, angle in enumerate(pins[side][:, 1]):
            ahead = (angle / step - peaks) % count
            miss = np.minimum(ahead, gaps - ahead).clip(0) * pixel
            costs[side] += np.minimum((miss / AIM) ** 2 / 2, LATER_CLICK if number else FIRST_CLICK)

    # Any strut may be a marker or another ring's, so the lap is begun at several.
    sectors = np.array_split(np.arange(scores.size), STARTS)
    starts = [divmod(int(own[scores.flat[own].argmax()]), scores.shape[1]) for own in sectors]
    laps = [_lap(scores, costs, *start, side) for start in starts for side in (0, 1)]
    total, columns = max(laps, key=lambda lap: lap[0])
    if not np.isfinite(total):
        return None
    return np.column_stack([levels[np.arange(len(columns)) % 2, columns % count], columns * step])


@compiled
def _lap(
    scores: np.ndarray, costs: np.ndarray, first: int, first_lean: int, first_side: int
) -> tuple[float, np.ndarray]:
    """The best chain from one strut around to itself: its total, and its crowns' columns.

    A strut is its peak's column and its lean. The next one shares its valley (side 0 moves on) or
    its peak (side 1 moves on), at `costs[side, column, gap]`.
    """
    count, leans = scores.shape
    totals = np.full((count + 1, leans, 2), -np.inf)
    gaps = np.zeros((count + 1, leans, 2), np.int64)
    totals[0, first_lean, first_side] = 0
    for peak in range(count + 1):
        column = (first + peak) % count
        for lean in range(leans):
            for side in range(2):
                if totals[peak, lean, side] == -np.inf:
                    continue
                crown = (column + side * (lean - leans // 2)) % count
                for gap in range(1, leans - lean if side else min(lean, count - peak) + 1):
                    to, leaning = (peak, lean + gap) if side else (peak + gap, lean - gap)
                    total = totals[peak, lean, side] - costs[side, crown, gap]
                    total += scores[(first + to) % count, leaning]
                    if total > totals[to, leaning, 1 - side]:
                        totals[to, leaning, 1 - side], gaps[to, leaning, 1 - side] = total, gap
    peak, lean, side = count, first_lean, first_side
    total, columns = totals[peak, lean, side], [0][:0]
    while gaps[peak, lean, side]:
        gap, side = gaps[peak, lean, side], 1 - side
        columns.append(first + peak + side * (lean - leans // 2))
        peak, lean = (peak, lean - gap) if side else (peak - gap, lean + gap)
    if first_side and columns:  # a peak comes first
        columns.insert(0, columns.pop() + count)
    return total, np.array(columns[::-1])


def _refined(
    band: WallBand, picture: np.ndarray, crowns: np.ndarray, pins: list[np.ndarray], uneven: float
) -> np.ndarray:
    """Each crown moved to where its two struts cover the most wire, by coordinate descent."""
    homes, crowns = crowns.copy(), crowns.copy()
    slack = np.full(len(crowns), max(uneven, AIM))
    for side in (0, 1):
        for along, angle in pins[side]:
            nearest = side + 2 * np.cos(crowns[side::2, 1] - angle).argmax()
            homes[nearest, 0], slack[nearest] = along, AIM
    grid = np.stack(np.meshgrid(np.linspace(-2, 2, 9), np.linspace(-0.5, 0.5, 5)), -1)
    moves = grid.reshape(-1, 2) * band.width / (1, band.radius)
    shares = np.linspace(0, 1, 25)
    usual = np.median(np.hypot(*band.in_millimetres(np.diff(crowns, axis=0)).T))
    # Only what is nearly as bright as the struts lengthens them, or they would grow into any glare.
    on_struts = band.sample(picture, _struts(crowns[:-1], crowns[1:], shares, ROUNDINGS[0]))
    picture = picture - max(np.median(on_struts) - 0.2, 0)
    for side in (0, 1, 0, 1):
        around = np.concatenate([crowns[-1:] - TURN, crowns, crowns[:1] + TURN])
        tried = crowns[side::2, None] + moves
        gains = (
            -(((tried[..., 0] - homes[side::2, :1]) / slack[side::2, None]) ** 2) * band.width / 2
        )
        for others in (around[side:-2:2, None], around[side + 2 :: 2, None]):
            length = np.hypot(*band.in_millimetres(tried - others).T).T
            struts = _struts(tried, others, shares, ROUNDINGS[0])
            gains += length * band.sample(picture, struts).mean(-1)
            gains -= ((length - usual) / uneven) ** 2 * band.width / 4  # struts are equally long
        crowns[side::2] += moves[gains.argmax(1)]
    return crowns
