"""NTSYS matrices, .nts and .dta: a row for each specimen, or for each landmark of one."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Line, Source, unique_names

_HEADER = re.compile(
    r"1\s+(?P<rows>\d+)(?P<row_labels>[LBE]?)\s+(?P<columns>\d+)(?P<column_labels>[LBE]?)"
    r"\s+(0(\s+\S+)??|1\s+(?P<code>[-+.,\d]+))(\s+DIM\s*=\s*(?P<dims>\d+))?",
    re.IGNORECASE,
)
_TOUCHING = re.compile(r"(?<=[\d.])(?=-)")
_COMMENTS = ('"', "'", "“", "”")


def recognises(source: Source) -> bool:
    lines = (line.strip() for line in source.head.splitlines())
    first = next((line for line in lines if line and not line.startswith(_COMMENTS)), "")
    # Under another suffix, four bare numbers are more likely the first row of a matrix.
    marked = source.path.suffix.lower() in (".nts", ".dta") or re.search("[A-Za-z]", first)
    return bool(_HEADER.fullmatch(first) and (marked or source.head.startswith(_COMMENTS)))


def read(source: Source) -> Content:
    lines = source.lines(comment=_COMMENTS)
    if not lines or not (header := _HEADER.fullmatch(lines[0].text)):
        problem = "should start with a header such as `1 20L 36 0 DIM=2`."
        raise source.error(problem, lines[0] if lines else None)
    n, width = (source.count(header[name], lines[0]) for name in ("rows", "columns"))
    source.check_size(n * width // 3, lines[0])
    if not n * width:
        raise source.error("declares no landmarks.", lines[0])
    body, labels = lines[1:], header["row_labels"].upper()
    names: list[str] = []
    if labels == "L" and not header["column_labels"] and _has_label_lines(body, n):
        names, body = [line.text for line in body[:n]], body[n:]
    words = (Line(line.number, word) for line in body for word in line.text.split())
    if labels == "L" and not names:
        names = [word.text for word in islice(words, n)]
    if header["column_labels"].upper() == "L":
        list(islice(words, width))
    rows: list[list[float]] = []
    for _ in range(n):
        names += [word.text for word in islice(words, labels == "B")]
        if len(row := _row(source, words, width)) < width:
            _allow_shortfall(source, len(rows) * width + len(row), n * width, lines[0], len(rows))
            break
        names += [word.text for word in islice(words, labels == "E")]
        rows.append(row)
    if surplus := next(words, None):
        raise source.error(f"holds more than the {n} × {width} values that it declares.", surplus)
    dims = source.dimensions(width, lines[0], int(header["dims"] or 0))
    coords = np.reshape(rows, (len(rows), -1, dims))
    if header["code"]:
        coords[(coords == source.numbers([header["code"]], lines[0])[0]).any(axis=-1)] = np.nan
    if width == dims and n > 2:  # as geomorph writes one specimen; a shape takes three landmarks
        points = np.pad(coords[:, 0], ((0, n - len(rows)), (0, 0)), constant_values=np.nan)
        content = Content(coords=points[None])
        if len(names) == n:
            content["names"] = unique_names(names)
        return content
    content = Content(coords=coords)
    if names:
        content["example_names"] = names[: len(rows)]
    return content


def _has_label_lines(body: list[Line], count: int) -> bool:
    """Whether the labels stand one to a line, where they may contain spaces."""
    numeric = [re.fullmatch(r"[-+.,\d\seE]+", line.text) is not None for line in body[: count + 1]]
    return numeric == [False] * count + [True]


def _row(source: Source, words: Iterator[Line], width: int) -> list[float]:
    row: list[float] = []
    for word in words:
        touching = "-" in word.text[1:]
        row += source.numbers(_TOUCHING.split(word.text) if touching else [word.text], word)
        if len(row) > width:
            raise source.error("a specimen ends in the middle of this line's numbers.", word)
        if len(row) == width:
            break
    return row


def _allow_shortfall(source: Source, found: int, declared: int, header: Line, whole: int) -> None:
    """The values may have been lost anywhere, which would shift every later specimen."""
    shortfall = f"declares {declared:,} values but holds {found:,}."
    if not whole:
        raise source.error(f"{shortfall} Export it again.", header)
    choices = {"keep": f"read {whole} specimens, trusting that only the end is lost"}
    source.choice("incomplete", f"The file {shortfall} Read it nevertheless?", choices)
    source.notes.append(f"The file {shortfall} Only the first {whole} specimens were read.")
