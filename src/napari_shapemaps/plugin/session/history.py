"""The studies that a viewer has been through, for undo and redo."""

import uuid
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_shapemaps.study import SUFFIX, Study

UNDO_STEPS = 200


@dataclass(eq=False)
class OpenCase:
    """What all steps of the work on one set of data share."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Of its autosave."""
    edited: bool = False
    """Whether it holds any work of the user's, which running again would not bring back."""
    saved: Study | None = None
    path: Path | None = None
    """The study file that it was opened from or last saved to."""
    title: str = ""
    """The file or folder that it came from. That can name a patient, so it stays on the screen."""
    set_aside: list[Any] = field(default_factory=list)
    """The user's own layers, while another case is open."""

    @classmethod
    def read_from(cls, path: Path | None) -> "OpenCase":
        if path is None:
            return cls()
        path = path.resolve()
        return cls(path=path if path.suffix.lower() == SUFFIX else None, title=path.name)


Step = tuple[Study, OpenCase]


class History:
    """The steps before and after the present one."""

    def __init__(self) -> None:
        self.past: deque[Step] = deque(maxlen=UNDO_STEPS)
        self.future: deque[Step] = deque()

    def leave(self, step: Step) -> None:
        """Remember a step that the work moves on from."""
        self.past.append(step)
        self.future.clear()

    def travel(self, present: Step, *, back: bool) -> Step | None:
        source, target = (self.past, self.future) if back else (self.future, self.past)
        if not source:
            return None
        target.append(present)
        return source.pop()
