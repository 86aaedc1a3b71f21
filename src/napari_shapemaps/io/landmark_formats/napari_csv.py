"""The CSV that napari saves for a Points layer: data coordinates in array order."""

from dataclasses import replace

import numpy as np

from napari_shapemaps.io.landmark_formats import long_table, table_rows
from napari_shapemaps.io.landmark_formats.point_lists import from_voxels
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.table_layout import Layout, Row, find_layouts
from napari_shapemaps.io.tables import read_cells


def recognises(source: Source) -> bool:
    return bool(find_layouts(source.path, _is_header))


def read(source: Source) -> Content:
    layout = source.layout(_is_header, "has no columns axis-0 and axis-1.")
    header = [name.casefold() for name in layout.header]
    if "axis-4" in header:
        raise source.error("has more axes than time, z, y and x.", layout.line)
    places = [header.index(name) for n in range(4) if (name := f"axis-{n}") in header]
    if {"x", "y", "example", "landmark", "ordering"} <= set(header):
        return _saved_from_our_layer(source, layout, header, places)
    features = [
        place for place, name in enumerate(header) if not name.startswith(("axis", "index"))
    ]
    cells = read_cells(layout, table_rows.text_columns(layout, features))
    values = table_rows.positions(source, layout, cells, places)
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


def _saved_from_our_layer(source: Source, layout: Layout, header: Row, axes: list[int]) -> Content:
    """Our layers lie on the viewer's grid, and carry each point's true position as features."""
    texts = [header.index(name) for name in ("example", "landmark")]
    cells = read_cells(layout, texts)
    points = table_rows.positions(
        source, layout, cells, [header.index(a) for a in "xyz" if a in header]
    )
    shown = table_rows.positions(source, layout, cells, axes)
    placed = ~np.isnan(points).any(axis=1)
    for example in np.unique(shown[:, 0]):
        own = np.flatnonzero(shown[:, 0] == example)
        if not placed[own].all() or not _is_affine(points[own], shown[own, 1:]):
            raise source.error(
                "has points that no longer lie where their columns x and y say: they were moved, "
                "added or magnified. Save the Landmarks layer with the writer of Shape maps.",
                int(cells.index[own[0]]),
            )
    cells[axes[0]] = shown[:, 0].round().astype(int)
    roles = {axes[0]: "frame", texts[0]: "frame_name"}
    kept = ("landmark", "units", "ordering")
    header = [roles.get(n, name if name in kept else "") for n, name in enumerate(header)]
    return long_table.gather(source, replace(layout, header=header), cells, points, "")


def _is_affine(points: np.ndarray, shown: np.ndarray) -> bool:
    points, shown = points - points.mean(axis=0), shown - shown.mean(axis=0)
    fitted = points @ np.linalg.lstsq(points, shown)[0]
    return bool(np.abs(fitted - shown).max() <= 1e-4 * np.abs(shown).max() + 1e-9)


def _is_header(row: Row) -> bool:
    names = set(map(str.casefold, row))
    return {"axis-0", "axis-1"} <= names and "shape-type" not in names


def _starts_with_time(source: Source, first_axis: np.ndarray) -> bool:
    choices = {"tyx": "frames of a 2D picture", "zyx": "slices of one volume"}
    default = "zyx" if (first_axis % 1 > 0).any() else None
    return source.choice("axes", "What is the first of the three axes?", choices, default) == "tyx"
