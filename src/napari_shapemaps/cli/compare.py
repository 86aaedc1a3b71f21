"""`shapemaps compare`"""

from pathlib import Path
from typing import Annotated

import typer

from napari_shapemaps.cli.options import Answers, Folder, Overwrite, parse_numbers, paths_argument
from napari_shapemaps.errors import InputError


def compare(
    paths: Annotated[
        list[Path], paths_argument("A CT or a .shapemap study for each visit, the baseline first.")
    ],
    *,
    out: Folder,
    days: Annotated[
        str | None,
        typer.Option(help="From the baseline to each later visit.", metavar="370,1095"),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(help="Register on this landmark of the studies, not on bone.", metavar="NAME"),
    ] = None,
    answers: Answers = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow a graft from visit to visit: migration, widening and changed motion.

    To add visits to a comparison, name its study.shapemap as the baseline.
    """
    from napari_shapemaps.cli.analysis import analyse_and_export
    from napari_shapemaps.cli.files import open_any
    from napari_shapemaps.report import check_writable, export_paths
    from napari_shapemaps.study import Study, is_study

    elapsed = _parse_days(days, len(paths) - 1)
    study, *later = (open_any([path], None if is_study(path) else answers) for path in paths)
    if not (later or study.visits):
        raise InputError("Name two visits or more, the baseline first.")
    for path, visit in zip(paths, (study, *later), strict=True):
        if visit.scan is None and (later or visit.lost_scan is None):
            raise InputError(f"{path.name} brings no scan, so it cannot be compared.")
    for visit, since in zip(later, elapsed, strict=True):
        options = {"reference": tuple(reference)} if reference else {}
        study = study.with_visit(visit, since, None, **options)
    check_writable(export_paths(study, out, movie=False, volume_format=None), overwrite=overwrite)
    analyse_and_export(
        study, out, Study.compared, overwrite=overwrite, movie=False, volume_format=None
    )


def _parse_days(text: str | None, count: int) -> list[float | None]:
    if text is None:
        return [None] * count
    days = parse_numbers(text, "--days")
    if len(days) == count + 1 and days[0] == 0:  # the baseline's own
        days = days[1:]
    if len(days) != count:
        raise InputError(f"--days takes a number for each later visit: {count}, not {len(days)}.")
    return [*days]
