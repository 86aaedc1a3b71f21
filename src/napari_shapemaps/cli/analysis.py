"""Analysing a study, exporting it and summing it up on the screen."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_shapemaps import report
from napari_shapemaps.cli import console
from napari_shapemaps.cli.files import suggesting_tissue
from napari_shapemaps.colours import ring_colour, segment_colour
from napari_shapemaps.intervals import known_columns
from napari_shapemaps.measures import compare_labels
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, describe_corrections, visits_table
from napari_shapemaps.wording import capitalised, counted

_RING_COLUMNS = ("diameter_mm", "pulsatility_mm", "largest_pulsatility_mm", "amplitude_mm")
_CHANGE_COLUMNS = ("migration_mm", "diameter_change_mm", "pulsatility_change_mm")
_BRANCH_COLUMNS = ("length_mm", "tortuosity_ratio")


def analyse_and_export(
    study: Study,
    folder: Path,
    analyse: Callable[[Study, Progress], Study] | None = None,
    **options: Any,
) -> Study:
    """By default with every stage, and with the `options` of `export_study`."""
    with console.progress_bar("Analysing") as progress, suggesting_tissue(study):
        study = (analyse or Study.analysed)(study, progress)
    if study.visits:
        _print_visits(study)
    elif study.device is not None:
        _print_device(study)
        _print_vessel(study)
    if study.segmentation is not None and not study.visits:
        _print_segments(study, options.get("relative_to"))
    elif not study.visits and study.volumes and study.volumes.n_phases == 1:
        console.notes(["With one phase, there is no motion to measure."])
    console.notes(f"Corrected by the user: {line}" for line in describe_corrections(study))
    for caution in report.cautions(study):
        console.caution(caution)
    with console.progress_bar("Writing") as progress:
        paths = report.export_study(study, folder, progress=progress, **options)
    console.wrote(paths)
    if stale := ", ".join(sorted(path.name for path in report.left_over(paths))):
        console.notes([f"These files in the folder are not part of this result: {stale}."])
    return study


def _print_device(study: Study) -> None:
    device, measures = study.need_device(), study.need_device_measures()
    console.say(f"Found the device. {capitalised(device.summary)}")
    if device.rings:
        names = [console.swatch(ring_colour(n), name) for n, name in study.ring_names.items()]
        console.table(names, _with_errors(study, measures.rings, _RING_COLUMNS))
    diameters = measures.profile.groupby("branch")["diameter_mm"]
    ranges = {branch: f"{values.min():.1f} to {values.max():.1f}" for branch, values in diameters}
    branches = measures.branches["branch"]
    columns = {report.heading("diameter_mm", study.length_units): branches.map(ranges).fillna("-")}
    columns |= _with_errors(study, measures.branches, _BRANCH_COLUMNS)
    console.table([console.plain(f"   {name}") for name in branches], columns)
    if len(measures.crowns):
        console.say(f"Found {counted(len(measures.crowns), 'crown')}")
    if figures := report.crown_headline(study):
        _print_figures("Crown", figures, Where=[each["where"] for each in figures])
    console.say(measures.fracture_summary(study.length_units))
    if len(gaps := measures.gaps):
        columns = _with_errors(study, gaps, ["width_mm"]) | {"Fracture": gaps["certainty"].tolist()}
        console.table([console.plain(f"   {name}") for name in gaps["name"]], columns)
    if sentence := study.odd_parts.sentence(study.length_units):
        console.say(sentence)
    console.notes(f"Set aside: {metal.description}" for metal in device.other_metal)


def _print_vessel(study: Study) -> None:
    if study.vessel is None:
        return
    _print_figures("The vessel", report.vessel_headline(study))
    console.notes(study.vessel.notes)


def _print_figures(title: str, figures: Sequence[dict[str, str]], **more: list[str]) -> None:
    values = [f"{each['value']} ± {each['error']} {each['unit']}" for each in figures]
    console.table([console.plain(f"   {it['title']}") for it in figures], {title: values, **more})


def _print_visits(study: Study) -> None:
    changes = visits_table(study, "rings" if study.ring_names else "branches")
    for number, visit in enumerate(study.visits, 2):
        if visit.change is None:
            continue
        said = report.sac_summary(study, number), visit.change.summary
        console.say(f"Visit {number}: {' '.join(filter(None, said))}")
        rows = changes[changes["visit"] == number]
        names = (
            [console.swatch(ring_colour(ring), study.ring_names[ring]) for ring in rows["ring"]]
            if study.ring_names
            else [console.plain(branch) for branch in rows["branch"]]
        )
        console.table(names, _with_errors(study, rows, _CHANGE_COLUMNS))
        console.say(visit.change.registration.summary)


def _with_errors(study: Study, table: pd.DataFrame, names: Sequence[str]) -> dict[str, list[str]]:
    return {
        report.heading(name, study.length_units): report.formatted_estimates(table, name, "-")
        for name in known_columns(table, names)
    }


def _print_segments(study: Study, relative_to: int | None) -> None:
    motion = study.motion(relative_to)
    segments, outliers = report.motion_table(study, motion), int(np.sum(study.labels == 0))
    found = f"Found {counted(len(segments), 'segment')}"
    console.say(f"{found} and {counted(outliers, 'outlier')}" if outliers else found)
    columns = {
        "Landmarks": segments["landmarks"].astype(str),
        "Confidence": [f"{value:.1%}" if value >= 0 else "-" for value in segments["confidence"]],
    }
    for name in map(motion.column, ("amplitude", "pulsatility")):
        if name in segments:
            columns[report.heading(name, motion.units)] = report.formatted(segments[name], gap="-")
    if "rings" in segments:
        columns["Rings"] = segments["rings"]
    names = [console.swatch(segment_colour(n), name) for n, name in study.segment_names.items()]
    console.table(names, columns)
    if (reference := study.reference_labels) is not None:
        rate = compare_labels(reference, study.labels).success_rate
        console.say(f"Agreement with the reference labels: {rate:.1%}")
