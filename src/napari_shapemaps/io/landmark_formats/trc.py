"""Motion capture in TRC: a row for each frame, where empty cells are gaps."""

import re

import numpy as np

from napari_shapemaps.io.landmark_formats.source import (
    Content,
    Line,
    Source,
    cells,
    separator_of,
    unique_names,
)
from napari_shapemaps.units import unit_name


def recognises(source: Source) -> bool:
    return source.head.lstrip('"')[:12].casefold() == "pathfiletype"


def read(source: Source) -> Content:
    lines = [line for line in source.lines(keep="\t") if line.text.strip(",; \t")]
    headers = (n for n, line in enumerate(lines[:10]) if re.match(r"\W*frame\b", line.text, re.I))
    if (header := next(headers, 0)) < 2:
        problem = "should have a header of rates and units, then `Frame#`, `Time` and the markers."
        raise source.error(problem, lines[:4][-1] if lines else None)
    keys, values = lines[header - 2 : header]
    words = [line.text.casefold().split() for line in (keys, values)]
    if len(words[0]) != len(words[1]) or separator_of(keys.text) in ",;":
        words = [[cell.casefold() for cell in _cells(line)] for line in (keys, values)]
    stated = {key.strip('"'): value.strip('"') for key, value in zip(*words, strict=False)}
    frames, markers = (
        source.count(stated[key], values) if stated.get(key) else None
        for key in ("numframes", "nummarkers")
    )
    source.check_size((frames or 0) * (markers or 0), values)
    rows = lines[header + 1 :]
    has_axes = rows and re.match(r"\W*X", rows[0].text, re.IGNORECASE)
    axes = [cell[0].upper() for cell in _cells(rows.pop(0)) if cell] if has_axes else []
    names = _marker_names(lines[header], [count for count in (axes.count("X"), markers) if count])
    if markers not in (None, len(names)):
        source.notes.append(f"The file declares {markers} markers but holds {len(names)}.")
    # A marker has X, Y and Z, unless the row of axes shows fewer or further columns.
    stride = [*axes, "X"].index("X", 1) if axes else 3
    stride = stride if stride > 1 and axes[1:2] == ["Y"] else 3
    source.check_size(len(rows) * len(names))
    table = np.full((len(rows), 2 + stride * len(names)), np.nan)
    for row, line in zip(table, rows, strict=True):
        numbers = _numbers(source, line, len(row))
        row[: len(numbers)] = numbers
    if frames not in (None, len(rows)):
        source.notes.append(f"The file declares {frames:,} frames but holds {len(rows):,}.")
    return Content(
        coords=table[:, 2:].reshape(len(rows), len(names), stride)[..., :3],
        names=unique_names(names),
        example_names=[f"{frame:.10g}" for frame in table[:, 0]],
        units=unit_name(stated.get("units", "")),
    )


def _cells(line: Line) -> list[str]:
    """Real files mix separators, so each line has its own."""
    return cells(line.text, separator_of(line.text))


def _marker_names(line: Line, counts: list[int]) -> list[str]:
    """As many as one of `counts`, if some reading gives that.

    Names may hold spaces, be parted by them, stand above each of their columns, or be blank.
    """
    parted = _cells(line)[2:]
    named, thirds = list(filter(None, parted)), parted[::3]
    readings = [named, line.text.replace(",", " ").replace(";", " ").split()[2:]]
    if all(name in ("", thirds[place // 3]) for place, name in enumerate(parted)):
        padded = thirds + [""] * (max(counts[:1], default=0) - len(thirds))
        has_room = line.text.count(separator_of(line.text)) >= 3 * len(padded) - 1
        readings.insert(1 if has_room else 2, padded)
    return next((names for count in counts for names in readings if len(names) == count), named)


def _numbers(source: Source, line: Line, width: int) -> list[float]:
    words = line.text.split()
    if len(words) == width and words[0].isdigit():  # no gaps, whatever mix of tabs and spaces
        return source.numbers(words, line)
    words = _cells(line)
    if len(words) > width:
        raise source.error(f"holds {len(words)} cells, but its markers fill only {width}.", line)
    if len(words) < width and separator_of(line.text) == " ":
        raise source.error("is short and has no tabs to show which markers are missing.", line)
    return source.numbers(words, line)
