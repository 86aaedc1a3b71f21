"""What is sent to a worker, and what comes back. Both travel as JSON."""

from dataclasses import dataclass, field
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
