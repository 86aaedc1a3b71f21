"""Motion capture in TRC: a row for each frame, where empty cells are gaps."""

import re
from array import array
from itertools import dropwhile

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
    # The first line holds a path, in whichever code page Windows had.
    lines = [line for line in source.lines(keep="\t", errors="replace") if line.text.strip(",; \t")]
    headers = (n for n, line in enumerate(lines[:10]) if re.match(r"\W*frame\b", line.text, re.I))
    if (header := next(headers, 0)) < 2:
        problem = "should have a header of rates and units, then `Frame#`, `Time` and the markers."
        raise source.error(problem, lines[:4][-1] if lines else None)
    if "\ufffd" in lines[header].text:
        raise source.error("has names that are not in UTF-8. Save it as UTF-8.", lines[header])
    keys, values = lines[header - 2 : header]
    words = [line.text.casefold().split() for line in (keys, values)]
    if len(words[0]) != len(words[1]) or separator_of(keys.text) in ",;":
        words = [[cell.casefold() for cell in _cells(line)] for line in (keys, values)]
    stated = {key.strip('"'): value.strip('"') for key, value in zip(*words, strict=False)}
    frames, markers = (
        source.count(stated[key], values) if stated.get(key, "")[:1].isdecimal() else None
        for key in ("numframes", "nummarkers")
    )
    source.check_size((frames or 0) * (markers or 0), values)
    rows = lines[header + 1 :]
    has_axes = rows and re.match(r"\W*(X|frame)", rows[0].text, re.IGNORECASE)
    initials = [cell[0].upper() for cell in _cells(rows.pop(0)) if cell] if has_axes else []
    axes = list(dropwhile(lambda initial: initial != "X", initials))
    counts = [count for count in (axes.count("X"), markers) if count]
    names = _marker_names(lines[header], counts)
    if markers not in (None, len(names)):
        source.notes.append(f"The file declares {markers} markers but holds {len(names)}.")
    # A marker has X, Y and Z, unless the row of axes shows fewer or further columns.
    stride = [*axes, "X"].index("X", 1) if axes else 3
    stride = stride if stride > 1 and axes[1:2] == ["Y"] else 3
    source.check_size(len(rows) * len(names))
    width = 2 + stride * len(names)
    # Cortex puts the markers that it could not identify after the named ones.
    unnamed_stride = stride if len(names) in counts or not (names or counts) else 0
    numbers = [_numbers(source, line, width, unnamed_stride) for line in rows]
    if (unnamed := (max(map(len, numbers), default=0) - width) // stride) > 0:
        if names:
            source.notes.append(f"Markers without a name were left out: {unnamed}.")
        else:
            source.notes.append("No marker has a name, so a column may pass from one to another.")
            source.check_size(len(rows) * unnamed)
            names, width = [""] * unnamed, 2 + stride * unnamed
    table = np.full((len(rows), width), np.nan)
    for row, values_of_row in zip(table, numbers, strict=True):
        row[: len(values_of_row)] = values_of_row[:width]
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
    stems = [re.sub(r"[ _.:-]?[XYZ]$", "", name, flags=re.IGNORECASE) for name in named]
    if stems[::3] == stems[1::3] == stems[2::3]:
        readings.append(stems[::3])
    return next((names for count in counts for names in readings if len(names) == count), named)


def _numbers(source: Source, line: Line, width: int, unnamed_stride: int) -> array:
    """A row. With `unnamed_stride`, whole markers of so many cells may follow its `width`."""
    words = line.text.split()
    if len(words) == width and words[0].isdigit() and "\t\t\t" not in line.text.strip():
        return array("d", source.numbers(words, line))  # no gaps, in any mix of tabs and spaces
    words = _cells(line)
    may_follow = unnamed_stride and separator_of(line.text) != ","  # it may be a decimal comma
    if len(words) > width and not (may_follow and (len(words) - width) % unnamed_stride == 0):
        raise source.error(f"holds {len(words)} cells, but its markers fill only {width}.", line)
    if len(words) < width and separator_of(line.text) == " ":
        raise source.error("is short and has no tabs to show which markers are missing.", line)
    return array("d", source.numbers(words, line))
