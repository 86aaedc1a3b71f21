"""`shapemaps track`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import (
    OUTPUT,
    Answers,
    Bone,
    Count,
    Crop,
    Overwrite,
    PhaseOrder,
    Threshold,
    answers_option,
    given,
    option,
    paths_argument,
)
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress

if TYPE_CHECKING:
    from napari_shapemaps.landmarks import LandmarkSequence
    from napari_shapemaps.study.study import Study


def track(
    paths: Annotated[
        list[Path], paths_argument("A DICOM folder, a 4D volume, or a volume for each phase.")
    ],
    *,
    out: Annotated[
        Path, option(OUTPUT, "A landmark file, such as .csv, or a .shapemap study.", "--out", "-o")
    ],
    seeds: Annotated[
        Path | None, typer.Option(help="Points to follow, instead of detected ones.", exists=True)
    ] = None,
    seed_phase: Annotated[
        int, typer.Option(help="The phase that the seeds were placed in.", min=1)
    ] = 1,
    answers: Answers = None,
    seed_answers: Annotated[list[str] | None, answers_option("--seeds-set", "the --seeds")] = None,
    overwrite: Overwrite = False,
    crop: Crop = None,
    phase_order: PhaseOrder = None,
    count: Count = None,
    threshold: Threshold = None,
    bone: Bone = None,
) -> None:
    """Detect landmarks on the stent in a gated scan, and follow them through its phases."""
    import numpy as np

    from napari_shapemaps.cli.files import check_output, framed, open_landmarks, open_scan, write
    from napari_shapemaps.landmarks import LandmarkSequence
    from napari_shapemaps.study.annotation import detected
    from napari_shapemaps.study.study import Study

    detection = given(count=count, threshold=threshold, bone=bone)
    if detection and seeds is not None:
        raise InputError(f"--{next(iter(detection))} is for detecting, which --seeds replaces.")
    if seed_phase != 1 and seeds is None:
        raise InputError("--seed-phase needs --seeds.")
    study = framed(Study.of(volumes=open_scan(paths, answers), **detection), crop, phase_order)
    phases = study.need_scan().volumes.phases
    expected = LandmarkSequence(np.zeros((len(phases), 1, 3)), example_names=phases)
    check_output(expected, out, overwrite=overwrite)
    points = None if seeds is None else open_landmarks([seeds], seed_answers, "--seeds-set")
    with console.progress_bar("Tracking") as progress:
        if points is None:
            study = detected(study, progress)
        else:
            study = _followed(study, points, seed_phase - 1, progress)
    landmarks = study.need_landmarks()
    console.say(f"Tracked {landmarks.summary}")
    if landmarks.noise_floor is not None:
        console.say(f"Noise floor: {landmarks.noise_floor:.2g} {landmarks.units}")
    console.notes(landmarks.notes)
    write(study, out)


def _followed(study: "Study", seeds: "LandmarkSequence", phase: int, progress: Progress) -> "Study":
    from napari_shapemaps.ct.tracking import track_landmarks

    volumes = study.need_scan().volumes
    if phase >= volumes.n_phases:
        raise InputError(f"--seed-phase is {phase + 1}, but there are {volumes.n_phases} phases.")
    if seeds.n_examples not in (1, volumes.n_phases):
        raise InputError(
            f"The seeds are in {seeds.n_examples} phases but the scan has {volumes.n_phases}. "
            "Give the seeds of one phase."
        )
    if seeds.units not in ("", volumes.units):
        raise InputError(f"The seeds are in {seeds.units} but the scan is in {volumes.units}.")
    points = seeds.coords[min(phase, seeds.n_examples - 1)]
    found = track_landmarks(volumes, points, phase, progress=progress)
    return study.with_landmarks(replace(found, names=seeds.names, labels=seeds.labels))
