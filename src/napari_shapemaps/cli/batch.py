"""`shapemaps batch`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import (
    OUTPUT,
    Bone,
    Count,
    Threshold,
    given,
    option,
    parse_answers,
)
from napari_shapemaps.wording import counted

if TYPE_CHECKING:
    from napari_shapemaps.cohort import Case, Outcome

WHERE = "Where to run"


def batch(
    cases: Annotated[
        Path,
        typer.Argument(
            help="A table with a row for each case: ct or landmarks, and patient, visit or others.",
            exists=True,
            dir_okay=False,
        ),
    ],
    *,
    out: Annotated[Path, option(OUTPUT, "The folder for all results.", "--out", "-o")],
    workers: Annotated[
        int | None, option(WHERE, "Local processes. By default as cores and memory allow.", min=1)
    ] = None,
    scheduler: Annotated[
        str | None, option(WHERE, "A Dask cluster that sees the same files.", metavar="ADDRESS")
    ] = None,
    segments: Annotated[int | None, option("Options", "Segments in every case.", min=1)] = None,
    model: Annotated[str | None, option("Options", "How parts may move, as for segment.")] = None,
    seed: Annotated[int | None, option("Options", "Of the random choices.", min=0)] = None,
    answers: Annotated[
        list[str] | None,
        option("Options", "Any option of a case, for all cases.", "--set", metavar="NAME=VALUE"),
    ] = None,
    count: Count = None,
    threshold: Threshold = None,
    bone: Bone = None,
    volumes: Annotated[
        Literal["nifti", "nrrd", "none"], option(OUTPUT, "The format of labels and density.")
    ] = "nifti",
    no_movie: Annotated[bool, option(OUTPUT, "Leave out the movies.", "--no-movie")] = False,
    overwrite: Annotated[
        bool, option(OUTPUT, "Do every case anew, and replace what is there.", "--overwrite")
    ] = False,
) -> None:
    """Analyse a whole cohort, and compare its cases across visits.

    A second run skips what is finished and unchanged. The exit status is 1 if any case failed.
    """
    from napari_shapemaps.cohort import cohort_paths, run_cohort

    options = given(segments=segments, model=model, seed=seed)
    options |= given(count=count, threshold=threshold, bone=bone)
    with console.progress_bar("Reading the cases") as progress:
        cohort = run_cohort(
            cases,
            out,
            options=parse_answers(answers, "--set") | options,
            workers=workers,
            scheduler=scheduler,
            movie=not no_movie,
            volume_format=None if volumes == "none" else volumes,
            overwrite=overwrite,
            on_case=_print_outcome,
            progress=progress,
        )
    counts = Counter(outcome.status for outcome in cohort.outcomes)
    console.say(", ".join(f"{counts[each]} {each}" for each in ("analysed", "unchanged", "failed")))
    console.wrote(cohort_paths(cohort, out))
    if cohort.failed:
        raise typer.Exit(1)


def _print_outcome(case: "Case", outcome: "Outcome") -> None:
    if outcome.status == "failed":
        console.error(" ".join([f"{case.name}:", *outcome.notes, *outcome.details]))
    elif outcome.status == "unchanged":
        console.say(f"{case.name}: unchanged, so skipped")
    else:
        console.say(f"{case.name}: {counted(len(outcome.segments), 'segment')}")
        console.notes(f"{case.name}: {note}" for note in (*outcome.notes, *outcome.details))
