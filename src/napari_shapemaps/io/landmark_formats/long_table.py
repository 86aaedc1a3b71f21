"""The native table: one row for each landmark in each example."""

from pathlib import Path
from typing import cast, get_args

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats import table_rows
from napari_shapemaps.io.landmark_formats.columns import (
    EXAMPLE_COLUMNS,
    INDIVIDUAL_COLUMNS,
    LANDMARK_COLUMNS,
    column_key,
    find_column,
    stated_units,
)
from napari_shapemaps.io.landmark_formats.key_columns import key_columns
from napari_shapemaps.io.landmark_formats.picture_files import files_named
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.io.table_layout import Layout, Row, find_layouts
from napari_shapemaps.io.tables import CLOSING_CELLS, as_numbers, as_text, read_cells, write_table
from napari_shapemaps.landmarks import POSITION_FIELDS, LandmarkSequence, Ordering
from napari_shapemaps.numerals import is_number, parse_number
from napari_shapemaps.units import unit_name
from napari_shapemaps.wording import listed

_NUMERIC = ("x", "y", "z", "confidence", "likelihood", "score", "uncertainty")
_EXTRAS = (*_NUMERIC, *POSITION_FIELDS, "label", "segment", "framename", "units", "ordering")


def recognises(source: Source) -> bool:
    """Columns x and y, with one that names examples or landmarks, or with nothing else."""
    headers = [layout.header for layout in find_layouts(source.path, _has_axes)]
    return any(
        find_column(header, "frame", "phase", "specimen", *LANDMARK_COLUMNS[:-1]) is not None
        or {column_key(name) for name in header} <= {*_EXTRAS, "", "id", "name"}
        for header in headers
    )


def read(source: Source) -> Content:
    layout = source.layout(
        _has_axes,
        "has no header with the columns x and y. Name the columns frame, landmark, x, y and z, or "
        "give each landmark its own, such as nose_x and nose_y. Without a header, a row must hold "
        "only coordinates, or a name and coordinates.",
    )
    keys = [column_key(name) for name in layout.header]
    if repeated := [axis for axis in "xyz" if keys.count(axis) > 1]:
        raise source.error(f"has two columns named {repeated[0]}. Rename one.", layout.line)
    texts = {*EXAMPLE_COLUMNS, *LANDMARK_COLUMNS, *_EXTRAS, "id"} - set(_NUMERIC)
    texts |= {column_key(source.options.get(role, "id")) for role in ("frame", "landmark")}
    places = [place for place, key in enumerate(keys) if key in texts]
    cells = read_cells(layout, table_rows.text_columns(layout, places))
    axes = [keys.index(axis) for axis in "xyz" if axis in keys]
    points = table_rows.positions(source, layout, cells, axes)
    if len(axes) == 3 and np.isnan(points[:, 2]).all() and not np.isnan(points).all():
        points = points[:, :2]
    return gather(source, layout, cells, points, stated_units(source, layout, axes))


def gather(
    source: Source, layout: Layout, cells: pd.DataFrame, points: np.ndarray, units: str
) -> Content:
    """Arrange `points`, one for each row of `cells`, by the table's other columns."""
    frame, landmark = key_columns(source, layout.header, cells, _EXTRAS)
    examples = (np.zeros(len(cells), int), ["1"])
    if frame is not None:
        examples = table_rows.examples_of(source, cells[frame])
    if landmark is None:
        landmarks = table_rows.landmarks_by_order(source, examples)
    elif frame is None:
        landmarks = np.arange(len(cells)), table_rows.row_names(cells[landmark])
    else:
        names = _with_individuals(layout.header, cells, frame, landmark)
        landmarks = table_rows.landmarks_of(source, names, examples)
    grid = table_rows.Grid(source, cells.index, examples, landmarks)

    content = Content(coords=grid.spread(points), units=units)
    if landmark is not None:
        content["names"] = landmarks[1]
    if frame is not None:
        content["example_names"] = examples[1]
        if implied := EXAMPLE_COLUMNS.get(column_key(layout.header[frame])):
            content["ordering"] = implied
        content["named_after"] = files_named(source, layout.header[frame], examples[1])
    extras = {
        key: cells[place]
        for place, name in enumerate(layout.header)
        if (key := column_key(name)) in _EXTRAS
        and place not in (frame, landmark)
        and cells[place].notna().any()
    }
    _add_position_fields(content, source, layout, extras, grid)
    _add_descriptions(content, source, extras, examples)
    if "label" in extras:
        _add_labels(content, source, extras["label"], landmarks)
    return content


def write(landmarks: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    n, m, dims = landmarks.coords.shape
    example, landmark = np.divmod(np.arange(n * m), m)
    frames = list(landmarks.example_names)
    sortable = _read_back_in_order(frames, path)  # if not, they get a column of their own
    columns = {
        "frame": _repeated(frames, example) if sortable else example + 1,
        "landmark": _repeated(unique_names(landmarks.names), landmark),
        **dict(zip("xyz", landmarks.coords.reshape(-1, dims).T, strict=False)),
    }
    for name, values in (("label", landmarks.labels), ("segment", segments)):
        if values is not None:
            columns[name] = values[landmark]
    for name in POSITION_FIELDS:
        if (values := getattr(landmarks, name)) is not None:
            columns[name] = values.ravel().astype(int if values.dtype == bool else float)
    if not sortable:
        columns["frame_name"] = _repeated(frames, example)
    for name, text in (("units", landmarks.units), ("ordering", landmarks.ordering)):
        if text:
            columns[name] = _repeated([text], np.zeros(n * m, int))
    write_table(pd.DataFrame(columns), path)


def _read_back_in_order(frames: list[str], path: Path) -> bool:
    """Whether these names, in the column `frame`, would give the same examples again."""
    if unique_names(frames) != frames or frames[-1].casefold() in CLOSING_CELLS:
        return False
    return table_rows.examples_of(Source(path), pd.Series(frames))[1] == frames


def _repeated(texts: list[str], indices: np.ndarray) -> pd.Categorical:
    return pd.Categorical(texts)[indices]


def _has_axes(row: Row) -> bool:
    named = [cell for cell in row if "x" in cell.lower() or "y" in cell.lower()]
    return {"x", "y"} <= set(map(column_key, named))


def _with_individuals(header: Row, cells: pd.DataFrame, frame: int, landmark: int) -> pd.Series:
    """The landmarks' names, as rat/nose where a frame shows several individuals."""
    individual = find_column(header, *INDIVIDUAL_COLUMNS)
    if individual in (None, frame, landmark) or not cells.duplicated([frame, landmark]).any():
        return cells[landmark]
    return cells[individual].astype("string") + "/" + cells[landmark].astype("string")


def _add_position_fields(
    content: Content,
    source: Source,
    layout: Layout,
    extras: dict[str, pd.Series],
    grid: table_rows.Grid,
) -> None:
    if (column := extras.get("confidence", extras.get("likelihood"))) is not None:
        content["confidence"] = grid.spread(as_numbers(layout, column))
    elif "score" in extras and pd.api.types.is_float_dtype(extras["score"]):
        content["confidence"] = grid.spread(as_numbers(layout, extras["score"]).clip(0, 1))
    if "uncertainty" in extras:
        content["uncertainty"] = grid.spread(as_numbers(layout, extras["uncertainty"]))
    if "pinned" in extras:
        content["pinned"] = grid.spread(_flags(source, extras["pinned"]), False)
    if "filled" in extras:
        content["filled"] = grid.spread(_flags(source, extras["filled"]), False)


def _flags(source: Source, column: pd.Series) -> np.ndarray:
    codes, texts = as_text(column)
    meanings = dict.fromkeys(("1", "1.0", "true", "yes"), True)
    meanings |= dict.fromkeys(("0", "0.0", "false", "no"), False)
    for code, text in enumerate(texts):
        if text.casefold() not in meanings:
            line = int(column.index[np.argmax(codes == code)])
            raise source.error(f"{text[:40]!r} should be 1 or 0.", line)
    return np.array([*(meanings[text.casefold()] for text in texts), False])[codes]


def _add_descriptions(
    content: Content, source: Source, extras: dict[str, pd.Series], examples: table_rows.Keys
) -> None:
    if "units" in extras:
        content["units"] = unit_name(_one_text(source, extras["units"], "units"))
    if "ordering" in extras:
        ordering = _one_text(source, extras["ordering"], "ordering").casefold()
        if ordering not in get_args(Ordering):
            problem = f"the ordering {ordering!r} should be cycle, sequence or specimens."
            raise source.error(problem, int(extras["ordering"].first_valid_index()))
        content["ordering"], source.is_ours = cast(Ordering, ordering), True
    if "framename" in extras:
        codes, texts = as_text(extras["framename"])
        first_rows = np.unique(examples[0], return_index=True)[1]
        content["example_names"] = [texts[code] if code >= 0 else "" for code in codes[first_rows]]


def _one_text(source: Source, column: pd.Series, name: str) -> str:
    distinct = column.drop_duplicates()
    codes, texts = as_text(distinct)
    for code, text in enumerate(texts):
        if text.casefold() != texts[0].casefold():
            line = int(distinct.index[np.argmax(codes == code)])
            raise source.error(f"changes its {name} from {texts[0]!r} to {text!r}. Use one.", line)
    return texts[0] if texts else ""


def _add_labels(
    content: Content, source: Source, column: pd.Series, landmarks: table_rows.Keys
) -> None:
    codes, texts = as_text(column)
    numbers = pd.Series([parse_number(text) if is_number(text) else np.nan for text in texts])
    if (numbers % 1 == 0).all():
        values = numbers.clip(lower=0).to_numpy(float)  # -1 is the usual mark of an outlier
    else:
        values = np.arange(1.0, len(texts) + 1)
        meanings = [f"{number} is {text}" for number, text in enumerate(texts, 1)]
        source.notes.append(f"Labels were numbered: {listed(meanings, 12)}.")
    owners, given = landmarks[0][codes >= 0], values[codes[codes >= 0]]
    labels = np.zeros(len(landmarks[1]))
    labels[owners] = given
    if (changing := labels[owners] != given).any():
        name = landmarks[1][owners[changing.argmax()]]
        source.notes.append(f"The labels were left out, because that of landmark {name} changes.")
    else:
        content["labels"] = labels
