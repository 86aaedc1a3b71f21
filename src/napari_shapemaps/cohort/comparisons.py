"""One patient's visits, each compared with the first."""

from napari_shapemaps.cohort.jobs import Job, Outcome, VisitChange, not_compared
from napari_shapemaps.errors import InputError
from napari_shapemaps.study import Study
from napari_shapemaps.visits import Change
from napari_shapemaps.wording import listed

_IDENTITY = ["name", "branch", "later_branch", "component", "x_mm", "y_mm", "z_mm", "position_mm"]


def opened(job: Job) -> Study:
    """The baseline's study with the later visits, as their own jobs left them."""
    (first, _), *later = job.visits
    study = Study.load(first).with_visits(())
    for path, days in later:
        study = study.with_visit(Study.load(path), days)
    return study


def compared(study: Study, job: Job) -> tuple[Study, Outcome]:
    """A visit that cannot be compared stays in the study, where the user can correct it."""
    if len(study.visits) != len(job.visits) - 1:
        raise InputError("Visits were added to its study or removed. Do that in the table instead.")
    study = study.analysed()
    changes = [_described(v.change) if v.change else not_compared(v.refusal) for v in study.visits]
    return study, Outcome("analysed", changes=changes)


def _described(change: Change) -> VisitChange:
    table = change.rings if len(change.rings) else change.branches.assign(ring=0, later_ring=0)
    table = table.drop(columns=_IDENTITY, errors="ignore")
    # A ring has a tilt of its own, which will stand in the same row.
    table = table.rename(columns=lambda name: name.replace("tilt_", "tilt_since_first_"))
    lost = [f"{row.name} ({row.status})" for row in change.unmatched.itertuples() if row.ring]
    gap = f"Rings of the first visit were not followed: {listed(lost, 5)}." if lost else ""
    return VisitChange(rows=table.to_dict("records"), gap=gap)
