"""Text files that give each label a name and a colour: Slicer's, FreeSurfer's and ITK-SNAP's."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.colours import segment_colour
from napari_shapemaps.errors import FileError
from napari_shapemaps.label_volume import Label, LabelVolume, Legend
from napari_shapemaps.numerals import parse_number

MAX_BYTES = 16 * 2**20
_SUFFIXES = (".ctbl", ".csv", ".txt", ".label")
_HEADING = re.compile(r"^(?!#).*label[ _]?value", re.IGNORECASE)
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
    present = {name.lower(): name for name in os.listdir(path.parent)}  # noqa: PTH208
    names = dict.fromkeys(each + suffix for suffix in _SUFFIXES for each in stems)
    return [path.with_name(present[name]) for name in names if name in present]


def read_colour_table(path: Path) -> Legend:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, f"is over {MAX_BYTES >> 20} MB, too large for a colour table.")
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise FileError(path, f"cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise FileError(path, "is not UTF-8 text. Save it as UTF-8.") from error
    rows = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip(" \t,;")}
    heading = next((number for number, row in rows.items() if _HEADING.search(row)), 0)
    if heading:
        rows = {number: row for number, row in rows.items() if number > heading}
        entries = _csv_entries(lines[heading - 1], rows.values())
    else:
        rows = {number: row for number, row in rows.items() if not row.startswith("#")}
        entries = _text_entries(rows.values())
    legend: dict[int, Label] = {}
    for number in rows:
        try:
            value, label = next(entries)
        except (ValueError, OverflowError, KeyError, csv.Error) as error:
            problem = "should give a label's value, name, and red, green and blue from 0 to 255."
            raise FileError(path, problem, number) from error
        if legend.setdefault(value, label) != label:
            raise FileError(path, f"describes label {value} a second time. Keep one.", number)
    if not legend:
        raise FileError(path, "holds no colours. Save the colour table again.")
    return {value: label for value, label in legend.items() if value}


def write_colour_table(labels: LabelVolume, path: str | os.PathLike[str]) -> None:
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


def _text_entries(rows: Iterable[str]) -> Iterator[tuple[int, Label]]:
    for row in rows:
        if found := _ITK_SNAP_ROW.fullmatch(row):
            name = found["name"]
        elif found := _SLICER_ROW.fullmatch(row):
            name = found["name"].strip("'").replace("_", " ")
        else:
            raise ValueError(row)
        yield int(found["value"]), Label(name, hex_colour(found.group("r", "g", "b"), 255))


def _csv_entries(heading: str, rows: Iterable[str]) -> Iterator[tuple[int, Label]]:
    separator = max(",;\t|", key=heading.count)
    columns = [re.sub("[^a-z]", "", name) for name in heading.lower().split(separator)]
    for row in rows:
        (cells,) = csv.reader([row], delimiter=separator, skipinitialspace=True)
        entry = dict(zip(columns, map(str.strip, cells), strict=False))
        value = _whole_number(entry["labelvalue"])
        name = entry.get("name") or entry.get("typecodemeaning") or unnamed_label(value).name
        yield value, Label(name, hex_colour((entry[f"color{part}"] for part in "rgb"), 255))


def _whole_number(text: str) -> int:
    if not (number := parse_number(text)).is_integer():
        raise ValueError(text)
    return int(number)
