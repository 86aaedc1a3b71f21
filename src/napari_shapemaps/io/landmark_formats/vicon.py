"""Vicon Nexus's ASCII export: sections for devices, model outputs and the markers' trajectories."""

import re
from dataclasses import replace
from itertools import islice

from napari_shapemaps.io.landmark_formats import wide_table
from napari_shapemaps.io.landmark_formats.columns import column_key
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.io.landmark_formats.wide_header import landmark_columns
from napari_shapemaps.io.table_layout import Layout, Row, find_layout, find_layouts, open_table

_SECTION = re.compile(
    r"\W*(trajectories|devices|model outputs|joints|segments|events)\W*?([,;\t].*)?\s*",
    re.IGNORECASE,
)


def recognises(source: Source) -> bool:
    is_named = re.search(r"sub\W?frame", source.head[:20_000], re.IGNORECASE)
    return bool(is_named and find_layouts(source.path, _is_header))


def read(source: Source) -> Content:
    sheets = find_layouts(source.path, _is_header)
    layout = source.chosen_layout(
        [found for sheet in sheets if (found := _trajectories(sheet))],
        "has no section Trajectories. Export it again with the markers ticked.",
    )
    content = wide_table.gather(source, layout, landmark_columns(source, layout))
    # Each name starts with its subject's, which may be a patient's, and says nothing if alone.
    parts = [name.rpartition(":") for name in content["names"]]
    if len({subject for subject, _, _ in parts if subject}) == 1:
        content["names"] = unique_names(marker for _, _, marker in parts)
    return content


def _is_header(row: Row) -> bool:
    return any("sub" in cell.casefold() and column_key(cell) == "subframe" for cell in row)


def _trajectories(first: Layout) -> Layout | None:
    """The markers' table in the sheet whose `first` table is given."""
    with open_table(first.path, first.sheet) as stream:
        titles = {
            number: found[1].casefold()
            for number, line in enumerate(stream)
            if (found := _SECTION.fullmatch(line))
        }
        if not titles:
            return first
        if "trajectories" not in titles.values():
            return None
        start = min(number for number, title in titles.items() if title == "trajectories")
        stop = min((number for number in titles if number > start), default=None)
        stream.seek(0)
        layout = find_layout(
            first.path, first.sheet, islice(stream, start, stop), _is_header, start
        )
    return layout and replace(layout, last_line=stop)
