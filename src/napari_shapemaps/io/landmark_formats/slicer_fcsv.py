"""3D Slicer's older fiducial lists, .fcsv: one example in each file."""

import csv
import re
from pathlib import Path

import numpy as np

from napari_shapemaps.io.landmark_formats import slicer
from napari_shapemaps.io.landmark_formats.source import Content, Line, Source, unique_names
from napari_shapemaps.landmarks import LandmarkSequence, example_name

_HEADER = (
    "# Markups fiducial file version = 5.0\n"
    "# CoordinateSystem = LPS\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
)
_LABEL, _DESCRIPTION, _STATUS = 11, 12, 14
"""Columns. Slicer 5 writes the status without naming it in the header."""
_DEFINED, _MISSING, _UNPLACED = "2", "3", ("0", "1", "3")


def recognises(source: Source) -> bool:
    pattern = r'^"?#\s*(Markups fiducial file|Fiducial List file|columns\s*=\s*(id|label)\W+x\W)'
    return re.search(pattern, source.head[:2000], re.IGNORECASE | re.MULTILINE) is not None


def read(source: Source) -> Content:
    comments = [line for line in source.lines() if line.text.startswith(("#", '"#'))]
    lines = [line for line in source.lines(comment=("#", '"#')) if line.text.strip(",;")]
    is_slicer_3 = not any(re.search(r"file version|=\s*id\W", c.text, re.I) for c in comments)
    points, names, filled, ids = [], [], [], []
    for line in lines:
        separator = max(",;\t", key=line.text.count)  # a spreadsheet may have saved it again
        fields = next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
        if len(fields) < 4:
            raise source.error("should hold a name or id, then x, y and z.", line)
        fields += [""] * _STATUS
        placed = fields[_STATUS].strip() not in _UNPLACED  # those keep stale coordinates
        points.append(source.numbers(fields[1:4], line) if placed else [np.nan] * 3)
        ids.append(fields[0])
        names.append(fields[0 if is_slicer_3 else _LABEL])
        filled.append(slicer.is_filled(fields[_DESCRIPTION]))
    for line in comments:
        if declared := re.match(r"#\s*numPoints\s*=(.*)", line.text):
            source.check_count(len(points), source.count(declared[1], line), line)
    coords = np.array(points).reshape(1, -1, 3)
    if _is_ras(source, comments):
        coords = coords * slicer.RAS_TO_LPS
    source.is_ours = all(map(slicer.is_ours, ids))
    if not source.is_ours:
        names = slicer.without_list_name(names, [example_name(source.path)])
    content = Content(coords=coords, names=unique_names(names), units="mm")
    if any(filled):
        content["filled"] = np.array([filled])
    return content


def write(example: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    positions = np.nan_to_num(slicer.positions_for_slicer(example)).tolist()
    texts = slicer.descriptions(example, segments)
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(_HEADER)
        rows = csv.writer(stream, lineterminator="\n")
        for place, missing in enumerate(example.missing[0]):
            name = re.sub(r"[\r\n]", " ", example.names[place])
            pose = (*positions[place], 0, 0, 0, 1)
            status = _MISSING if missing else _DEFINED
            rows.writerow(
                (f"{slicer.OURS}_{place + 1}", *pose, 1, 1, 0, name, texts[place], "", status, 0)
            )


def _is_ras(source: Source, comments: list[Line]) -> bool:
    for line in comments:
        if stated := re.search(r"CoordinateSystem\s*=\s*(\w*)", line.text, re.IGNORECASE):
            if stated[1].upper() not in ("0", "RAS", "1", "LPS"):
                problem = f"the coordinate system {stated[1]!r} is neither RAS nor LPS."
                raise source.error(f"{problem} Save the points again from Slicer.", line)
            return stated[1].upper() in ("0", "RAS")
    return True
