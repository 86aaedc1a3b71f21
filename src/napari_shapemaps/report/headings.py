"""Measures for people to read: what their columns are called, and their numbers as text."""

import numpy as np
import pandas as pd

from napari_shapemaps.intervals import errors_of, measure_and_unit

_SYMBOLS = {"per_mm": "1/mm", "mm2": "mm²", "mm": "mm", "percent": "%", "deg": "°"}
_PATIENT_AXES = {"lr": "left–right", "ap": "front–back", "si": "head–feet"}


def title_and_unit(column: str, units: str = "mm") -> tuple[str, str]:
    """Of a device's measure. A scan that states no voxel size has other `units`."""
    measure, unit = measure_and_unit(column)
    title = " ".join(_PATIENT_AXES.get(word, word) for word in measure.split("_"))
    return title.capitalize(), _SYMBOLS.get(unit, "").replace("mm", units)


def heading(column: str, units: str = "mm") -> str:
    """Such as "Diameter (mm)" for "diameter_mm"."""
    title, unit = title_and_unit(column, units)
    return f"{title} ({unit})" if unit else title


def formatted(values: pd.Series, digits: int = 3, gap: str = "–") -> list[str]:
    """Numbers with the decimals that give the largest `digits` digits, so that they line up."""
    places = _places(values.abs().max(), digits)
    return [gap if np.isnan(value) else f"{value:,.{places}f}" for value in values]


def formatted_with_errors(
    table: pd.DataFrame, column: str, gap: str = "–"
) -> tuple[list[str], list[str]]:
    """A column's values and their errors, with the decimals that the errors warrant."""
    values, errors = table[column].astype(float), errors_of(table, column).astype(float)
    stated = errors[np.isfinite(errors) & (errors > 0)]
    if stated.empty:
        return formatted(values, gap=gap), [""] * len(values)
    # One digit of a typical error, or two where it is under 5. Never rounded down.
    places = _places(stated.quantile(0.25) / 5, 1)
    errors = np.ceil((errors * 10**places).round(6)) / 10**places
    return (
        [gap if np.isnan(value) else f"{value:z,.{places}f}" for value in values],
        [f"{error:,.{places}f}" if error >= 0 else "" for error in errors.where(values.notna())],
    )


def rounded(value: float, digits: int) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _places(size: float, digits: int) -> int:
    return int(np.clip(digits - 1 - np.floor(np.log10(size)), 0, 6)) if size > 1e-9 else 2
