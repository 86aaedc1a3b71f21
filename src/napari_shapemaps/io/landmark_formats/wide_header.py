"""Which columns of a wide table belong to which landmark."""

import re
from itertools import pairwise

from napari_shapemaps.io.landmark_formats.columns import column_key, without_unit
from napari_shapemaps.io.landmark_formats.source import Source, unique_names
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.table_layout import Layout, Row

Columns = dict[str, dict[str, int]]
"""For each landmark, the places of its x, y and so on."""

_KINDS = "x|y|z|likelihood|confidence|score"
_POSITION, *_SPELLINGS = (
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<name>.+?)[-_.: ]+pos(ition)?[-_.: ]*(?P<kind>[xyz])",
        rf"(?P<name>.+?)[-_.: ]+(?P<kind>{_KINDS})",
        rf"(?P<kind>{_KINDS})[-_.: ]+(?P<name>.+)",
        r"(?P<kind>[xyz])(?P<name>(?!(min|max)$).+)",
        r"(?P<name>.+)(?P<kind>[xyz])",
    )
)


def is_wide(header: Row, above: list[Row] | None = None) -> bool:
    """Whether there are two landmarks or more. Bare axes need names `above`, if that is known."""
    if sum("x" in cell or "X" in cell for cell in header) < 2:
        return False
    if groups := _axis_groups(header):
        return above is None or _names_above(groups, above) is not None
    # Beside plain x and y, pairs such as velocity_x are not landmarks.
    return len(_paired(_spelled(header)[0])) > 1 and not {"x", "y"} <= set(map(column_key, header))


def landmark_columns(source: Source, layout: Layout) -> Columns:
    """The landmarks that have a column for each axis."""
    if groups := _axis_groups(layout.header, least=1):
        if (names := _names_above(groups, layout.above)) is None:
            problem = "repeats the columns x and y. Name each landmark in the row above its x."
            raise source.error(problem, layout.line)
        found = dict(zip(unique_names(names), groups, strict=True))
    else:
        found, repeated = _spelled(layout.header)
        if repeated:
            raise source.error(f"has two columns named {repeated[0]}. Rename one.", layout.line)
    if not (columns := _paired(found)):
        raise source.error("has no columns such as nose_x and nose_y.", layout.line)
    if all(name.isdigit() for name in columns):
        columns = dict(sorted(columns.items(), key=lambda column: natural_key(column[0])))
    if any("z" in kinds for kinds in columns.values()):
        columns = {name: kinds for name, kinds in columns.items() if "z" in kinds}
    lacking = [name for name in found if name not in columns and set("xyz") & set(found[name])]
    # A lone column such as Sex or Year only looks like an axis.
    if odd := [name for name in lacking if len(found[name]) > 1 or _has_gap(layout, found[name])]:
        source.notes.append(f"Left out, for lack of a column for each axis: {', '.join(odd[:10])}.")
    return columns


def _has_gap(layout: Layout, kinds: dict[str, int]) -> bool:
    return not all(layout.header[place].isalpha() for place in kinds.values())


def _spelled(header: Row) -> tuple[Columns, list[str]]:
    """By the spelling that finds most landmarks, and the columns that occur twice."""
    names = [without_unit(name)[0] for name in header]
    positions = _matched(names, _POSITION)
    if len(_paired(positions[0])) > 1:  # the other triples are forces and angles, as in D-Flow
        return positions
    readings = (_matched(names, spelling) for spelling in _SPELLINGS)
    return max(readings, key=lambda reading: len(_paired(reading[0])))


def _matched(header: Row, spelling: re.Pattern[str]) -> tuple[Columns, list[str]]:
    columns: Columns = {}
    spelled: dict[str, str] = {}
    repeated = []
    for place, found in enumerate(map(spelling.fullmatch, header)):
        if found:
            name = spelled.setdefault(found["name"].casefold(), found["name"])
            kind = found["kind"].lower() if len(found["kind"]) == 1 else "confidence"
            if columns.setdefault(name, {}).setdefault(kind, place) != place:
                repeated.append(header[place])
    return columns, repeated


def _paired(columns: Columns) -> Columns:
    return {name: kinds for name, kinds in columns.items() if "x" in kinds and "y" in kinds}


def _axis_groups(header: Row, least: int = 2) -> list[dict[str, int]]:
    """The places of each run of bare axes, such as X, Y, Z, X, Y, Z."""
    groups: list[dict[str, int]] = []
    for place, cell in enumerate(header):
        axis = (without_unit(cell)[0] if len(cell) > 1 and cell[0] in "xyzXYZ" else cell).lower()
        if axis in ("x", "y", "z"):
            if not groups or axis in groups[-1]:
                groups.append({})
            groups[-1][axis] = place
    alike = len({tuple(group) for group in groups}) == 1 and len(groups[0]) > 1
    return groups if alike and len(groups) >= least else []


def _names_above(groups: list[dict[str, int]], above: list[Row]) -> list[str] | None:
    """From the row headed Name, or else the nearest that gives each group a name of its own."""
    starts = [min(group.values()) for group in groups]
    spans = list(pairwise([*starts, max(groups[-1].values()) + 1]))
    headed = [row for row in above if "name" in map(str.casefold, row[:2])]
    for row in headed + above[::-1]:
        names = [next(filter(None, row[start:stop]), "") for start, stop in spans]
        if all(names) and len(set(names)) > len(names) / 2:
            return names
    return None
