"""What study files are called. Importing this loads nothing heavy."""

from pathlib import Path

SUFFIX = ".shapemap"
STUDY_FILE = f"study{SUFFIX}"
"""In a folder of results."""


def is_study(path: Path) -> bool:
    """Whether a path has a study's suffix."""
    return path.suffix.lower() == SUFFIX
