"""Amira's and Avizo's landmark sets: a header, then a numbered section for each set."""

import re

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Line, Source
from napari_shapemaps.units import unit_name

_SET = re.compile(r"Markers\s*\{\s*(float|double)\s*\[([23])\]\s*Coordinates\d*\s*\}[\s=]*@(\d+)")


def recognises(source: Source) -> bool:
    is_amira = re.match(r"#\s*(AmiraMesh|Avizo|HyperMesh)", source.head, re.IGNORECASE)
    return bool(is_amira and _SET.search(source.head))


def read(source: Source) -> Content:
    sets = _SET.findall(source.head)
    declared = re.search(r"(?:define\s+|\bn)Markers\s+(\S+)", source.head)
    if not sets or not declared:
        raise source.error("should have `define Markers` and their `Coordinates` in its header.")
    line = Line(source.head.count("\n", 0, declared.start()) + 1, declared[0])
    count = source.count(declared[1], line)
    source.check_size(count * len(sets), line)
    encoding = source.head.partition("\n")[0].upper()
    if "BINARY" in encoding:
        order, content = "<" if "LITTLE" in encoding else ">", source.path.read_bytes()
        coords = [_binary(source, content, order, count, *stated) for stated in sets]
    else:
        sections = _sections(source)
        coords = [source.table(sections.get(number, []), (int(dims),)) for _, dims, number in sets]
    for points in coords:
        source.check_count(len(points), count, line)
    units = re.search(r'Units\s*\{[^}]*?Coordinates\s+"([^"]*)"', source.head)
    return Content(coords=np.array(coords, float), units=unit_name(units[1]) if units else "")


def _sections(source: Source) -> dict[str, list[Line]]:
    sections: dict[str, list[Line]] = {}
    rows: list[Line] = []
    for line in source.lines(comment="#"):
        if line.text.startswith("@"):
            rows = sections.setdefault(line.text[1:].strip(), [])
        else:
            rows.append(line)
    return sections


def _binary(
    source: Source, content: bytes, order: str, count: int, kind: str, dims: str, number: str
) -> np.ndarray:
    if not (found := re.search(rb"\n@%d\r?\n" % int(number), content)):
        raise source.error(f"lacks its section @{number}. Save it again.")
    number_type = order + ("f4" if kind == "float" else "f8")
    return np.frombuffer(content, number_type, count * int(dims), found.end()).reshape(count, -1)
