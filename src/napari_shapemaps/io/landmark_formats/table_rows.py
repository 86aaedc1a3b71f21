"""From rows of a table to (example, landmark) arrays."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats.source import Source, unique_names
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.table_layout import Layout
from napari_shapemaps.io.tables import as_numbers, as_text, merged
from napari_shapemaps.numerals import parse_number

Keys = tuple[np.ndarray, list[str]]
"""Each row's index into a list of names, and that list."""

_COUNT = re.compile(r"0|[1-9]\d{0,8}")


def positions(source: Source, layout: Layout, cells: pd.DataFrame, places: list[int]) -> np.ndarray:
    """(row, column): the coordinates in the columns at `places`."""
    if cells.empty:
        raise source.error("has no rows below its header.", layout.line)
    columns = cells[places]
    if all(kind.kind in "fi" for kind in columns.dtypes):
        values = columns.to_numpy(float, copy=True)
    else:
        values = np.column_stack([as_numbers(layout, columns[place]) for place in places])
    infinite = np.isinf(values)
    if infinite.any():
        line = int(cells.index[infinite.any(axis=1).argmax()])
        raise source.error("has an infinite coordinate. Empty the cell if it is missing.", line)
    return values


def text_columns(layout: Layout, places: Iterable[int]) -> list[int]:
    """Those of `places` that do not just count, since counts are read faster as numbers."""
    return [
        place
        for place in places
        if not all(_COUNT.fullmatch("".join(row[place : place + 1])) for row in layout.below)
    ]


def keys_of(source: Source, column: pd.Series, noun: str) -> Keys:
    """Which example or landmark each row names, in order of appearance."""
    if column.dtype.kind == "i":
        codes, numbers = pd.factorize(column)
        return codes, list(map(str, numbers.tolist()))
    codes, names = as_text(column)
    if (codes < 0).any():
        line = int(column.index[codes.argmin()])
        raise source.error(f"names no {noun}. Fill in the cell, or delete the row.", line)
    if all(re.fullmatch(r"\d+([.,]0)?", name) for name in names):
        whole = [name if name.isdigit() else name[:-2] for name in names]
        return merged(codes, whole, whole)
    return codes, names


def row_names(column: pd.Series) -> list[str]:
    """A name of its own for each row."""
    codes, names = as_text(column)
    return unique_names(np.array([*names, ""], dtype=object)[codes])


def example_order(names: list[str]) -> list[int]:
    """Examples that differ only in a number go by that number. Others stay as they come."""
    try:
        return np.argsort(list(map(parse_number, names)), stable=True).tolist()
    except ValueError:
        parts = [re.split(r"(\d+(?:[.,]\d+)?)", name) for name in names]
    if len({tuple(part[::2]) for part in parts}) > 1:
        return list(range(len(names)))
    numbers = [list(map(parse_number, part[1::2])) for part in parts]
    return sorted(range(len(names)), key=numbers.__getitem__)


def examples_of(source: Source, column: pd.Series) -> Keys:
    if column.dtype.kind == "i":
        numbers = column.to_numpy()
        if (np.diff(numbers) > 0).all():
            codes = np.arange(len(numbers))
        else:
            codes, numbers = pd.factorize(numbers, sort=True)
        return codes, [f"{number}" for number in numbers.tolist()]
    codes, names = keys_of(source, column, "frame")
    return _reordered((codes, names), example_order(names))


def landmarks_of(source: Source, column: pd.Series, examples: Keys) -> Keys:
    """In the file's order, unless absent rows make that order an accident."""
    codes, names = keys_of(source, column, "landmark")
    first = np.count_nonzero(examples[0] == examples[0][0])
    if first < len(names):
        codes, names = alike_merged((codes, names), examples)
    counts = np.bincount(codes)
    if len(rare := np.flatnonzero(counts < len(examples[1]) / 2)):
        source.notes.append(
            f"Landmarks with a row in under half of the frames: {len(rare):,}. The first is "
            f"{names[rare[0]]!r}; check its spelling."
        )
    if first >= len(names):
        return codes, names
    order = sorted(range(len(names)), key=lambda place: natural_key(names[place]))
    return _reordered((codes, names), order)


def alike_merged(keys: Keys, examples: Keys) -> Keys:
    """Nose and nose are one, unless an example has both."""
    codes, names = merged(*keys, [name.casefold() for name in keys[1]])
    if names != keys[1] and pd.Index((examples[0] * len(names) + codes)[codes >= 0]).is_unique:
        return codes, names
    return keys


def landmarks_by_order(source: Source, examples: Keys) -> Keys:
    """Without names, the k-th row of each example is landmark k."""
    codes, names = examples
    counts = np.bincount(codes)
    if (odd := np.flatnonzero(counts != counts[0])).size:
        raise source.error(
            f"has {counts[0]} points in frame {names[0]} but {counts[odd[0]]} in frame "
            f"{names[odd[0]]}. Add a column `landmark` that says which is which."
        )
    if len(names) > 1:
        source.notes.append("No column names the landmarks, so they were matched by their order.")
    within = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    return within, [str(number + 1) for number in range(counts[0])]


class Grid:
    """The place of each row among examples and landmarks."""

    def __init__(
        self,
        source: Source,
        lines: pd.Index,
        examples: Keys,
        landmarks: Keys,
        noun: str = "landmark",
    ) -> None:
        self.shape = len(examples[1]), len(landmarks[1])
        source.check_size(self.shape[0] * self.shape[1])
        self.places = examples[0] * self.shape[1] + landmarks[0]
        if np.count_nonzero(self.spread(np.ones(len(lines), bool), False)) < len(lines):
            row = pd.Series(self.places).duplicated().argmax()
            landmark, example = landmarks[1][landmarks[0][row]], examples[1][examples[0][row]]
            raise source.error(
                f"has {noun} {landmark} a second time in frame {example}. Delete one row, or "
                "split the table if it holds several cases.",
                int(lines[row]),
            )

    def spread(self, values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        """(example, landmark, ...) from one value for each row."""
        grid = np.full((self.shape[0] * self.shape[1], *values.shape[1:]), absent, values.dtype)
        grid[self.places] = values
        return grid.reshape(*self.shape, *values.shape[1:])


def _reordered(keys: Keys, order: list[int]) -> Keys:
    codes, names = keys
    return np.argsort(order)[codes], [names[place] for place in order]
