"""The options of a case: settings of the analysis, and answers to the readers' questions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

from napari_shapemaps.errors import InputError
from napari_shapemaps.io import OPTIONS as SCAN_OPTIONS
from napari_shapemaps.numerals import parse_number, split_numbers, typed_numbers
from napari_shapemaps.study import STAGES, Settings

_FOR_LANDMARKS = "landmarks_"
"""Sets an option of a landmark format apart from a setting or scan option of the same name."""
_PAIR = re.compile(r"([\w-]+)\s*=\s*([^=;]*?)(?:[\s;,]+(?=[\w-]+\s*=)|[\s;,]*$)")


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "true", "1", "no", "false", "0"):
        raise ValueError(text)
    return text.lower() in ("yes", "true", "1")


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, split_numbers(text)))


def _box(text: str) -> tuple[tuple[float, ...], ...]:
    x0, y0, z0, x1, y1, z1 = typed_numbers(text)
    return (x0, y0, z0), (x1, y1, z1)


_Reader = tuple[Callable[[str], Any], str]
_READERS: dict[type, _Reader] = {
    bool: (_yes_or_no, "yes or no"),
    int: (int, "a whole number"),
    float: (parse_number, "a number"),
}


def _reader(hint: Any) -> _Reader:
    kinds = (kind for kind in (hint, *get_args(hint)) if kind in _READERS)
    return _READERS[kind] if (kind := next(kinds, None)) else (str.lower, "a word")


_SETTINGS: dict[str, _Reader] = {
    **{
        name.removeprefix("n_"): _reader(hint)
        for name, hint in get_type_hints(Settings).items()
        if name not in STAGES["alignment"]
    },
    "box": (_box, "x,y,z of two corners"),
    "phase_order": (_whole_numbers, "numbers such as 2,3,1"),
}


@dataclass(frozen=True)
class CaseOptions:
    settings: dict[str, Any]
    """Fields of a study's `Settings`."""
    phase_order: tuple[int, ...] | None
    """Counted from 1."""
    for_scan: dict[str, str]
    for_landmarks: dict[str, str]


def parse_pairs(text: str) -> dict[str, str]:
    """Read a cell such as "segments=8; scan=5"."""
    if _PAIR.sub("", text).strip():
        raise InputError(f"Options are written as NAME=VALUE, such as segments=8, not {text!r}.")
    return {name.lower().replace("-", "_"): value for name, value in _PAIR.findall(text)}


def sort_options(options: Mapping[str, str]) -> CaseOptions:
    """Tell what each option is for, and give the settings their types."""
    settings, for_scan, for_landmarks = {}, {}, {}
    for name, text in options.items():
        if name in SCAN_OPTIONS:
            for_scan[name] = text
        elif name not in _SETTINGS:
            for_landmarks[name.removeprefix(_FOR_LANDMARKS)] = text
        else:
            convert, wanted = _SETTINGS[name]
            try:
                settings["n_segments" if name == "segments" else name] = convert(text)
            except ValueError as error:
                raise InputError(f"The option {name} takes {wanted}, not {text!r}.") from error
    phase_order = settings.pop("phase_order", None)
    return CaseOptions(settings, phase_order, for_scan, for_landmarks)


def landmark_option(name: str) -> str:
    """What to call an option of a landmark format in a table of cases."""
    return _FOR_LANDMARKS + name if name in _SETTINGS or name in SCAN_OPTIONS else name


def check_options(options: Mapping[str, str], *, with_landmarks: bool) -> None:
    """Refuse bad values, and names that only a reader of landmarks could know if there are none."""
    if (unknown := sort_options(options).for_landmarks) and not with_landmarks:
        known = ", ".join([*_SETTINGS, *SCAN_OPTIONS])
        raise InputError(f"There is no option {min(unknown)} for a scan. There are {known}.")
