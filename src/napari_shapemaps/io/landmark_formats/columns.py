"""What a table's column names mean."""

import re
from functools import lru_cache

from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.io.table_layout import Layout, Row
from napari_shapemaps.landmarks import Ordering
from napari_shapemaps.units import unit_name

EXAMPLE_COLUMNS: dict[str, Ordering | None] = {
    "frame": None,
    "phase": "cycle",
    "time": None,
    "timestamp": None,
    "t": None,
    "timepoint": None,
    "example": None,
    "specimen": "specimens",
    "individual": "specimens",
    "subject": "specimens",
    "sample": "specimens",
    "image": "specimens",
}
"""Names of the column that tells examples apart, best first, with the ordering each implies."""

LANDMARK_COLUMNS = (
    "landmark", "lm", "marker", "keypoint", "bodypart", "node", "track", "particle", "point", "name"
)  # fmt: skip

INDIVIDUAL_COLUMNS = ("track", "animal", "individual", "instance", "person")
"""Names of the column that says whose landmarks a row holds, where a frame shows several."""

_LONGEST_HEADING = 200
"""Characters. A whole row can look like one heading, under the wrong separator."""
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$|[_ ](mm|cm|um|px)$", re.IGNORECASE)


def without_unit(name: str) -> tuple[str, str]:
    """A heading such as "x (mm)" as its name and its unit."""
    name = name[:_LONGEST_HEADING]
    found = _UNIT.search(name)
    return (name[: found.start()], unit_name(found[1] or found[2] or "")) if found else (name, "")


@lru_cache(maxsize=2**14)
def column_key(name: str) -> str:
    """The plain form of a column name: "Track ID" is "track", and "POSITION_X" is "x"."""
    key = re.sub(r"[\W_]+", "", without_unit(name)[0].casefold())
    key = re.sub(r"^(pos|position|coord)(?=[xyzt]$)|(?<=^[xyz])(pos|position|coord)$", "", key)
    return re.sub(r"(?<=\w\w)(id|idx|no|nr|number|index)$", "", key)


def find_column(header: Row, *keys: str) -> int | None:
    """The place of the first of `keys` that the header has."""
    found = [column_key(name) for name in header]
    return next((found.index(key) for key in keys if key in found), None)


def stated_units(source: Source, layout: Layout, places: list[int]) -> str:
    """The one unit that the coordinate columns give, in their names or in the row below."""
    units = {without_unit(layout.header[place])[1] for place in places}
    units |= {unit_name(layout.units[place]) for place in places if place < len(layout.units)}
    units -= {"", "-"}
    if len(units) > 1:
        listed = " and ".join(sorted(units))
        raise source.error(f"has coordinates in {listed}. Convert them to one unit.", layout.line)
    return units.pop() if units else ""
