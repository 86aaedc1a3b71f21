"""`shapemaps track`"""

from pathlib import Path
from typing import Annotated

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import (
    OUTPUT,
    Answers,
    Bone,
    Count,
    CropBox,
    Mask,
    MaskAnswers,
    Overwrite,
    PhaseOrder,
    Threshold,
    Tissue,
    answers_option,
    given_settings,
    option,
    paths_argument,
)
from napari_shapemaps.errors import InputError


def track(
    context: typer.Context,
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
    crop: CropBox = None,
    phase_order: PhaseOrder = None,
    count: Count = None,
    threshold: Threshold = None,
    bone: Bone = None,
    tissue: Tissue = None,
    mask: Mask = None,
    mask_answers: MaskAnswers = None,
) -> None:
    """Detect landmarks on the device in a gated scan, and follow them through its phases."""
    import numpy as np

    from napari_shapemaps.cli.files import (
        check_output,
        framed,
        open_landmarks,
        open_mask,
        open_scan,
        suggesting_tissue,
        write,
    )
    from napari_shapemaps.landmarks import LandmarkSequence
    from napari_shapemaps.study import Study, detected, seeded

    detection = given_settings(context, "detection")
    if seeds is not None and (detection or mask):
        raise InputError(
            f"--{next(iter(detection), 'mask')} is for detecting, which --seeds replaces."
        )
    if seed_phase != 1 and seeds is None:
        raise InputError("--seed-phase needs --seeds.")
    study = framed(Study.of(volumes=open_scan(paths, answers), **detection), crop, phase_order)
    volumes = study.need_scan().volumes
    phases = volumes.phases
    if seed_phase > len(phases):
        raise InputError(f"--seed-phase is {seed_phase}, but there are {len(phases)} phases.")
    expected = LandmarkSequence(np.zeros((len(phases), 1, 3)), example_names=phases)
    check_output(expected, out, overwrite=overwrite)
    points = None if seeds is None else open_landmarks([seeds], seed_answers, "--seeds-set")
    inside = open_mask(volumes, mask, mask_answers)
    with console.progress_bar("Tracking") as progress, suggesting_tissue(study):
        if points is None:
            study = detected(study, progress, inside)
        else:
            study = seeded(study, points, seed_phase - 1, progress)
    landmarks = study.need_landmarks()
    console.say(f"Tracked {landmarks.summary}")
    if landmarks.noise_floor is not None:
        console.say(f"Noise floor: {landmarks.noise_floor:.2g} {landmarks.units}")
    console.notes(landmarks.notes)
    write(study, out)
