"""The table of control points that 3D Slicer exports: label, then l, p, s or r, a, s."""

import numpy as np

from napari_shapemaps.io.landmark_formats import table_rows
from napari_shapemaps.io.landmark_formats.slicer import RAS_TO_LPS, without_list_name
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.io.table_layout import Row, find_layouts
from napari_shapemaps.io.tables import as_numbers, read_cells
from napari_shapemaps.landmarks import example_name


def recognises(source: Source) -> bool:
    return bool(find_layouts(source.path, _axes))


def read(source: Source) -> Content:
    layout = source.layout(_axes, "has no columns label, l, p, s or label, r, a, s.")
    header, axes = [name.casefold() for name in layout.header], _axes(layout.header)
    cells = read_cells(layout, text=[header.index("label")])
    points = table_rows.positions(source, layout, cells, [header.index(axis) for axis in axes])
    if "defined" in header:
        points[as_numbers(layout, cells[header.index("defined")]) == 0] = np.nan
    labels = table_rows.row_names(cells[header.index("label")])
    return Content(
        coords=points[None] * (RAS_TO_LPS if axes == "ras" else 1),
        names=unique_names(without_list_name(labels, [example_name(source.path)])),
        units="mm",
    )


def _axes(row: Row) -> str:
    names = set(map(str.casefold, row))
    return next((axes for axes in ("lps", "ras") if {"label", *axes} <= names), "")
