"""MorphoJ's exported data sets: a row for each specimen, with RawCoord1, RawCoord2 and so on."""

import re

from napari_shapemaps.io.landmark_formats import wide_table
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.table_layout import Row, find_layouts

_COORDINATE = re.compile(r"([A-Za-z]*)[ _]?coord[ _]?(\d+)", re.IGNORECASE)


def recognises(source: Source) -> bool:
    return "coord" in source.head.casefold() and bool(find_layouts(source.path, _kinds))


def read(source: Source) -> Content:
    layout = source.layout(_kinds, "has no columns RawCoord1, RawCoord2 and so on.")
    kinds = _kinds(layout.header)
    default = "raw" if "raw" in kinds else next(iter(kinds))
    choices = {kind: f"the columns {layout.header[min(kinds[kind].values())]}…" for kind in kinds}
    numbered = kinds[source.choice("coordinates", "Which coordinates?", choices, default)]
    if absent := sorted(set(range(1, len(numbered) + 1)) - set(numbered)):
        raise source.error(f"lacks the column of coordinate {absent[0]}.", layout.line)
    dims = source.dimensions(len(numbered), layout.line)
    columns = {
        str(landmark + 1): {
            "xyz"[axis]: numbered[landmark * dims + axis + 1] for axis in range(dims)
        }
        for landmark in range(len(numbered) // dims)
    }
    content = wide_table.gather(source, layout, columns)
    content["ordering"] = "specimens"
    return content


def _kinds(header: Row) -> dict[str, dict[int, int]]:
    """For raw coordinates, Procrustes coordinates and any others: the place of each number."""
    kinds: dict[str, dict[int, int]] = {}
    for place, found in enumerate(map(_COORDINATE.fullmatch, header)):
        if found:
            kinds.setdefault(found[1].casefold() or "raw", {})[int(found[2])] = place
    return {kind: places for kind, places in kinds.items() if len(places) > 3}
