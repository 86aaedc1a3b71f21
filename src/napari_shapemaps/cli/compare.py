"""`shapemaps compare`"""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import Answers, Folder, Overwrite, parse_numbers, paths_argument
from napari_shapemaps.errors import InputError

if TYPE_CHECKING:
    from napari_shapemaps.study import Study

IgnoreScanDates = Annotated[
    bool,
    typer.Option("--ignore-scan-dates", help="For DICOM dates that an anonymiser has scrambled."),
]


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
    patient: Annotated[
        str | None, typer.Option(help="What the report calls the patient.", metavar="PSEUDONYM")
    ] = None,
    visit: Annotated[
        list[str] | None,
        typer.Option(help="What it calls a visit. Repeat it for each path.", metavar="NAME"),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(help="Register on this landmark of the studies, not on bone.", metavar="NAME"),
    ] = None,
    ignore_scan_dates: IgnoreScanDates = False,
    answers: Answers = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow a graft from visit to visit: migration, widening and changed motion.

    Visits are put in order by the scans' dates and by their names.

    To add visits to a comparison, name its study.shapemap as the baseline.
    """
    from napari_shapemaps.cli.analysis import analyse_and_export
    from napari_shapemaps.cli.files import open_any
    from napari_shapemaps.report import check_writable, export_paths
    from napari_shapemaps.study import Study, in_order_of_time, is_study

    elapsed = _parse_days(days, len(paths) - 1)
    if ignore_scan_dates and days is None and len(paths) > 1:
        raise InputError("Without the scans' dates, say with --days when each visit was.")
    studies = [open_any([path], None if is_study(path) else answers) for path in paths]
    _check_scans(paths, studies)
    study, *later = _named(studies, patient, visit)
    known = len(study.visits)
    for each, since in zip(later, elapsed, strict=True):
        options = {"reference": tuple(reference)} if reference else {}
        study = study.with_visit(each, since, None, **options)
    if later:
        files = [None if known else paths[0], *[None] * known, *paths[1:]]
        study, order = in_order_of_time(study, files, scan_dates=not ignore_scan_dates)
        if order.places != sorted(order.places):
            names = [(files[place] or Path(f"visit {place + 1}")).name for place in order.places]
            console.caution(f"By {' and '.join(order.sources)}, the order is {', '.join(names)}.")
    check_writable(export_paths(study, out, movie=False, volume_format=None), overwrite=overwrite)
    analyse_and_export(
        study, out, Study.compared, overwrite=overwrite, movie=False, volume_format=None
    )


def _check_scans(paths: Sequence[Path], studies: Sequence["Study"]) -> None:
    if len(studies) == 1 and not studies[0].visits:
        raise InputError("Name two visits or more, the baseline first.")
    for path, study in zip(paths, studies, strict=True):
        if study.scan is None and (len(studies) > 1 or study.lost_scan is None):
            raise InputError(f"{path.name} brings no scan, so it cannot be compared.")
        if study.visits and study is not studies[0]:
            raise InputError(f"{path.name} holds a comparison. Name it first, to add visits to it.")
    scans = [(path.name, study.scan) for path, study in zip(paths, studies, strict=True)]
    scans += [(f"visit {n}", each.study.scan) for n, each in enumerate(studies[0].visits, 2)]
    for (name, scan), (other_name, other) in combinations(scans, 2):
        if scan and other and scan.matches(other.whole):
            raise InputError(f"{name} and {other_name} are the same scan. Name each visit's own.")


def _named(studies: list["Study"], patient: str | None, visits: list[str] | None) -> list["Study"]:
    from napari_shapemaps.timeline import without_dates

    names = visits or [study.visit_name for study in studies]
    if len(names) == len(studies) - 1 and studies[0].visits:
        names = [studies[0].visit_name, *names]
    if len(names) != len(studies):
        raise InputError(
            f"Give --visit once for each path: {len(studies)} times, not {len(names)}."
        )
    if any(without_dates(name) != name for name in visits or ()):
        raise InputError("A date can identify a patient. Name visits such as '1 year' instead.")
    pseudonyms = [patient] if patient else sorted({study.pseudonym for study in studies} - {""})
    if len(pseudonyms) > 1:
        raise InputError(
            f"The studies are of {' and '.join(pseudonyms)}. If they are one, give --patient."
        )
    return [
        each.named("".join(pseudonyms), name) for each, name in zip(studies, names, strict=True)
    ]


def _parse_days(text: str | None, count: int) -> list[float | None]:
    if text is None:
        return [None] * count
    days = parse_numbers(text, "--days")
    if len(days) == count + 1 and days[0] == 0:  # the baseline's own
        days = days[1:]
    if len(days) != count:
        raise InputError(f"--days takes a number for each later visit: {count}, not {len(days)}.")
    if min(days, default=0) < 0:
        raise InputError(f"A later visit is 0 or more days after the baseline, not {min(days):g}.")
    return [*days]
