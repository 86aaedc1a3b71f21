"""IMM's AAM shape files, .asf: positions as fractions of a picture's width and height."""

import re

import numpy as np

from napari_shapemaps.io.landmark_formats.picture_files import find_picture, in_pixels, picture_size
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.numerals import split_numbers


def recognises(source: Source) -> bool:
    pattern = r"^#.*(AAM Shape File|number of model points)"
    return re.search(pattern, source.head[:1000], re.IGNORECASE | re.MULTILINE) is not None


def read(source: Source) -> Content:
    lines = source.lines(comment="#")
    if not lines:
        raise source.error("holds only comments.")
    declared, rows = source.count(lines[0].text, lines[0]), lines[1:]
    name = rows.pop().text if rows and re.search(r"\.[A-Za-z]{3,4}$", rows[-1].text) else ""
    source.check_count(len(rows), declared, lines[0])
    fractions = np.empty((declared, 2))
    for place, row in enumerate(rows):
        if len(words := split_numbers(row.text)) < 7:
            raise source.error("should hold path, type, x, y and three point numbers.", row)
        fractions[place] = source.numbers(words[2:4], row)
    picture = find_picture(source, name) or find_picture(source)
    if size := picture_size(picture):
        return Content(coords=fractions[None] * size, units="px", images=in_pixels([picture]))
    question = (
        f"Its picture {name or source.path.stem} is not beside it, and the points are fractions of "
        "that. What are its width and height in pixels? For example: 800 600."
    )
    return Content(coords=fractions[None] * source.typed("size", question, 2), units="px")
