"""Results follow their inputs: a case that gets another name takes its folder along."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from napari_shapemaps.cohort.folder_names import is_comparison_folder
from napari_shapemaps.cohort.jobs import Job
from napari_shapemaps.cohort.ledger import Ledger, contents_digest, stamps_digest
from napari_shapemaps.errors import ShapeMapsError

_Owns = Callable[[int, Ledger], bool]
"""Whether a folder with this ledger holds the results of the job with this index."""


def adopt_cases(folder: Path, jobs: Sequence[Job]) -> None:
    ledgers = _ledgers(folder, of_comparisons=False)
    by_stamps = {ledger.stamps: ledger.contents for ledger in ledgers.values()}

    @cache
    def contents(index: int) -> str | None:
        known = by_stamps.get(_tried(stamps_digest, jobs[index]) or "none")
        return known or _tried(contents_digest, jobs[index])

    _adopt(ledgers, jobs, lambda index, ledger: ledger.contents == contents(index))


def adopt_comparisons(folder: Path, jobs: Sequence[Job]) -> None:
    def owns(index: int, ledger: Ledger) -> bool:
        return any(visit.scan in ledger.inherited for visit in jobs[index].visits)

    _adopt(_ledgers(folder, of_comparisons=True), jobs, owns)


def shares_a_case(folder: Path, jobs: Sequence[Job]) -> bool:
    """Whether the results in a folder, if it has any, include those of one of these jobs."""
    known = {ledger.contents for ledger in _ledgers(folder, of_comparisons=False).values()}
    return not known or any(_tried(contents_digest, job) in known for job in jobs)


def left_behind(folder: Path, jobs: Iterable[Job]) -> dict[str, bool]:
    """The names of result folders that are no job's, and whether each holds the user's work."""
    claimed = {Path(job.folder).name.lower() for job in jobs}
    return {
        path.name: ledger.holds_users_work(Job(str(path)))
        for kind in (False, True)
        for path, ledger in _ledgers(folder, of_comparisons=kind).items()
        if path.name.lower() not in claimed
    }


def _tried(of: Callable[[Job], str], job: Job) -> str | None:
    with suppress(ShapeMapsError, OSError):  # the job itself will say what is wrong
        return of(job)
    return None


def _ledgers(folder: Path, *, of_comparisons: bool) -> dict[Path, Ledger]:
    paths = [p for p in sorted(folder.iterdir()) if is_comparison_folder(p.name) == of_comparisons]
    return {path: ledger for path in paths if (ledger := Ledger.of(Job(str(path))))}


def _adopt(ledgers: dict[Path, Ledger], jobs: Sequence[Job], owns: _Owns) -> None:
    homes = {Path(job.folder): index for index, job in enumerate(jobs)}
    edited = {path for path, own in ledgers.items() if own.holds_users_work(Job(str(path)))}

    def is_home(path: Path) -> bool:
        return path in homes and path in ledgers and owns(homes[path], ledgers[path])

    # Telling whose a folder is can mean reading every scan, so only those worth it are offered.
    free = [path for path in ledgers if (path in edited or path not in homes) and not is_home(path)]
    moves: dict[Path, Path] = {}
    for source in sorted(free, key=lambda path: path not in edited):
        owners = (home for home, index in homes.items() if owns(index, ledgers[source]))
        for home in owners:
            is_taken = home in moves.values() or (home.exists() and home not in ledgers)
            # Corrections count for more than results that were made anew beside them.
            if not is_taken and (not is_home(home) or (source in edited and home not in edited)):
                moves[source] = home
                break
    _move(moves, edited)


def _move(moves: dict[Path, Path], edited: set[Path]) -> None:
    """Nothing is deleted: a folder that is in the way gets one of the names that fall free."""
    while blocked := [a for a, home in moves.items() if home in edited and home not in moves]:
        moves = {source: home for source, home in moves.items() if source not in blocked}
    in_the_way = [home for home in moves.values() if home.exists() and home not in moves]
    vacated = [source for source in moves if source not in moves.values()]
    moves |= dict(zip(in_the_way, vacated, strict=False))
    # If this is cut short, the next run finds the folders by their ledgers.
    aside = {path: path.rename(path.with_name(f"{uuid4().hex}{path.suffix}")) for path in moves}
    for source, home in moves.items():
        aside[source].rename(home)
