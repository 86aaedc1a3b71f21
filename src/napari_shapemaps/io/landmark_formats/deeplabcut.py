"""DeepLabCut's tables of predictions and of labelled frames."""

from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats import table_rows
from napari_shapemaps.io.landmark_formats.picture_files import (
    files_named,
    find_picture,
    in_pixels,
    note_absent,
)
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.table_layout import Layout, Row, find_layouts
from napari_shapemaps.io.tables import read_cells


def recognises(source: Source) -> bool:
    return source.head.casefold().startswith("scorer,") or bool(
        find_layouts(source.path, _is_coords_row)
    )


def read(source: Source) -> Content:
    layout = source.layout(
        _is_coords_row, "lacks DeepLabCut's header rows `bodyparts` and `coords`."
    )
    parts = _parts(source, layout)
    index = list(range(min(min(columns.values()) for columns in parts.values())))
    cells = read_cells(layout, table_rows.text_columns(layout, index))
    axes = "xyz" if all("z" in columns for columns in parts.values()) else "xy"
    places = [columns[axis] for columns in parts.values() for axis in axes]
    coords = table_rows.positions(source, layout, cells, places).reshape(len(cells), len(parts), -1)
    content = Content(coords=coords, names=list(parts), units="px" if axes == "xy" else "")
    if all("likelihood" in columns for columns in parts.values()):
        places = [columns["likelihood"] for columns in parts.values()]
        likelihood = table_rows.positions(source, layout, cells, places)
        undetected = likelihood < 0  # version 3 pads with -1
        coords[undetected] = likelihood[undetected] = np.nan
        content["confidence"] = likelihood.clip(0, 1)
        source.drop_unlikely(content)
    _name_frames(content, source, cells[index])
    return content


def _is_coords_row(row: Row) -> bool:
    return len(row) > 2 and row[0].casefold() == "coords"


def _parts(source: Source, layout: Layout) -> dict[str, dict[str, int]]:
    """For each body part, the places of its x, y and likelihood."""
    above = {row[0].casefold(): row for row in layout.above}
    if "bodyparts" not in above:
        raise source.error("has no row `bodyparts` above the row `coords`.", layout.line)
    parts: dict[str, dict[str, int]] = {}
    animal = part = ""
    for place, kind in enumerate(map(str.casefold, layout.header)):
        if kind in ("x", "y", "z", "likelihood"):
            # Headers made by hand name a part once, above its first column.
            animal = "".join(above.get("individuals", [])[place : place + 1]) or animal
            part = "".join(above["bodyparts"][place : place + 1]) or part
            name = part if animal in ("", "single") else f"{animal}/{part}"
            if parts.setdefault(name, {}).setdefault(kind, place) != place:
                raise source.error(f"has two columns {kind} for {name}.", layout.line)
    if not parts or not all(name and {"x", "y"} <= set(kinds) for name, kinds in parts.items()):
        raise source.error("should have a name, x and y for each body part.", layout.line)
    return parts


def _name_frames(content: Content, source: Source, index: pd.DataFrame) -> None:
    """Predictions are indexed by frame, and labels by a picture's path in one column or three."""
    keys = index.dropna(axis="columns", how="all")
    columns = [table_rows.keys_of(source, keys[place], "frame") for place in keys]
    texts = [np.array(names, dtype=object)[codes].tolist() for codes, names in columns]
    names = texts[0] if len(texts) == 1 else ["/".join(parts) for parts in zip(*texts, strict=True)]
    if all(map(str.isdigit, names)):
        content["example_names"], content["ordering"] = names, "sequence"
        return
    content["example_names"] = [PureWindowsPath(name).stem for name in names]
    content["named_after"] = files_named(source, "file", names)
    content["ordering"] = "specimens"
    content["images"] = in_pixels(find_picture(source, name) for name in names)
    note_absent(source, names, content["images"])
