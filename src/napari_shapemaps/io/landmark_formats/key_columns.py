"""Which columns of a long table name the example and the landmark."""

from collections.abc import Collection

import pandas as pd

from napari_shapemaps.io.landmark_formats.columns import (
    EXAMPLE_COLUMNS,
    LANDMARK_COLUMNS,
    column_key,
    find_column,
)
from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.io.table_layout import Row


def key_columns(
    source: Source, header: Row, cells: pd.DataFrame, other_uses: Collection[str]
) -> tuple[int | None, int | None]:
    """Their places, where the table has them. Asks if a column of unknown use could be one."""
    frame, landmark = find_column(header, *EXAMPLE_COLUMNS), find_column(header, *LANDMARK_COLUMNS)
    spare = [
        place
        for place, name in enumerate(header)
        if name and place not in (frame, landmark) and column_key(name) not in other_uses
    ]
    if "frame" in source.options or (frame is None and _could_hold_frames(cells, landmark)):
        frame = _ask(source, "frame", header, cells, spare)
    if frame is None and landmark is not None and "frame" not in source.options:
        repeated = cells[landmark].duplicated() & cells[landmark].notna()
        if repeated.mean() >= 0.5:
            problem = "repeats its landmarks. Add a column `frame` that tells them apart."
            raise source.error(problem, int(repeated.idxmax()))
    if landmark in (None, frame):
        vague = [find_column(header, key) for key in ("id", "label")]
        if not header[0] and not pd.api.types.is_numeric_dtype(cells[0]):
            vague.append(0)  # row names, as R and pandas write them
        landmark = next((place for place in vague if _identifies(cells, place, frame)), None)
    if "landmark" in source.options or (landmark is None and frame is not None):
        spare = [place for place in spare if _identifies(cells, place, frame)]
        landmark = _ask(source, "landmark", header, cells, spare)
    return frame, landmark


def _could_hold_frames(cells: pd.DataFrame, landmark: int | None) -> bool:
    return landmark is None or bool(cells[landmark].duplicated().any())


def _identifies(cells: pd.DataFrame, place: int | None, frame: int | None) -> bool:
    """Whether a column's values differ within each example, and recur between examples."""
    if place is None or place == frame or cells[place].isna().any():
        return False
    if frame is None or cells[frame].nunique() == 1:
        return cells[place].is_unique
    return not cells[place].is_unique and not cells.duplicated([frame, place]).any()


def _ask(
    source: Source, option: str, header: Row, cells: pd.DataFrame, spare: list[int]
) -> int | None:
    if option in source.options:
        places = {name: place for place, name in enumerate(header) if name}
    else:
        places = {
            header[place]: place
            for place in spare
            if 1 < cells[place].nunique() <= len(cells) / 2 and cells[place].notna().all()
        }
    if not places:
        return None
    choices = {name: f"column {name}" for name in places} | {"none": "no column does"}
    return places.get(source.choice(option, f"Which column names the {option}?", choices))
