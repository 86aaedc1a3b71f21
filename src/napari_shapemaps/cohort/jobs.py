"""What is sent to a worker, and what comes back. Both travel as JSON."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    folder: str
    """Where the case's results go. Paths are absolute."""
    ct: str = ""
    landmarks: str = ""
    options: dict[str, str] = field(default_factory=dict)
    movie: bool = True
    volume_format: Literal["nifti", "nrrd"] | None = "nifti"
    overwrite: bool = False


@dataclass(frozen=True)
class Outcome:
    status: Literal["analysed", "unchanged", "failed"]
    measures: Row = field(default_factory=dict)
    """Of the case as a whole."""
    segments: list[Row] = field(default_factory=list)
    units: str = ""
    notes: list[str] = field(default_factory=list)
    """Cautions, or why the case failed. Fit for a report."""
    details: list[str] = field(default_factory=list)
    """Messages that may name files, and so a patient. For the screen only."""

    @classmethod
    def failure(cls, reason: str, detail: str = "") -> "Outcome":
        return cls("failed", notes=[reason], details=[detail] if detail else [])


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
