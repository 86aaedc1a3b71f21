"""Options that several commands share, and the reading of their values."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from napari_shapemaps.errors import InputError

SCAN, EXPERT, OUTPUT = "Scan", "Expert settings", "Output"

Number = TypeVar("Number", int, float)


def option(panel: str, help: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **details)


def paths_argument(help: str) -> Any:
    return typer.Argument(help=help, metavar="PATH", exists=True, show_default=False)


def answers_option(flag: str, about: str, panel: str = "Options") -> Any:
    return option(panel, f"Answer a question about {about}.", flag, metavar="NAME=VALUE")


Overwrite = Annotated[bool, option(OUTPUT, "Replace files that exist.", "--overwrite")]
Answers = Annotated[list[str] | None, answers_option("--set", "the input, such as its units")]
Crop = Annotated[
    str | None,
    option(SCAN, "Use only this box: two opposite corners in LPS mm.", metavar="X,Y,Z,X,Y,Z"),
]
PhaseOrder = Annotated[
    str | None, option(SCAN, "The phases to use, in their true order, from 1.", metavar="2,3,1")
]
Count = Annotated[int | None, option(SCAN, "How many landmarks to detect on the wire.", min=1)]
Threshold = Annotated[float | None, option(SCAN, "The least value of wire, in the scan's units.")]
Bone = Annotated[int | None, option(SCAN, "Landmarks to add on bone, as a static part.", min=0)]


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave. The others keep their default, or a study's own value."""
    return {name: value for name, value in settings.items() if value is not None}


def parse_answers(pairs: list[str] | None, flag: str) -> dict[str, str]:
    answers = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"{flag} takes NAME=VALUE, such as units=mm, not {pair!r}.")
        answers[name.strip().replace("-", "_")] = value.strip()
    return answers


def parse_numbers(text: str, kind: Callable[[str], Number], flag: str) -> list[Number]:
    problem = InputError(f"{flag} takes numbers with commas between them, not {text!r}.")
    try:
        numbers = [kind(word) for word in re.split(r"[,;\s]+", text.strip())]
    except ValueError as error:
        raise problem from error
    if not all(map(math.isfinite, numbers)):
        raise problem
    return numbers
