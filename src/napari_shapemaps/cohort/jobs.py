"""What is sent to a worker, and what comes back."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from napari_shapemaps.report import VolumeFormat

Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """One case to analyse, or one patient's visits to compare."""

    folder: str
    """Where the case's results go. Paths are absolute."""
    ct: str = ""
    landmarks: str = ""
    options: dict[str, str] = field(default_factory=dict)
    movie: bool = True
    volume_format: "VolumeFormat | None" = "nifti"
    overwrite: bool = False
    visits: tuple[tuple[str, float | None], ...] = ()
    """In place of a case's inputs: each visit's study file and days, from the baseline on."""


class VisitChange(TypedDict):
    """How a later visit differs from the baseline."""

    rows: list[Record]
    """For each ring followed, or for each branch if there are no rings. Then `ring` is 0."""
    gap: str
    """What was not compared, and why."""


@dataclass(frozen=True)
class Outcome:
    """What came of a job. It is kept as JSON for later runs."""

    status: Literal["analysed", "unchanged", "failed"]
    measures: Record = field(default_factory=dict)
    """Of the case as a whole."""
    segments: list[Record] = field(default_factory=list)
    units: str = ""
    notes: list[str] = field(default_factory=list)
    """Cautions, or why the case failed. Fit for a report."""
    details: list[str] = field(default_factory=list)
    """Messages that may name files, and so a patient. For the screen only."""
    rings: list[Record] = field(default_factory=list)
    """The measures of a case's rings."""
    changes: list[VisitChange] = field(default_factory=list)
    """For each later visit of a patient."""
    gaps: list[str] = field(default_factory=list)
    """What could not be measured, though the input should have allowed it."""

    @classmethod
    def failure(cls, reason: str, detail: str = "") -> "Outcome":
        return cls("failed", notes=[reason], details=[detail] if detail else [])


def not_compared(reason: str) -> VisitChange:
    return VisitChange(rows=[], gap=f"It was not compared with the first visit. {reason}")


def refusal(job: Job) -> Outcome | None:
    """Why the job is not worth a worker's time, if its paths tell."""
    if not (job.ct or job.landmarks):
        return Outcome.failure("Its row names neither a scan nor landmarks.")
    folder = Path(job.folder).resolve()
    for kind, path in ("scan", job.ct), ("landmark file", job.landmarks):
        if not path:
            continue
        if not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on an impossible name)
            return Outcome.failure(f"Its {kind} was not found.", f"Check {path}.")
        source = Path(path).resolve()
        if source.is_relative_to(folder) or folder.is_relative_to(source):
            problem = f"Its results would be mixed with its {kind}. Choose another output folder."
            return Outcome.failure(problem)
    return None
