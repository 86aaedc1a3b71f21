"""A table with one row for each example, and columns such as nose_x and nose_y."""

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats import table_rows
from napari_shapemaps.io.landmark_formats.columns import (
    EXAMPLE_COLUMNS,
    INDIVIDUAL_COLUMNS,
    column_key,
    find_column,
    stated_units,
)
from napari_shapemaps.io.landmark_formats.individuals import side_by_side
from napari_shapemaps.io.landmark_formats.picture_files import files_named
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.landmark_formats.wide_header import Columns, is_wide, landmark_columns
from napari_shapemaps.io.table_layout import Layout, find_layouts
from napari_shapemaps.io.tables import as_text, read_cells

_SPECIMEN_COLUMNS = ("id", "name", "file", "filename")


def recognises(source: Source) -> bool:
    return any(
        is_wide(layout.header, layout.above) for layout in find_layouts(source.path, is_wide)
    )


def read(source: Source) -> Content:
    layout = source.layout(is_wide, "has no header with columns such as nose_x and nose_y.")
    return gather(source, layout, landmark_columns(source, layout))


def gather(source: Source, layout: Layout, columns: Columns) -> Content:
    """The landmarks in `columns`, arranged by the table's other columns."""
    axes = "xyz" if "z" in next(iter(columns.values())) else "xy"
    numeric = {place for kinds in columns.values() for place in kinds.values()}
    others = ["" if place in numeric else name for place, name in enumerate(layout.header)]
    key = find_column(others, *EXAMPLE_COLUMNS, *_SPECIMEN_COLUMNS)
    if key is None and 0 not in numeric:
        key = 0
    individual = find_column(others, *INDIVIDUAL_COLUMNS, "id")
    keys = [place for place in (key, individual) if place is not None]
    cells = read_cells(layout, table_rows.text_columns(layout, keys))
    places = [kinds[axis] for kinds in columns.values() for axis in axes]
    content = Content(
        coords=table_rows.positions(source, layout, cells, places).reshape(
            len(cells), len(columns), -1
        ),
        names=list(columns),
        units=stated_units(source, layout, places),
    )
    if all("confidence" in kinds for kinds in columns.values()):
        places = [kinds["confidence"] for kinds in columns.values()]
        content["confidence"] = table_rows.positions(source, layout, cells, places)
    if key is None:
        return content
    heading = layout.header[key]
    if ordering := EXAMPLE_COLUMNS.get(column_key(heading)):
        content["ordering"] = ordering
    if ordering == "specimens" or column_key(heading) not in EXAMPLE_COLUMNS:
        return _named(source, content, heading, cells[key])
    frames = table_rows.examples_of(source, cells[key])
    if individual is not None and (
        len(frames[1]) < len(cells) or column_key(others[individual]) == "track"
    ):
        return side_by_side(source, content, cells.index, frames, as_text(cells[individual]))
    if column_key(heading) == "frame" and (again := np.diff(frames[0]) == 0).any():
        problem = "repeats a frame. Delete the row, or add a column `track` that tells whose it is."
        raise source.error(problem, int(cells.index[again.argmax() + 1]))
    return _in_time(source, content, heading, frames)


def _named(source: Source, content: Content, heading: str, column: pd.Series) -> Content:
    """Rows that keep their order, under the names in `column` if that is what it holds."""
    if column_key(heading) in _SPECIMEN_COLUMNS[:2]:
        content["ordering"] = "specimens"
    if "ordering" in content or column.is_unique:
        content["example_names"] = names = table_rows.row_names(column)
        content["named_after"] = files_named(source, heading, names)
    elif not pd.api.types.is_numeric_dtype(column) and column.nunique() > 1:
        content["example_names"] = table_rows.row_names(column)  # such as the species
    return content


def _in_time(source: Source, content: Content, heading: str, frames: table_rows.Keys) -> Content:
    codes, names = frames
    if len(names) < len(codes):
        source.notes.append(f"Column {heading} repeats, so the rows keep their order.")
        names = [names[code] for code in codes]
    elif (np.diff(codes) < 0).any():
        content["coords"] = content["coords"][np.argsort(codes)]
        if "confidence" in content:
            content["confidence"] = content["confidence"][np.argsort(codes)]
    content["example_names"] = names
    return content
