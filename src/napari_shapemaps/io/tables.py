"""Tables as people save them: CSV, TSV and Excel workbooks."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import AnyPath, reading
from napari_shapemaps.io.table_layout import Layout, find_layouts, is_workbook, open_table
from napari_shapemaps.numerals import MISSING, decimal_mark, is_number, parse_number

CLOSING_CELLS = ("total", "```")
"""A spreadsheet's sum, and the end of a pasted table. In a last row, they would pass for a name."""

# A spreadsheet runs text that starts like a formula. An apostrophe in front keeps it text.
_FORMULA = re.compile(r"'*(?![-+]?\d+\.?\d*\Z)[-=+@\t\r]")
_IDENTIFIER = re.compile(r"0\d+|\d{16,}|\d+[eE]\d+")
"""Names that a float would not give back: 007, a long barcode, or a well such as 12E4."""


def read_table(path: AnyPath, *, text: bool = False) -> pd.DataFrame:
    """Read a table of covariates, labels or cases.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file. Titles, empty rows and a closing total are left out.
    text
        Keep every cell as it is spelled.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers are numeric. The others are text, as are identifiers such as 007.
    """
    layouts = find_layouts(Path(path))
    if not layouts:
        raise FileError(path, "holds no table. It needs a header row and rows below it.")
    layout = next((sheet for sheet in layouts if len(sheet.header) > 1), layouts[0])
    cells = read_cells(layout, text=list(range(len(layout.header))))
    names = [unguarded(name) or f"column {place + 1}" for place, name in enumerate(layout.header)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise FileError(path, f"has two columns named {repeated[0]!r}. Rename one.", layout.line)
    if not text and layout.sheet is None:
        spellings = (cells[place].dropna().unique() for place in cells)
        layout = replace(layout, decimal=decimal_mark(spellings, layout.separator))
    columns = {
        name: _spelled(cells[place]) if text else _typed(layout, cells[place])
        for place, name in enumerate(names)
        if layout.header[place] or cells[place].notna().any()
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def write_table(frame: pd.DataFrame, path: AnyPath) -> None:
    """Write a table so that a spreadsheet takes its text for text.

    Parameters
    ----------
    frame
        Its index is not written.
    path
        CSV, unless it ends in .tsv, .txt or .xlsx.
    """
    suffix = Path(path).suffix.lower()
    with atomic_path(path) as scratch:
        if is_workbook(scratch):
            _write_workbook(frame, scratch)
            return
        safe = frame.rename(columns=_guarded)
        for name in safe.select_dtypes(exclude=["number", "bool"]):
            safe[name] = safe[name].map(_guarded)
        text = safe.to_csv(index=False, sep="\t" if suffix in (".tsv", ".txt") else ",")
        # Without a byte order mark, Excel reads "°" in the system's code page.
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def read_cells(layout: Layout, text: list[int]) -> pd.DataFrame:
    """The rows below the header, indexed by line, with columns numbered from 0.

    Columns in `text` keep their spelling. The others are numeric if they can be.
    """
    columns = range(max(map(len, [layout.header, *layout.below])))
    gaps = {place: [""] if place in text else MISSING for place in columns}
    with (
        reading(layout.path),
        open_table(layout.path, layout.sheet) as stream,
        warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
    ):
        cells = pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal or "\x01",  # while in doubt, only whole numbers are parsed
            header=None,
            names=columns,
            dtype=dict.fromkeys(text, object),
            na_values=gaps if text else MISSING,  # pandas is slow to take them by column
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            skiprows=layout.skipped,
            nrows=layout.last_line and layout.last_line - layout.skipped,
        )
    cells.index += layout.skipped + 1
    present = cells.notna().to_numpy()
    overlong = present[:, len(layout.header) :].any(axis=1)
    if overlong.any():
        problem = "has more cells than the header. Name each column, and quote cells with commas."
        raise FileError(layout.path, problem, int(cells.index[overlong.argmax()]))
    cells = cells if (kept := present.any(axis=1)).all() else cells[kept]
    return cells.iloc[:-1] if _ends_in_footer(cells) else cells


def as_numbers(layout: Layout, column: pd.Series) -> np.ndarray:
    """One column of `read_cells` as floats, NaN where it is empty."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    codes, spellings = pd.factorize(column)
    decimal = layout.decimal or decimal_mark([map(str, spellings)], layout.separator)
    values = np.full(len(spellings) + 1, np.nan)
    for code, spelling in enumerate(spellings):
        try:
            parsed = not isinstance(spelling, str)
            values[code] = spelling if parsed else parse_number(spelling, decimal)
        except ValueError as error:
            line = int(column.index[np.argmax(codes == code)])
            raise FileError(layout.path, str(error), line) from error
    return values[codes]


def as_text(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the column's distinct texts, in order of appearance; -1 if empty.

    Texts that look the same are the same, whatever their spaces, and however accents are stored.
    """
    codes, spellings = pd.factorize(column)
    # Exports of fixed width pad with NUL.
    bare = (str(text).replace("\xa0", " ").strip().strip("\0") for text in spellings.tolist())
    texts = [unguarded(unicodedata.normalize("NFC", text)) for text in bare]
    return merged(codes, texts, [" ".join(text.split()) or None for text in texts])


def merged(
    codes: np.ndarray, texts: list[str], keys: Sequence[str | None]
) -> tuple[np.ndarray, list[str]]:
    """`codes` and `texts` once texts with equal keys are one, spelled like the first."""
    places = pd.factorize(np.array([*keys, None], dtype=object))[0]
    if places.max() + 1 == len(texts):
        return codes, texts
    return places[codes], [texts[first] for first in np.unique(places, return_index=True)[1][1:]]


def unguarded(text: str) -> str:
    """`text` without the apostrophe that kept it from being a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _ends_in_footer(cells: pd.DataFrame) -> bool:
    """Whether the last row is a total, or a remark below numbered rows."""
    starts = [str(cell).strip().casefold() for cell in cells.iloc[-2:, 0]]
    if not starts:
        return False
    is_alone = cells.shape[1] > 1 and cells.iloc[-1, 1:].isna().all()
    is_remark = is_alone and is_number(starts[0]) and not is_number(starts[-1])
    # If the row before starts alike, that is a name.
    return is_remark or (starts[-1] in CLOSING_CELLS and starts.count(starts[-1]) == 1)


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _typed(layout: Layout, column: pd.Series) -> pd.Series:
    _, texts = as_text(column)
    given = [text for text in texts if text not in MISSING]
    numeric = [text for text in given if is_number(text) and not _IDENTIFIER.fullmatch(text)]
    measured = sum(not text.isdigit() for text in numeric) > len(given) / 2
    # A slip among measurements is reported, rather than turning them all into categories.
    if len(numeric) == len(given) or (measured and column.name != 0):
        numbers = pd.Series(as_numbers(layout, column))
        # In the first column, 1.1 and 1.10 are two specimens.
        if numbers.nunique() == len(given) or column.name != 0:
            whole = (numbers % 1 == 0).all() and (numbers.abs() < 2**53).all()
            return numbers.astype(int) if whole else numbers
    return _spelled(column)


def _spelled(column: pd.Series) -> pd.Series:
    codes, texts = as_text(column)
    return pd.Series(np.array([*texts, np.nan], dtype=object)[codes])


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    try:
        with path.open("wb") as stream:
            workbook = pd.ExcelWriter(stream, engine="openpyxl")
            frame.to_excel(workbook, index=False)
            for cell in chain.from_iterable(workbook.book.active.iter_rows()):
                if cell.data_type in ("f", "e"):  # openpyxl took the text for a formula or an error
                    cell.data_type = "s"
                elif isinstance(cell.value, str) and cell.value.startswith("'"):
                    cell.value = _guarded(cell.value)  # since reading takes one off
            workbook.close()
    except (ValueError, IllegalCharacterError) as error:
        raise FileError(path, f"does not fit a workbook ({error}). Write CSV instead.") from error
