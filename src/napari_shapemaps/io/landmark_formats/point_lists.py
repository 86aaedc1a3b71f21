"""Points as rows of numbers: elastix input, transformix output and bare lists."""

import re

import numpy as np

from napari_shapemaps.io.landmark_formats.picture_files import find_picture, in_pixels
from napari_shapemaps.io.landmark_formats.slicer import RAS_TO_LPS
from napari_shapemaps.io.landmark_formats.source import Content, Line, Source

_SPACES = {
    "voxels": "voxel indices x y z, as in DIR-Lab",
    "lps": "millimetres in the scan's space, as in ITK, elastix and POPI",
    "ras": "millimetres in RAS, as in NIfTI and Slicer's window",
    "other": "anything else, to be used as written",
}
_OUTPUT_POINT = re.compile(r"OutputPoint\s*=\s*\[([^\]]*)\]", re.IGNORECASE)
_BASES = {"1": "from 1, as in DIR-Lab and MATLAB", "0": "from 0, as in ITK and Python"}


def recognises_elastix(source: Source) -> bool:
    if re.match(r"(point|index)\s+\d+\s+[-+.\d]", source.head, re.IGNORECASE):
        return True
    widths = source.head_widths
    return len(widths) > 1 and widths[0] == 1 and set(widths[1:]) in ({2}, {3})


def recognises_transformix(source: Source) -> bool:
    return _OUTPUT_POINT.search(source.head[:1000]) is not None


def recognises_bare(source: Source) -> bool:
    return set(source.head_widths[:3]) in ({2}, {3})


def read_elastix(source: Source) -> Content:
    lines = source.lines(comment="#")
    keyword = lines.pop(0).text.casefold() if lines and lines[0].text.isalpha() else "index"
    if keyword not in ("point", "index") or not lines:
        raise source.error("should start with `point` or `index`, then the number of points.", 1)
    declared = source.count(lines[0].text, lines[0])
    points = source.table(lines[1:])
    source.check_count(len(points), declared, lines[0])
    if keyword == "point":
        return Content(coords=points[None], units="mm")
    if points.shape[1] == 2 and "spacing" not in source.options:
        return Content(coords=points[None], units="px", images=in_pixels([find_picture(source)]))
    return Content(coords=from_voxels(source, points)[None], units="mm")


def read_transformix(source: Source) -> Content:
    rows = []
    for line in source.lines():
        if not (found := _OUTPUT_POINT.search(line.text)):
            raise source.error("has no OutputPoint. Run transformix again.", line)
        rows.append(Line(line.number, found[1]))
    return Content(coords=source.table(rows)[None], units="mm")


def read_bare(source: Source) -> Content:
    points = source.table(source.lines(comment="#"))[None]
    if points.shape[2] == 2:  # only a picture makes a flat list's units and base matter
        if (picture := find_picture(source)) is None:
            return Content(coords=points)
        base = int(source.choice("base", "Where do the picture's pixels count from?", _BASES))
        return Content(coords=points - base, units="px", images=in_pixels([picture]))
    space = source.choice("space", "What do the numbers stand for?", _SPACES)
    if space == "voxels":
        base = int(source.choice("base", "Where do the voxels count from?", _BASES))
        source.blank_out(points, base - 1)  # the voxel before the first
        return Content(coords=from_voxels(source, points - base), units="mm")
    if space == "other":
        return Content(coords=points)
    return Content(coords=points * RAS_TO_LPS if space == "ras" else points, units="mm")


def from_voxels(source: Source, indices: np.ndarray) -> np.ndarray:
    """Millimetres from indices that count from 0, on a grid along the patient's axes."""
    dims = indices.shape[-1]
    question = "What is the voxel size in mm along x, y and z? For example: 0.97 0.97 2.5."
    points = indices * source.typed("spacing", question, dims)
    if "origin" in source.options:
        question = "Where is the first voxel, in LPS mm? For example: -120 -95.5 30."
        return points + source.typed("origin", question, dims, low=-1e12)
    source.notes.append("The first voxel was put at 0. To lay the points over a scan, set origin.")
    return points
