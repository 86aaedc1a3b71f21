"""Ways around an unrolled wall along struts that go down and up in turn, by dynamic programming.

One cost serves every design. A hoop is a zigzag of no height, a saddle one of four long struts, and
a helix one that does not come back to where it began. A real ring opens unevenly, but its wire was
bent on a jig, so its struts are all about as tall.

Positions are (row, column) of a `WallMap`. Columns count on past the seam.
"""

from typing import NamedTuple

import numpy as np

from napari_shapemaps.compiling import compiled

TALLEST = 32.0
"""Millimetres from the top of a ring to its bottom."""
SHORTEST = 3.5
"""Millimetres of strut. CT does not resolve smaller cells."""
CROWN = 0.8
"""Millimetres of dark wire that a crown costs, so that crossing rings are not cut into outlines."""
OVERSHOOT = 0.3
"""The cost of a strut whose wire runs straight on past both of its ends."""
UNEQUAL, UNEVEN = 0.25, 0.12
"""The cost of a strut as unlike the first in height as may be, or twice as wide as the last."""
DARKEST = -0.4
"""The least that a place counts, so that one streak does not outweigh a strut."""
BEAM = 0.45
"""Dark struts by which a way may trail the best one and still be followed."""
GIVE_UP = 1.0
"""Dark struts after which a helix has ended, and is not looked for any farther."""
KEPT = 12
"""Ways that are followed on from each crown of the lap."""
SHARPNESS = 0.95
"""Of a zigzag's crowns, between a sine (0) and a triangle (1)."""

_SHARES = np.linspace(0, 1, 65)
_SINE = np.sin(np.pi * (_SHARES - 0.5))
PROFILES = (1 + np.array([np.arcsin(SHARPNESS * _SINE) / np.arcsin(SHARPNESS), _SINE])) / 2
"""The share of its height that a strut has covered at each share of its width; then a saddle's."""
SADDLE = 7
"""Struts around a ring, below which they curve as a saddle's do."""
WIDEST_STRUT = 0.28
"""Of a turn. A saddle ring has four struts, and none has fewer."""
LOPSIDED = 0.55, 1.8
"""Ratios between the widths of an apex's two struts, as on a ring that has opened unevenly."""
LIT, UNLIT = 0.4, 0.1
"""Of the usual wire: what the far end of an apex's strut shows at least, and that of any other."""
HEIGHT_SLACK, TILT = 0.2, 0.15
"""What a strut's height may differ by, beyond a millimetre: as shares of its height and width."""
PAR = 0.15
"""The cost above its apex's at which a way neither gains nor loses rank by getting further."""
_HALVING = np.array([32, 16, 48, 0, 24, 40, 8, 56, 28, 36, 20, 44, 12, 52, 4, 60])
"""64ths of a strut, of which any first 4, 8 or 16 are evenly spread."""


class Sheet(NamedTuple):
    """What the kernels need of a wall."""

    wire: np.ndarray
    """(row, column): 1 on wire, and 0 on average."""
    heights: np.ndarray
    """(row, column): millimetres along the wall from its first row."""
    column_steps: np.ndarray
    """(row,) in millimetres."""
    beyond: float
    """Rows past a crown at which its own wire no longer shows."""


class Apex(NamedTuple):
    """A crown with its two struts, from which a lap is traced."""

    cost: float
    row: int
    column: int
    way: int
    """1 if its struts lead to later rows, and -1 if to earlier ones."""
    height: float
    """Of a strut, in millimetres."""
    width: int
    """Of a strut, in columns."""


def apexes_at(sheet: Sheet, crowns: np.ndarray, most: float) -> list[Apex]:
    """For each of `crowns` (n, 2), up to two apexes of unlike height that cost under `most`."""
    found = np.full((len(crowns), 2, 4), most)
    _fill_apexes(sheet, np.ascontiguousarray(crowns), found)
    return [
        Apex(cost, row, column, int(way), height, int(width))
        for (row, column), both in zip(crowns.tolist(), found.tolist(), strict=True)
        for cost, way, height, width in both
        if cost < most
    ]


def lap_line(crowns: np.ndarray, columns: int) -> np.ndarray:
    """Pixels along the struts between crowns, on a wall of so many columns."""
    pieces = []
    for start, step in zip(crowns[:-1], np.diff(crowns, axis=0), strict=True):
        shares = np.linspace(0, 1, max(round(np.hypot(*step)), 2), endpoint=False)
        profile = PROFILES[_is_saddle(step[1], columns)]
        pieces.append(start + step * np.c_[np.interp(shares, _SHARES, profile), shares])
    return np.concatenate([*pieces, crowns[-1:]])


# These allocate nothing. Counting references to their arrays would take most of their time.
_inner = compiled(forceinline=True, _nrt=False, error_model="numpy")


@_inner
def _is_saddle(width: float, columns: int) -> int:
    return int(SADDLE * abs(width) > columns)


@_inner
def _at(wire: np.ndarray, row: float, column: float) -> float:
    """`column` may be up to one turn before the first, or after the last."""
    rows, columns = wire.shape
    j = int(column + columns + 0.5) - columns
    j += columns * ((j < 0) - (j >= columns))
    return wire[np.uint64(min(max(int(row + 0.5), 0), rows - 1)), np.uint64(j)]


@_inner
def _height(sheet: Sheet, row: int, column: int, drop: int) -> float:
    return sheet.heights[row + drop, column] - sheet.heights[row, column]


@_inner
def _strut(
    sheet: Sheet, row: int, column: int, drop: int, width: int, way: int, most: float
) -> float:
    """The cost of each millimetre of a strut, or infinity if that exceeds `most`.

    `way` is 1 if it leaves a top crown, and -1 if it leaves a bottom one.
    """
    wire, saddle = sheet.wire, _is_saddle(width, sheet.wire.shape[1])
    length = np.sqrt((0.5 * drop) ** 2 + (sheet.column_steps[row] * width) ** 2)
    count, dark = 4 if length < 5 else 8 if length < 12 else 16, 0.0
    for i in range(count):
        at = _HALVING[i] + 32 // count
        value = _at(wire, row + drop * PROFILES[saddle, at], column + width * at / 64)
        dark += 1 - min(max(value, DARKEST), 1.0)
        if dark > most * min(i + 3, count):
            return np.inf
    aside = width * min(sheet.beyond / max(abs(drop), 1), 0.5)
    before = _at(wire, row - way * sheet.beyond, column - aside)
    after = _at(wire, row + drop + way * sheet.beyond, column + width + aside)
    overshoot = min(max(before, 0.0), 1.0) + min(max(after, 0.0), 1.0)
    return dark / count + CROWN / length + OVERSHOOT * overshoot / 2


@compiled(_nrt=False)
def _fill_apexes(sheet: Sheet, crowns: np.ndarray, apexes: np.ndarray) -> None:
    """`apexes` is (crown, 2, 4): the cost to beat, way, height and width."""
    rows, columns = sheet.wire.shape
    for index in range(len(crowns)):
        row, column, found = crowns[index, 0], crowns[index, 1], apexes[index]
        step = sheet.column_steps[row]
        for drop in range(max(-row, -4 * int(TALLEST)), min(rows - row, 4 * int(TALLEST))):
            height, way = abs(_height(sheet, row, column, drop)), 1 if drop >= 0 else -1
            if height > min(TALLEST, 4 + 0.5 * step * columns):
                continue
            least = np.sqrt(max(SHORTEST**2 - height**2, 1.0)) / step
            least = max(least, columns / 10 if height < 2 else 0)
            cost, width = 0.0, 0
            for side in (1, -1):
                best, own = found[1, 0], 0
                for across in range(int(least + 0.5), int(WIDEST_STRUT * columns) + 1):
                    if _at(sheet.wire, row + drop, column + side * across) > LIT:
                        each = _strut(sheet, row, column, drop, side * across, way, best)
                        if each < best:
                            best, own = each, across
                if not own or (width and not LOPSIDED[0] < own / width < LOPSIDED[1]):
                    cost = np.inf
                    break
                cost, width = cost + best / 2, (width + own) // 2 if width else own
            is_like = found[0, 1] == way and abs(found[0, 2] - height) < 1 + 0.25 * height
            if cost < found[0, 0] and not is_like:
                for i in range(4):
                    found[1, i] = found[0, i]
            place = int(cost >= found[0, 0])
            if cost < found[place, 0] and not (place and is_like):
                found[place, 0], found[place, 1] = cost, way
                found[place, 2], found[place, 3] = height, width


def best_ways(
    sheet: Sheet, apex: Apex, turns: int, most: float
) -> tuple[float, np.ndarray, float, np.ndarray]:
    """The cost and crowns of the best closed lap from an apex, and of an open way, by beam search.

    With one turn the open way ends about where it began. With more it ends where the wire does.
    Costs are means over the turn, and may be infinite beyond `most`.
    """
    columns = sheet.wire.shape[1]
    # For each crown and way: the cost above `rate`, row, column, last width, and rank before.
    ways = np.full((3 * turns * columns // apex.width + 2, KEPT, 5), np.inf)
    ways[0, 0] = 0, apex.row, 0, apex.width, 0
    closed, closing, opened, end = _beam_search(sheet, apex, turns, most, ways)
    lap = np.array([*_crowns(ways, *closing), (apex.row, columns)])
    start = (0, apex.column)
    return closed / columns, lap + start, opened, np.add(_crowns(ways, *end), start)


@compiled(_nrt=False)
def _beam_search(
    sheet: Sheet, apex: Apex, turns: int, most: float, ways: np.ndarray
) -> tuple[float, tuple[int, int], float, tuple[int, int]]:
    """Fill `ways`. Gives the cost, and the crown and rank in `ways`, of both that are sought."""
    columns, rate = sheet.wire.shape[1], min(apex.cost + PAR, most)
    closed, closing, opened, gain, end = np.inf, (0, 0), np.inf, -np.inf, (0, 0)
    for count in range(len(ways) - 1):
        heading = apex.way * (1 - 2 * (count % 2))
        for rank in range(KEPT):
            way = ways[count, rank]
            excess, row, column = way[0], way[1], way[2]
            total = excess + rate * column
            if excess > ways[count, 0, 0] + BEAM * apex.width or excess == np.inf:
                break
            if total > most * (column + 2 * apex.width):
                continue
            at_end = column > columns - apex.width and count % 2 == 0
            own = most * column - total if turns > 1 else -total / column if at_end else -np.inf
            if turns > 1 and own < gain - GIVE_UP * apex.width:
                continue
            if own > gain:
                gain, opened, end = own, total / max(column, 1), (count, rank)
            if turns == 1 and count % 2 and column < columns:
                drop, width = apex.row - int(row), columns - int(column)
                cost = _step(sheet, apex, way, heading, drop, width, 2.0)
                if total + cost * width < closed:
                    closed, closing = total + cost * width, (count, rank)
            if column < turns * columns - apex.width / 2:
                _branch_out(sheet, apex, way, rank, heading, rate, ways[count + 1])
    return closed, closing, opened, end


@_inner
def _slack(sheet: Sheet, apex: Apex, width: int) -> float:
    """Millimetres by which a strut's height may differ, if its ring is also tilted."""
    return 1 + HEIGHT_SLACK * apex.height + TILT * width * sheet.column_steps[apex.row]


@_inner
def _step(
    sheet: Sheet, apex: Apex, way: np.ndarray, heading: int, drop: int, width: int, most: float
) -> float:
    """The cost for each column of one more strut, with what it has of irregularity."""
    row, columns = int(way[1]), sheet.wire.shape[1]
    column = (apex.column + int(way[2])) % columns
    if not (2 <= width <= min(3 * apex.width, columns // 3) and 0 <= row + drop < len(sheet.wire)):
        return np.inf
    height = heading * _height(sheet, row, (column + width // 2) % columns, drop)
    unequal, ratio = (height - apex.height) / _slack(sheet, apex, width), width / way[3]
    prior = UNEQUAL * unequal**2 + 2 * UNEVEN * (ratio + 1 / ratio - 2)
    # Struts that stand closer than usual would otherwise cross dark wall for next to nothing.
    crowding = max(apex.width / width, 1.0)
    most = apex.cost + (most - apex.cost) / crowding if most > apex.cost else most
    if prior > most or abs(unequal) > 1.2:
        return np.inf
    cost = prior + _strut(sheet, row, column, drop, width, heading, most - prior)
    return max(cost, apex.cost + (cost - apex.cost) * crowding)


@compiled(_nrt=False)
def _branch_out(
    sheet: Sheet,
    apex: Apex,
    way: np.ndarray,
    rank: int,
    heading: int,
    rate: float,
    kept: np.ndarray,
) -> None:
    """Add the ways that are one strut longer to those `kept`, if they are among the best."""
    excess, row, column, last = way[0], int(way[1]), int(way[2]), int(way[3])
    at = (apex.column + column) % sheet.wire.shape[1]
    middle = (at + last // 2) % sheet.wire.shape[1]
    usual = 0
    while 0 < row + usual + heading < len(sheet.wire):
        if heading * _height(sheet, row, middle, usual) >= apex.height - 0.25:
            break
        usual += heading
    reach = int(_slack(sheet, apex, last) * (abs(usual) + 2) / (apex.height + 1)) + 1
    # From the likeliest strut outwards, so that most others are soon seen to be worse.
    for i in range(2 * last):
        width = last + (i + 1) // 2 * (1 - 2 * (i % 2)) if i < last else i + last // 2 + 1
        for j in range(2 * reach + 1 if 2 <= width <= 2.2 * last else 0):
            drop = usual + (j + 1) // 2 * (1 - 2 * (j % 2))
            if (
                i + j > 2
                and _at(sheet.wire, row + drop, at + min(width, sheet.wire.shape[1])) < UNLIT
            ):
                continue
            worst = min(kept[KEPT - 1, 0], kept[0, 0] + BEAM * apex.width)
            most = min((worst - excess) / width + rate, 1.6)
            cost = _step(sheet, apex, way, heading, drop, width, most)
            if cost < most:
                total = excess + width * (cost - rate)
                _keep(kept, total, row + drop, column + width, width, rank)


@_inner
def _keep(kept: np.ndarray, total: float, row: int, column: int, width: int, rank: int) -> None:
    """Keep the cheapest ways in order, and only one of those that end beside each other."""
    last = KEPT - 1
    for place in range(KEPT):
        if abs(kept[place, 1] - row) + abs(kept[place, 2] - column) < 3:
            last = place
            break
    if total < kept[last, 0]:
        while last and total < kept[last - 1, 0]:
            for i in range(5):
                kept[last, i] = kept[last - 1, i]
            last -= 1
        kept[last, 0], kept[last, 1], kept[last, 2] = total, row, column
        kept[last, 3], kept[last, 4] = width, rank


def _crowns(ways: np.ndarray, count: int, rank: int) -> list[tuple[float, float]]:
    crowns = []
    for kept in ways[count::-1]:
        _, row, column, _, before = kept[rank].tolist()
        crowns.append((row, column))
        rank = int(before)
    return crowns[::-1]
