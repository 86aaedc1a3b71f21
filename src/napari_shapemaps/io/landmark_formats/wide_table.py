"""A table with one row for each example, and columns such as nose_x and nose_y."""

import re

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats import rows
from napari_shapemaps.io.landmark_formats.columns import (
    EXAMPLE_COLUMNS,
    chosen_sheet,
    column_key,
    find_column,
    stated_units,
    without_unit,
)
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.table_layout import Layout, Row, find_layouts
from napari_shapemaps.io.tables import read_cells

_KINDS = "x|y|z|likelihood|confidence|score"
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<name>.+?)[-_.: ]+(?P<kind>{_KINDS})",
        rf"(?P<kind>{_KINDS})[-_.: ]+(?P<name>.+)",
        r"(?P<kind>[xyz])(?P<name>\d+)",
        r"(?P<name>.+)(?P<kind>[xyz])",
    )
]

Columns = dict[str, dict[str, int]]
"""For each landmark, the places of its x, y and so on."""


def recognises(source: Source) -> bool:
    return bool(find_layouts(source.path, _is_header))


def read(source: Source) -> Content:
    if not (layouts := find_layouts(source.path, _is_header)):
        raise source.error("has no header with columns such as nose_x and nose_y.")
    layout = chosen_sheet(source, layouts)
    columns = _complete(source, layout)
    axes = "xyz" if "z" in next(iter(columns.values())) else "xy"
    numeric = {place for kinds in columns.values() for place in kinds.values()}
    key = find_column(layout.header, *EXAMPLE_COLUMNS, "id", "name", "file", "filename")
    if key is None and 0 not in numeric:
        key = 0
    cells = read_cells(layout, rows.text_columns(layout, [] if key is None else [key]))
    places = [kinds[axis] for kinds in columns.values() for axis in axes]
    content = Content(
        coords=rows.positions(source, layout, cells, places).reshape(len(cells), len(columns), -1),
        names=list(columns),
        units=stated_units(source, layout, places),
    )
    if all("confidence" in kinds for kinds in columns.values()):
        places = [kinds["confidence"] for kinds in columns.values()]
        content["confidence"] = rows.positions(source, layout, cells, places)
    if key is not None:
        _name_examples(content, source, layout.header[key], cells[key])
    return content


def _columns(header: Row) -> tuple[Columns, list[str]]:
    """By the spelling that finds most landmarks, and the columns that occur twice."""
    names = [without_unit(name)[0] for name in header]
    readings = []
    for spelling in _SPELLINGS:
        columns: Columns = {}
        spelled: dict[str, str] = {}
        repeated = []
        for place, found in enumerate(map(spelling.fullmatch, names)):
            if found:
                name = spelled.setdefault(found["name"].casefold(), found["name"])
                kind = found["kind"].lower() if len(found["kind"]) == 1 else "confidence"
                if columns.setdefault(name, {}).setdefault(kind, place) != place:
                    repeated.append(header[place])
        readings.append((columns, repeated))
    return max(readings, key=lambda reading: len(_paired(reading[0])))


def _paired(columns: Columns) -> Columns:
    return {name: kinds for name, kinds in columns.items() if "x" in kinds and "y" in kinds}


def _is_header(row: Row) -> bool:
    """At least two landmarks. Beside plain x and y, pairs such as velocity_x are not landmarks."""
    if sum("x" in cell or "X" in cell for cell in row) < 2:
        return False
    return len(_paired(_columns(row)[0])) > 1 and not {"x", "y"} <= set(map(column_key, row))


def _complete(source: Source, layout: Layout) -> Columns:
    found, repeated = _columns(layout.header)
    if repeated:
        raise source.error(f"has two columns named {repeated[0]}. Rename one.", layout.line)
    columns = _paired(found)
    if all(name.isdigit() for name in columns):
        columns = dict(sorted(columns.items(), key=lambda column: natural_key(column[0])))
    if any("z" in kinds for kinds in columns.values()):
        columns = {name: kinds for name, kinds in columns.items() if "z" in kinds}
    if odd := [name for name in found if name not in columns and set("xyz") & set(found[name])]:
        source.notes.append(f"Left out, for lack of a column for each axis: {', '.join(odd[:10])}.")
    return columns


def _name_examples(content: Content, source: Source, title: str, column: pd.Series) -> None:
    """Name the rows after `column`, and sort them by it if it counts frames."""
    key = column_key(title)
    if ordering := EXAMPLE_COLUMNS.get(key, "specimens" if key in ("id", "name") else None):
        content["ordering"] = ordering
    if ordering == "specimens" or key not in EXAMPLE_COLUMNS:
        if key in EXAMPLE_COLUMNS or column.is_unique:
            content["example_names"] = rows.row_names(column)
        return
    codes, names = rows.examples_of(source, column)
    if len(names) < len(codes):
        source.notes.append(f"Column {title} repeats, so the rows keep their order.")
        names = [names[code] for code in codes]
    elif (np.diff(codes) < 0).any():
        content["coords"] = content["coords"][np.argsort(codes)]
        if "confidence" in content:
            content["confidence"] = content["confidence"][np.argsort(codes)]
    content["example_names"] = names
