"""Measures for people to read: what their columns are called, and their numbers as text."""

import re

import numpy as np
import pandas as pd

from napari_shapemaps.intervals import earned_decimals, errors_of, measure_and_unit, stated_apart
from napari_shapemaps.wording import capitalised, with_unit

FAR_WIDER = 3
"""Times a column's median interval: half a decimal place."""
_SYMBOLS = {
    "per_mm": "1/mm",
    "mm2": "mm²",
    "mm": "mm",
    "ml": "ml",
    "hu": "HU",
    "percent": "%",
    "deg": "°",
}
_PATIENT_AXES = {"lr": "left–right", "ap": "front–back", "si": "head–feet"}


def title_and_unit(column: str, units: str = "mm") -> tuple[str, str]:
    """What a measure's column is called, in two parts.

    Parameters
    ----------
    column
        Such as "curvature_per_mm".
    units
        Of length. They may end the column's name, or stand for the "mm" that does, as where a scan
        states no voxel size.

    Returns
    -------
    tuple of str
        Such as "Curvature" and "1/mm". The unit is empty if the name ends in none.
    """
    in_millimetres = re.sub(rf"_{re.escape(units)}$", "_mm", column) if units else column
    measure, unit = measure_and_unit(in_millimetres)
    title = " ".join(_PATIENT_AXES.get(word, word) for word in measure.split("_"))
    return capitalised(title), _SYMBOLS.get(unit, "").replace("mm", units)


def heading(column: str, units: str = "mm") -> str:
    """What a measure's column is called.

    Parameters
    ----------
    column, units
        As for `title_and_unit`.

    Returns
    -------
    str
        Such as "Diameter (mm)" for "diameter_mm".
    """
    return with_unit(*title_and_unit(column, units))


def formatted(values: pd.Series, digits: int = 3, gap: str = "–") -> list[str]:
    """Write numbers with equally many decimals, so that they line up.

    Parameters
    ----------
    values
        A column.
    digits
        How many the largest number gets.
    gap
        What stands for NaN.

    Returns
    -------
    list of str
    """
    places = _places(values.abs().max(), digits)
    return [gap if np.isnan(value) else f"{value:,.{places}f}" for value in values]


def formatted_with_errors(
    table: pd.DataFrame, column: str, gap: str = "–"
) -> tuple[list[str], list[str]]:
    """Write a column and its errors with the decimals that the errors earn.

    Parameters
    ----------
    table
        It may have the errors in a column named as `intervals` names them.
    column
        Its name.
    gap
        What stands for NaN.

    Returns
    -------
    tuple of two lists of str
        The values, and half their 95% intervals, which are empty where unknown.
    """
    values, errors = table[column].astype(float), errors_of(table, column).astype(float)
    stated = errors[np.isfinite(errors) & (errors > 0)]
    if stated.empty:
        return formatted(values, gap=gap), [""] * len(values)
    # The rows line up, but for those whose interval is far wider than the others'.
    most = earned_decimals(stated[stated <= FAR_WIDER * stated.median()].max())
    texts = [
        (gap, "") if np.isnan(value) else stated_apart(value, error, most=most)
        for value, error in zip(values, errors, strict=True)
    ]
    return [value for value, _ in texts], [error for _, error in texts]


def formatted_estimates(table: pd.DataFrame, column: str, gap: str = "–") -> list[str]:
    """Write each value of a column with its error.

    Parameters
    ----------
    table, column, gap
        As for `formatted_with_errors`.

    Returns
    -------
    list of str
        Such as "27.41 ± 0.08".
    """
    pairs = zip(*formatted_with_errors(table, column, gap), strict=True)
    return [f"{value} ± {error}" if error else value for value, error in pairs]


def rounded(value: float, digits: int) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _places(size: float, digits: int) -> int:
    return int(np.clip(digits - 1 - np.floor(np.log10(size)), 0, 6)) if size > 1e-9 else 2
