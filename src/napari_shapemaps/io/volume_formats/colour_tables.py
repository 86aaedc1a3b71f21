"""Text files that give each label a name and a colour: Slicer's, FreeSurfer's and ITK-SNAP's."""

import re
from collections.abc import Iterable
from pathlib import Path

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.colours import segment_colour
from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import AnyPath, reading
from napari_shapemaps.io.table_layout import find_layouts
from napari_shapemaps.label_volume import Label, LabelLegend, LabelVolume
from napari_shapemaps.numerals import parse_number

MAX_BYTES = 16 * 2**20
_SUFFIXES = (".ctbl", ".csv", ".txt", ".label")
_CSV_FIELDS = {"labelvalue": "value", "name": "name", "typecodemeaning": "meaning"}
_CSV_FIELDS |= {f"color{part}": part for part in "rgb"}
_VALUE = r"(?P<value>\d+)\s+"
_RGB = r"(?P<r>[\d.]+)\s+(?P<g>[\d.]+)\s+(?P<b>[\d.]+)"
_ITK_SNAP_ROW = re.compile(rf'{_VALUE}{_RGB}\s+[\d.]+\s+\d\s+\d\s+"(?P<name>.*)"')
_SLICER_ROW = re.compile(rf"{_VALUE}(?P<name>\S.{{0,255}}?)\s+{_RGB}\s+[\d.]+")


def hex_colour(parts: Iterable[str], full: float = 1.0) -> str:
    """Red, green and blue from 0 to `full`, as "#rrggbb"."""
    red, green, blue = (round(255 * parse_number(part) / full) for part in parts)
    return "#" + bytes([red, green, blue]).hex()


def colour_shares(colour: str) -> list[str]:
    """Red, green and blue from 0 to 1, as text."""
    return [f"{part / 255:.6g}" for part in bytes.fromhex(colour[1:7])]


def tables_beside(path: Path) -> list[Path]:
    """The files that are named as this label file's colour table would be."""
    stem = re.sub(r"(\.seg|\.seq)?\.\w+(\.gz)?$", "", path.name.lower())
    stems = stem, f"{stem}_colortable", f"{stem.removesuffix('-label')}_colortable"
    present = {file.name.lower(): file for file in path.parent.iterdir()}
    names = dict.fromkeys(each + suffix for suffix in _SUFFIXES for each in stems)
    return [present[name] for name in names if name in present]


def read_colour_table(path: Path) -> LabelLegend:
    legend: dict[int, Label] = {}
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, f"is over {MAX_BYTES >> 20} MB, too large for a colour table.")
        rows = _csv_rows(path) or _text_rows(path)
    for line, row in rows.items():
        try:
            value, label = _entry(row)
        except (ValueError, OverflowError, KeyError) as error:
            problem = "should give a label's value, name, and red, green and blue from 0 to 255."
            raise FileError(path, problem, line) from error
        if legend.setdefault(value, label) != label:
            raise FileError(path, f"describes label {value} a second time. Keep one.", line)
    if not legend:
        raise FileError(path, "holds no colours. Save the colour table again.")
    return {value: label for value, label in legend.items() if value}


def write_colour_table(labels: LabelVolume, path: AnyPath) -> None:
    """Write the labels' names and colours as a 3D Slicer colour table.

    Parameters
    ----------
    labels
        Only the legend is written. Spaces in names become underscores, as the format asks.
    path
        Ends in .ctbl. `read_labels` finds a table that is named as the label file is.
    """
    lines = ["# Color table file", "0 Background 0 0 0 0"]
    for value, (name, colour) in sorted(labels.legend.items()):
        red, green, blue = bytes.fromhex(colour[1:7])
        lines.append(f"{value} {'_'.join(name.split()) or value} {red} {green} {blue} 255")
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join([*lines, ""]), encoding="utf-8")


def unnamed_label(value: int) -> Label:
    return Label(f"Label {value}", segment_colour(value))


def _text_rows(path: Path) -> dict[int, dict[str, str]]:
    """By line, the value, name, r, g and b of each label; empty where a line fits no form."""
    rows: dict[int, dict[str, str]] = {}
    for line, text in enumerate(map(str.strip, path.read_text("utf-8-sig").splitlines()), 1):
        if found := _ITK_SNAP_ROW.fullmatch(text):
            rows[line] = found.groupdict()
        elif found := _SLICER_ROW.fullmatch(text):
            rows[line] = found.groupdict() | {"name": found["name"].strip("'").replace("_", " ")}
        elif text and not text.startswith("#"):
            rows[line] = {}
    return rows


def _csv_rows(path: Path) -> dict[int, dict[str, str]]:
    """The same of Slicer's newer table with a header, if the file is one."""
    from napari_shapemaps.io.tables import read_cells  # pandas would slow the opening of any scan

    layouts = find_layouts(path, lambda row: {"value", "r"} <= set(map(_field, row)))
    if not layouts:
        return {}
    fields = list(map(_field, layouts[0].header))
    cells = read_cells(layouts[0], text=list(range(len(fields)))).fillna("")
    return {
        line: {field: cell.strip() for field, cell in zip(fields, row, strict=False) if cell}
        for line, *row in cells.itertuples()
    }


def _field(heading: str) -> str:
    return _CSV_FIELDS.get(re.sub("[^a-z]", "", heading.lower()), "")


def _entry(row: dict[str, str]) -> tuple[int, Label]:
    if not (value := parse_number(row["value"])).is_integer():
        raise ValueError(value)
    name = row.get("name") or row.get("meaning") or unnamed_label(int(value)).name
    return int(value), Label(name, hex_colour((row[part] for part in "rgb"), 255))
