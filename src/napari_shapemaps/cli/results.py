"""Analysing a study, exporting it and summing it up on the screen."""

from pathlib import Path
from typing import Any

import numpy as np
from rich.table import Table
from rich.text import Text

from napari_shapemaps.cli import console
from napari_shapemaps.colours import segment_colour
from napari_shapemaps.measures import compare_labels
from napari_shapemaps.progress import part
from napari_shapemaps.report import (
    export_study,
    formatted,
    left_over,
    motion_table,
    reference_labels,
    study_motion,
)
from napari_shapemaps.study import Study, describe_corrections, required
from napari_shapemaps.wording import counted


def analyse_and_export(study: Study, folder: Path, relative_to: int | None, **options: Any) -> None:
    with console.progress_bar("Analysing") as progress:
        study = study.analysed(part(progress, 0, 0.6))
        rest = part(progress, 0.6, 1)
        paths = export_study(study, folder, relative_to=relative_to, progress=rest, **options)
    _print_segments(study, relative_to)
    console.wrote(paths)
    if stale := ", ".join(sorted(path.name for path in left_over(paths))):
        console.notes([f"These files in the folder are not part of this result: {stale}."])


def _print_segments(study: Study, relative_to: int | None) -> None:
    motion = study_motion(study, relative_to)
    segments, outliers = motion_table(study, motion), int(np.sum(study.labels == 0))
    found = f"Found {counted(len(segments), 'segment')}"
    console.say(f"{found} and {counted(outliers, 'outlier')}" if outliers else found)
    names = [
        Text.assemble(("  ", f"on {segment_colour(number)}"), " ", console.plain(name))
        for number, name in study.segment_names.items()
    ]
    columns = {
        "": names,
        "Landmarks": segments["landmarks"].astype(str),
        "Confidence": [f"{value:.1%}" if value >= 0 else "-" for value in segments["confidence"]],
    }
    for name in map(motion.column, ("amplitude", "pulsatility")):
        if name in segments:
            columns[motion.heading(name)] = formatted(segments[name], gap="-")
    table = Table(box=None)
    for heading in columns:
        table.add_column(console.plain(heading), justify="right" if heading else "left")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    console.out.print(table)

    if (reference := reference_labels(study)) is not None:
        rate = compare_labels(reference, study.labels).success_rate
        console.say(f"Agreement with the reference labels: {rate:.1%}")
    console.notes(f"Corrected by the user: {line}" for line in describe_corrections(study))
    if caution := required(study.segmentation, "segments").caution:
        console.caution(caution)
