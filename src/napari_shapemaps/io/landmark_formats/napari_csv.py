"""The CSV that napari saves for a Points layer: data coordinates in array order."""

from dataclasses import replace

import numpy as np

from napari_shapemaps.io.landmark_formats import long_table, rows
from napari_shapemaps.io.landmark_formats.point_lists import from_voxels
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.table_layout import Row, find_layouts
from napari_shapemaps.io.tables import read_cells


def recognises(source: Source) -> bool:
    return bool(find_layouts(source.path, _is_header))


def read(source: Source) -> Content:
    if not (layouts := find_layouts(source.path, _is_header)):
        raise source.error("has no columns axis-0 and axis-1.")
    layout = layouts[0]
    header = [name.casefold() for name in layout.header]
    if "axis-4" in header:
        raise source.error("has more axes than time, z, y and x.", layout.line)
    places = [header.index(name) for n in range(4) if (name := f"axis-{n}") in header]
    features = [
        place for place, name in enumerate(header) if not name.startswith(("axis", "index"))
    ]
    cells = read_cells(layout, rows.text_columns(layout, features))
    values = rows.positions(source, layout, cells, places)
    has_time = len(places) == 4 or (len(places) == 3 and _starts_with_time(source, values[:, 0]))
    points, units = values[:, has_time:][:, ::-1], "px"
    if points.shape[1] == 3 or "spacing" in source.options:
        points, units = from_voxels(source, points), "mm"
    roles = [
        "" if place in places or name == "index" else name
        for place, name in enumerate(layout.header)
    ]
    if has_time:
        roles = ["frame" if place == places[0] else name for place, name in enumerate(roles)]
    return long_table.gather(source, replace(layout, header=roles), cells, points, units)


def _is_header(row: Row) -> bool:
    names = set(map(str.casefold, row))
    return {"axis-0", "axis-1"} <= names and "shape-type" not in names


def _starts_with_time(source: Source, first_axis: np.ndarray) -> bool:
    choices = {"tyx": "frames of a 2D picture", "zyx": "slices of one volume"}
    default = "zyx" if (first_axis % 1 > 0).any() else None
    return source.choice("axes", "What is the first of the three axes?", choices, default) == "tyx"
