"""What study files are called. Importing this loads nothing heavy."""

from pathlib import Path

SUFFIX = ".shapemap"
STUDY_FILE = f"study{SUFFIX}"
"""In a folder of results."""


def is_study(path: Path) -> bool:
    """Tell a study by its suffix.

    Parameters
    ----------
    path
        It need not exist.

    Returns
    -------
    bool
    """
    return path.suffix.lower() == SUFFIX
