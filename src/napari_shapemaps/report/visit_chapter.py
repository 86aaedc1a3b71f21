"""What the report says about the changes from visit to visit."""

from functools import partial
from typing import Any

from napari_shapemaps.intervals import exceeds_error, known_columns
from napari_shapemaps.report import charts
from napari_shapemaps.report.device_chapter import HALF_WIDE, extreme
from napari_shapemaps.report.page_parts import Chapter, Chart, measure_columns
from napari_shapemaps.study import ChangeTable, Study, visits_table

_MAIN = ("migration_mm", "diameter_change_mm")
_OF_MOTION = ("pulsatility_change_mm", "amplitude_change_mm")
_COLUMNS: dict[ChangeTable, tuple[str, ...]] = {
    "rings": (*_MAIN, "displacement_mm", "tilt_deg", "ovality_change_percent", *_OF_MOTION),
    "unmatched": (),
    "branches": (*_MAIN, "displacement_mm", "length_change_mm", "curvature_change_per_mm"),
    "overlaps": ("overlap_mm", "later_overlap_mm", "overlap_change_mm"),
    "coupling": ("relative_motion_mm", "later_relative_motion_mm", "relative_motion_change_mm"),
}


def visit_chapter(study: Study) -> Chapter:
    """The values and charts of `visits.html`."""
    course = visits_table(study, "rings" if study.ring_names else "branches")
    last, profile = (
        table[table["visit"] == table["visit"].max()]
        for table in (course, visits_table(study, "profile"))
    )
    last = last if study.ring_names else profile
    titles = {"migration_mm": "Largest migration", "diameter_change_mm": "Largest diameter change"}
    values = {
        "headline": [
            extreme(last, name, titles[name], "mm") for name in known_columns(last, _MAIN)
        ],
        "later": [
            {"number": number, "visit": visit, **_tables(study, number)}
            for number, visit in enumerate(study.visits, 2)
            if visit.change is not None
        ],
    }
    drawings = {
        f"course-{_slug(name)}": partial(charts.draw_course, table=course, column=name)
        for name in known_columns(course, _MAIN + _OF_MOTION)
    }
    for name in known_columns(profile, _MAIN):
        draw = partial(charts.draw_profile, study=study, column=name, table=profile)
        drawings[f"along-{_slug(name)}"] = draw
    return Chapter(values, {name: Chart(draw, HALF_WIDE) for name, draw in drawings.items()})


def _tables(study: Study, number: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, columns in _COLUMNS.items():
        table = visits_table(study, name)
        table = table[table["visit"] == number]
        if name == "coupling" and len(table):  # the rest is in its file
            table = table[exceeds_error(table, "relative_motion_change_mm")]
        found[name] = {"rows": table, "columns": measure_columns(table, columns, "mm")}
    return found


def _slug(column: str) -> str:
    return column.removesuffix("_mm").replace("_", "-")
