"""Motion capture in TRC: a tab-separated row for each frame, where empty cells are gaps."""

import re

import numpy as np

from napari_shapemaps.io.landmark_formats.source import (
    Content,
    Line,
    Source,
    unique_names,
    unit_name,
)


def recognises(source: Source) -> bool:
    return source.head[:12].casefold() == "pathfiletype"


def read(source: Source) -> Content:
    lines = source.lines(keep="\t")
    if len(lines) < 5 or not lines[3].text.casefold().startswith("frame"):
        problem = "should have five lines of header, with the markers after `Frame#` and `Time`."
        raise source.error(problem, lines[:4][-1] if lines else None)
    stated = dict(zip(lines[1].text.casefold().split(), lines[2].text.split(), strict=False))
    frames, markers = (
        source.count(stated.get(key, ""), lines[2]) for key in ("numframes", "nummarkers")
    )
    source.check_size(frames * markers, lines[2])
    names = _marker_names(lines[3].text, markers)
    if len(names) != markers:
        source.notes.append(f"The file declares {markers} markers but names {len(names)}.")
    rows = lines[5:] if re.match(r"\s*X", lines[4].text, re.IGNORECASE) else lines[4:]
    source.check_size(len(rows) * len(names))
    values = np.full((len(rows), 2 + 3 * len(names)), np.nan)
    for row, line in zip(values, rows, strict=True):
        numbers = _numbers(source, line, len(row))
        row[: len(numbers)] = numbers
    if len(rows) != frames:
        source.notes.append(f"The file declares {frames:,} frames but holds {len(rows):,}.")
    return Content(
        coords=values[:, 2:].reshape(len(rows), len(names), 3),
        names=unique_names(names),
        example_names=[f"{frame:.10g}" for frame in values[:, 0]],
        units=unit_name(stated.get("units", "")),
    )


def _marker_names(text: str, declared: int) -> list[str]:
    """Names may hold spaces, be separated by them, or be blank above their three columns."""
    tabbed = text.split("\t")[2:]
    named = [name for name in tabbed if name.strip()]
    readings = (named, text.split()[2:], tabbed[::3][:declared] if len(named) < declared else [])
    return next((names for names in readings if len(names) == declared), named)


def _numbers(source: Source, line: Line, width: int) -> list[float]:
    words = line.text.split()
    if len(words) != width and "\t" in line.text:
        words = line.text.rstrip().split("\t")
    if len(words) > width:
        raise source.error(f"holds {len(words)} cells, but its markers fill only {width}.", line)
    if len(words) < width and "\t" not in line.text:
        raise source.error("is short and has no tabs to show which markers are missing.", line)
    return source.numbers(words, line)
