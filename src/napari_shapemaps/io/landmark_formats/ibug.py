"""The .pts files of ibug's face data sets: pixels that count from 1."""

import re

from napari_shapemaps.io.landmark_formats.picture_files import find_picture, in_pixels
from napari_shapemaps.io.landmark_formats.source import Content, Source


def recognises(source: Source) -> bool:
    return re.search(r"^\s*n_points\s*:", source.head[:200], re.I | re.MULTILINE) is not None


def read(source: Source) -> Content:
    lines = source.lines(comment=("#", "//"))
    texts = [line.text for line in lines]
    counts = [line for line in lines if line.text.casefold().startswith("n_points")]
    if not counts or "{" not in texts:
        raise source.error("should give `n_points:` and then the points between braces.", 1)
    declared = source.count(counts[0].text.partition(":")[2], counts[0])
    points = source.table(
        lines[texts.index("{") + 1 : texts.index("}") if "}" in texts else None], (2,)
    )
    source.check_count(len(points), declared, counts[0])
    source.blank_out(points, -1)
    return Content(coords=points[None] - 1, units="px", images=in_pixels([find_picture(source)]))
