"""Relative references to files that do not spell out their names.

Folders of scans are often named after the patient, and a study gets handed around. So each
name on the way is stored as a salted digest, and found again by looking at what is there.
"""

import hashlib
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

UP = ".."


@dataclass(frozen=True)
class FileReference:
    start: Path
    """The folder that the steps start from. It is not stored."""
    salt: str
    steps: tuple[str, ...]

    def steps_from(self, folder: Path) -> tuple[str, ...]:
        """The same way, as it runs from another folder."""
        start, steps = self.start, self.steps
        while steps[:1] == (UP,):
            start, steps = start.parent, steps[1:]
        return (*_steps(start, folder, self.salt), *steps)

    def record(self, folder: Path) -> dict[str, Any]:
        """As JSON, for a study in `folder`."""
        return {"salt": self.salt, "steps": self.steps_from(folder)}

    @classmethod
    def from_record(cls, record: dict[str, Any], folder: Path) -> Self:
        return cls(folder, str(record["salt"]), tuple(map(str, record["steps"])))


def refer_to(paths: Sequence[Path], folder: Path) -> tuple[FileReference, ...]:
    salt = secrets.token_hex(8)
    return tuple(FileReference(folder, salt, _steps(path, folder, salt)) for path in paths)


def find(references: Sequence[FileReference]) -> list[Path | None]:
    """Where each reference leads today, or None if nothing is there."""
    listing = cache(_listing)
    return [_follow(reference, listing) for reference in references]


def _follow(
    reference: FileReference, listing: Callable[[Path, str], dict[str, Path]]
) -> Path | None:
    path = reference.start
    for step in reference.steps:
        found = path.parent if step == UP else listing(path, reference.salt).get(step)
        if found is None:
            return None
        path = found
    return path


def _listing(folder: Path, salt: str) -> dict[str, Path]:
    try:
        return {digest(entry.name, salt): entry for entry in folder.iterdir()}
    except OSError:
        return {}


def _steps(path: Path, folder: Path, salt: str) -> tuple[str, ...]:
    path = path.resolve()
    # Another Windows drive has no relative way; such a reference is simply never found.
    way = Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path
    return tuple(name if name == UP else digest(name, salt) for name in way.parts)


def digest(name: str, salt: str) -> str:
    return hashlib.sha256(salt.encode() + os.fsencode(name)).hexdigest()[:10]
