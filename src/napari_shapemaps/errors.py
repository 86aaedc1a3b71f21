"""The one family of errors that users see. Each names its cause and what to do."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path


class ShapeMapsError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(ShapeMapsError, ValueError):
    """The data or a setting cannot be used."""


class FileError(InputError):
    """A file cannot be read or written."""

    def __init__(self, path: str | PathLike[str], problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = Path(path), problem, line

    def __str__(self) -> str:
        where = self.path.name if self.line is None else f"{self.path.name}, line {self.line}"
        return f"{where}: {self.problem}"


class ChoiceNeeded(FileError):
    """A file leaves open something that matters. Read it again with `option` set.

    `choices` maps each allowed value to its description; it is empty when the answer is typed.
    """

    def __init__(
        self, path: str | PathLike[str], question: str, option: str, choices: Mapping[str, str]
    ) -> None:
        listed = "; ".join(f"{value} ({meaning})" for value, meaning in choices.items())
        advice = f"Set {option} to one of: {listed}." if choices else f"Set {option}."
        super().__init__(path, f"{question} {advice}")
        self.args = (path, question, option, choices)
        self.question, self.option, self.choices = question, option, dict(choices)


class Cancelled(ShapeMapsError):
    """Raised by a progress callback to stop the work."""
