"""The cohort's report: one HTML page that links to the cases' own."""

from datetime import date
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_shapemaps.cohort.cohort_tables import Cohort
from napari_shapemaps.cohort.folder_names import comparison_folder
from napari_shapemaps.colours import segment_colour
from napari_shapemaps.report import (
    Column,
    chart,
    charts,
    environment,
    formatted,
    heading,
    title_and_unit,
)
from napari_shapemaps.wording import with_unit

MOST_VISITS = 12
"""With more names than this, such as dates, each patient's visits are counted instead."""
MOST_COURSES = 200
"""So many patients are drawn on the page. Each has a report of their own too."""
_COURSE = ("migration_mm", "diameter_change_mm")


def cohort_page(cohort: Cohort) -> str:
    units = {each.units for each in cohort.outcomes}
    columns = {name: _column(name, cohort.table[name], units) for name in cohort.measures}
    steps, names = _steps(cohort)
    values = cohort.visits if names else cohort.table
    drawn = {}
    for name, column in columns.items():
        title = with_unit(column.title, column.unit)
        if not values[name].notna().any():
            continue
        draw = partial(_draw_visits, steps=steps, names=names) if names else _draw_cases
        drawn[title] = chart(partial(draw, table=values, name=name, title=title))
    template = environment("napari_shapemaps.cohort").get_template("cohort.html")
    return template.render(
        cohort=cohort,
        patients=len({case.columns.get("patient") for case in cohort.cases} - {None, ""}),
        columns=columns,
        visits=names,
        by_visit={name: _by_visit(cohort.visits, steps, name) for name in columns if names},
        charts=drawn,
        courses=_courses(cohort),
        counts=cohort.table["status"].value_counts().to_dict(),
        rows=cohort.table[["case", "status", "notes", "folder"]].to_dict("records"),
        version=version("napari-shapemaps"),
        today=date.today().isoformat(),
    )


def _courses(cohort: Cohort) -> list[dict[str, Any]]:
    """Each patient's rings from visit to visit, those that moved most first."""
    tables = {}
    for patient, indices in cohort.histories.items():
        rows = [
            {"visit": number, "days": cohort.cases[index].days, **row}
            for number, index in enumerate(indices, 1)
            for row in cohort.changed_rings(index)
        ]
        if rows:
            tables[patient] = pd.DataFrame(rows)
    by_shift = sorted(tables, key=lambda patient: -tables[patient][_COURSE[0]].abs().max())
    return [
        {
            "patient": patient,
            "folder": comparison_folder(patient),
            "visits": [cohort.cases[n].columns["visit"] for n in cohort.histories[patient]],
            "charts": {
                heading(name): chart(
                    partial(charts.draw_course, table=tables[patient], column=name)
                )
                for name in _COURSE
            },
        }
        for patient in by_shift[:MOST_COURSES]
    ]


def _column(name: str, values: pd.Series, units: set[str]) -> Column:
    own = next((each for each in units if name.endswith(f"_{each}")), "")
    return Column(*title_and_unit(name.removeprefix("n_"), own), _cells(name, values))


def _cells(name: str, values: pd.Series, digits: int = 3) -> list[str]:
    if name.startswith("n_"):
        return ["–" if pd.isna(value) else f"{value:g}" for value in values]
    return formatted(values.astype(float), digits)


def _steps(cohort: Cohort) -> tuple[pd.Series, list[str]]:
    """Each visit's place on the time axis, and the names of the places."""
    visits, names = cohort.visits, cohort.visit_names
    if len(names) <= MOST_VISITS:
        return visits["visit"].map({name: step for step, name in enumerate(names)}), names
    steps = visits.groupby("patient").cumcount()
    return steps, [f"Visit {step + 1}" for step in range(steps.max() + 1)]


def _by_visit(visits: pd.DataFrame, steps: pd.Series, name: str) -> list[dict[str, Any]]:
    """For each visit: how many cases, their median, and the median change within patients."""
    values = visits[name].astype(float).groupby(steps)
    later = visits["visit"] != visits["first_visit"]
    changes = visits[f"{name}_since_first"].astype(float).where(later).groupby(steps).median()
    signs = np.select([changes < 0, changes >= 0], ["−", "+"], "")
    cells = values.count(), _cells(name, values.median()), signs, _cells(name, changes.abs(), 2)
    return [
        {"count": count, "median": median, "change": sign and sign + change}
        for count, median, sign, change in zip(*cells, strict=True)
    ]


def _draw_visits(
    ax: Axes, table: pd.DataFrame, name: str, title: str, steps: pd.Series, names: list[str]
) -> None:
    points = pd.DataFrame({"step": steps, "value": table[name].astype(float)}).dropna()
    # One artist for all patients, broken between them.
    lines = [np.vstack([rows, [np.nan, np.nan]]) for _, rows in points.groupby(table["patient"])]
    ax.plot(*np.vstack(lines).T, "o-", color=charts.RULE, linewidth=1, markersize=3)
    ax.plot(points.groupby("step")["value"].median(), "o-", color=segment_colour(1), linewidth=2.5)
    short = [each if len(each) <= 14 else each[:13] + "…" for each in names]
    crowded = max(map(len, short)) * len(short) > 48
    slant: dict[str, Any] = {"rotation": 25, "ha": "right", "size": 7} if crowded else {}
    ax.set_xticks(range(len(names)), short, parse_math=False, **slant)
    ax.set_xlim(-0.4, len(names) - 0.6)
    _finish(ax, title)


def _draw_cases(ax: Axes, table: pd.DataFrame, name: str, title: str) -> None:
    values = table[name].astype(float)
    ax.plot(np.arange(len(values)) + 1, values, "o", color=segment_colour(1), markersize=4)
    ax.axhline(values.median(), color=charts.RULE, zorder=0)
    ax.set_xlabel("Case, in the order of the table")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    _finish(ax, title)


def _finish(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", color=charts.INK, size=10.5, weight="bold", parse_math=False)
    top = ax.dataLim.y1 * 1.15
    ax.set_ylim(0, top or 1)
    ax.spines[["top", "right"]].set_visible(False)
