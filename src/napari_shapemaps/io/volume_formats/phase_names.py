"""Phases as series and files are named after them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import median_low

import numpy as np

from napari_shapemaps.numerals import parse_number

PERCENTAGE = r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?) ?%"
_DIRECTION = r"(?<![a-z])(in(?:sp[a-z]*|hal[a-z]*)?|ex(?:p|pir[a-z]*|hal[a-z]*)?)(?![a-z])"
_AFTER_DEPTH = re.compile(rf"{PERCENTAGE}[ _-]*{_DIRECTION}", re.IGNORECASE)
_BEFORE_DEPTH = re.compile(rf"{_DIRECTION}[ _-]*{PERCENTAGE}", re.IGNORECASE)
_IN_PERCENT = (
    r"(?:ASIR(?:[- ]?V)?+|AIDR(?: ?3D)?+|AR|IR|iterative|strength|blend(?:ing|ed)?|mix(?:ed)?"
    r"|(?<!low )dose|mAs|noise|zoom|overlap)"
)
_SETTING = re.compile(
    rf"(?<![a-z])(?:{_IN_PERCENT}[ :=_-]*\d+ ?%|\d+ ?%[ _-]*{_IN_PERCENT}(?![a-z]|[ :=_-]*\d)"
    r"|(?:ASIR(?:[- ]?V)?|iDose|ADMIRE|SAFIRE|IMR|QIR)[ :=_(-]*\d+(?![\d.]| ?%)"
    r"|\d+ ?ke?V|(?:average|avg|mean|t?MIP|MinIP)(?![a-z]))",
    re.IGNORECASE,
)


@lru_cache(4096)
def without_settings(text: str) -> str:
    """The text without the strength of the noise reduction, the dose, the energy and the like."""
    return _SETTING.sub("", text[:256])


def settings_in(text: str) -> tuple[str, ...]:
    """What the text says of how a scan was reconstructed."""
    return tuple(_SETTING.findall(text[:256].lower()))


@lru_cache(4096)
def common_wording(text: str) -> str:
    """The text without what differs among the phases of one scan."""
    text = re.sub(_DIRECTION, "", text.lower()) if "%" in text else text.lower()
    return re.sub(r"[\d.,\s]+", "#", text)


def breaths(texts: Iterable[str]) -> dict[str, tuple[float, str]]:
    """For texts such as "25% In" and "25% Ex": each one's place in the breath, and its phase name.

    Empty unless they give the depth of a breath, which is reached once in and once out.
    """
    stated = {}
    for text in texts:
        if found := _AFTER_DEPTH.search(text):
            depth, direction = found.groups()
        elif found := _BEFORE_DEPTH.search(text):
            direction, depth = found.groups()
        else:
            continue
        stated[text] = parse_number(depth), direction[:2].lower()
    rising, falling = ([d for d, way in stated.values() if way == each] for each in ("in", "ex"))
    if rising and falling:  # if they share no depth, they are shares of the time after all
        by_depth = min(rising) <= max(falling) and min(falling) <= max(rising)
    else:  # "Insp 30%" is a heartbeat's phase, with the breath held
        by_depth = all(re.search(r"% ?(In|Ex)$", text.strip()) for text in stated)
    return {  # breathing out counts on from 101, so that "100% Ex" follows "100% In"
        text: (depth if way == "in" else 201 - depth, f"{depth:g}% {way}")
        for text, (depth, way) in stated.items()
        if by_depth
    }


def uneven_steps(phases: Sequence[str]) -> list[str]:
    """A note on the gaps among phases named by rising numbers, such as 0%, 10% and 30%."""
    steps = np.abs(np.diff([float(re.split("[% ]", name)[0]) for name in phases]))
    if len(steps) < 2:
        return []
    # A missing phase doubles a step, while rounded names such as 12% and 25% change it far less.
    wide = np.flatnonzero(steps > 1.6 * median_low(steps))
    gaps = ", and ".join(f"between {phases[index]} and {phases[index + 1]}" for index in wide[:5])
    return [f"A phase may be missing {gaps}."] if gaps else []
