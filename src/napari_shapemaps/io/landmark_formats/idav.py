"""IDAV Landmark Editor's .pts: named 3D points."""

import re

from napari_shapemaps.io.landmark_formats.source import Content, Line, Source, unique_names


def recognises(source: Source) -> bool:
    return re.match(r"Version\s+1[.,]0\s+\d+\s*$", source.head, re.I | re.MULTILINE) is not None


def read(source: Source) -> Content:
    lines = source.lines()
    if len(lines) < 2:
        raise source.error("should start with `Version 1.0` and the number of points.", 1)
    declared = source.count(lines[1].text, lines[1])
    names, rows = [], []
    for line in lines[2:]:
        name, *position = line.text.rsplit(maxsplit=3)
        names.append(name)
        rows.append(Line(line.number, " ".join(position)))
    points = source.table(rows, (3,))
    source.check_count(len(points), declared, lines[1])
    source.blank_out(points, 9999)
    return Content(coords=points[None], names=unique_names(names))
