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
        raise source.error("should name its markers after `Frame#` and `Time`.", 4)
    stated = dict(zip(lines[1].text.casefold().split(), lines[2].text.split(), strict=False))
    frames, markers = (
        source.count(stated.get(key, ""), lines[2]) for key in ("numframes", "nummarkers")
    )
    source.check_size(frames * markers, lines[2])
    names = [name for name in _cells(lines[3].text)[2:] if name.strip()]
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


def _cells(text: str) -> list[str]:
    return text.rstrip().split("\t") if "\t" in text.strip() else text.split()


def _numbers(source: Source, line: Line, width: int) -> list[float]:
    words = _cells(line.text)
    if len(words) > width:
        raise source.error(f"holds {len(words)} cells, but its markers fill only {width}.", line)
    if len(words) < width and "\t" not in line.text:
        raise source.error("is short and has no tabs to show which markers are missing.", line)
    return source.numbers(words, line)
