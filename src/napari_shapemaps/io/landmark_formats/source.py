"""What every reader works with: a file, the user's options, and lines of numbers."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Required, TypedDict

import numpy as np

from napari_shapemaps.errors import ChoiceNeeded, FileError
from napari_shapemaps.landmarks import MAX_POSITIONS, ExampleImage, Ordering


class Content(TypedDict, total=False):
    """The fields of a `LandmarkSequence` that a file states."""

    coords: Required[np.ndarray]
    names: Sequence[str]
    units: str
    labels: np.ndarray
    example_names: Sequence[str]
    ordering: Ordering
    confidence: np.ndarray
    pinned: np.ndarray
    filled: np.ndarray
    uncertainty: np.ndarray
    images: Sequence[ExampleImage | None]


@dataclass(slots=True)
class Line:
    number: int
    text: str


@dataclass
class Source:
    """One file being read."""

    path: Path
    options: Mapping[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def head(self) -> str:
        """Enough of the start to tell the format by."""
        with self.path.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(65_536).lstrip()

    @cached_property
    def head_widths(self) -> list[int]:
        """How many numbers each of the first lines holds, up to one that holds anything else."""
        lines = [line for line in self.head.splitlines() if line.strip()[:1] not in ("", "#")]
        widths = []
        with suppress(FileError):
            for line in lines[:5]:
                widths.append(len(self.numbers(cells(line), None)))
        return widths

    def text(self) -> str:
        return self.path.read_bytes().decode("utf-8-sig", errors="replace")

    def lines(self, comment: str | tuple[str, ...] = (), keep: str = "") -> list[Line]:
        """The lines that are neither blank nor comments, stripped of all white space but `keep`."""
        text = self.text()
        # Stray CRs occur inside rows, so they end lines only in a file without LF.
        rows = text.replace("\r", "").split("\n") if "\n" in text.strip() else text.split("\r")
        blank = " \t\xa0\x1a\n"
        trimmed = blank.replace(keep, "")
        return [
            Line(number, row.strip(trimmed) if keep else bare)
            for number, row in enumerate(rows, 1)
            if (bare := row.strip(blank)) and not bare.startswith(comment)
        ]

    def error(self, problem: str, line: Line | int | None = None) -> FileError:
        return FileError(self.path, problem, line.number if isinstance(line, Line) else line)

    def choice(
        self, option: str, question: str, choices: Mapping[str, str], default: str | None = None
    ) -> str:
        """The user's answer, in any letter case. Asks unless there is a default."""
        answer = self.options.get(option, default)
        if answer is not None and answer in choices:
            return answer
        for value in choices:
            if answer is not None and answer.strip().casefold() == value.casefold():
                return value
        refusal = "" if answer is None else f"{answer!r} is not a choice. "
        raise ChoiceNeeded(self.path, refusal + question, option, choices)

    def typed(
        self, option: str, question: str, count: int, low: float = 1e-12, high: float = 1e12
    ) -> np.ndarray:
        """`count` numbers that the user types. One stands for all."""
        answer = self.options.get(option)
        try:
            text = re.sub(r"[x×()\[\]]", " ", answer or "")
            words = cells(text.replace(",", ".") if count == 1 else text)
            values = np.broadcast_to(np.array(words, float), count)
        except ValueError:
            values = np.array([np.nan])
        if not ((values >= low) & (values <= high)).all():
            refusal = "" if answer is None else f"{answer!r} cannot be used. "
            raise ChoiceNeeded(self.path, refusal + question, option, {})
        return values

    def count(self, text: str, line: Line) -> int:
        """A count that the file declares."""
        found = re.fullmatch(r"(\d{1,30})(\.0*)?", text.strip(" \t,;"))
        if not found:
            raise self.error(f"{text[:40]!r} should be a count.", line)
        self.check_size(int(found[1]), line)
        return int(found[1])

    def check_size(self, positions: int, line: Line | None = None) -> None:
        if positions > MAX_POSITIONS:
            problem = f"declares {positions:,} positions, and the limit is {MAX_POSITIONS:,}."
            raise self.error(f"{problem} Check the file, or split it.", line)

    def check_count(self, found: int, declared: int, line: Line) -> None:
        if found != declared:
            problem = f"declares {declared:,} points but holds {found:,}."
            raise self.error(f"{problem} Export it again, or correct the count.", line)

    def numbers(self, words: Sequence[str], line: Line | int | None) -> list[float]:
        """`words` as floats. NA is missing, and infinity is refused."""
        with suppress(ValueError):
            values = list(map(float, words))
            if math.inf not in values and -math.inf not in values:
                return values
        values = []
        for word in words:
            try:
                value = float(word.replace(",", ".").replace("−", "-"))
            except ValueError:
                value = np.nan if word.strip().upper() in ("", "NA", "N/A", "?") else np.inf
            if abs(value) == np.inf:
                raise self.error(
                    f"{word[:40]!r} is not a number. Write NaN if it is missing.", line
                )
            values.append(value)
        return values

    def table(self, lines: Sequence[Line], widths: Sequence[int] = (2, 3)) -> np.ndarray:
        """(line, number) from lines that are equally wide, as one of `widths` if any are given."""
        if not lines:
            return np.empty((0, widths[0] if widths else 0))
        width = len(cells(lines[0].text))
        if widths and width not in widths:
            width = widths[0]
        # Unusual spelling, or a mistake, leaves the fast path and is taken line by line.
        with suppress(ValueError):
            values = np.loadtxt(
                [line.text.strip() or "?" for line in lines], ndmin=2, comments=None
            )
            if values.shape == (len(lines), width) and not np.isinf(values).any():
                return values
        rows = []
        for line in lines:
            rows.append(self.numbers(cells(line.text), line))
            if len(rows[-1]) != width:
                raise self.error(f"should hold {width} numbers, not {len(rows[-1])}.", line)
        return np.array(rows)

    def blank_out(self, coords: np.ndarray, code: float) -> None:
        """Make missing the positions whose every coordinate is `code`, and say so."""
        marked = (coords == code).all(axis=-1)
        if marked.any():
            coords[marked] = np.nan
            self.notes.append(f"Positions marked {code:g} were read as missing: {marked.sum():,}.")


def cells(text: str) -> list[str]:
    """The numbers of a line, which commas either separate (1.5,2.5) or are part of (1,5 2,5)."""
    words = text.replace(";", " ").split()
    if "," in text and (len(words) == 1 or "." in text or ", " in text):
        return text.replace(",", " ").replace(";", " ").split()
    return [word.replace(",", ".") for word in words]


def unique_names(names: Iterable[str]) -> list[str]:
    """Names that tell landmarks apart: a blank one becomes its number, a repeat gets "(2)"."""
    used: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        unique = name = name.strip() or str(place)
        while unique in used:
            used[name] += 1
            unique = f"{name} ({used[name]})"
        used[unique] = 1
    return list(used)


def unit_name(text: str) -> str:
    """The usual short name of a unit of length."""
    spelled = text.strip(" \0()[]").casefold().replace("meter", "metre").removesuffix("s")
    short = {"millimetre": "mm", "centimetre": "cm", "metre": "m", "pixel": "px"}
    short |= {"micrometre": "um", "micron": "um", "μm": "um"}
    return short.get(spelled, spelled if spelled in short.values() else text.strip(" \0()[]"))
