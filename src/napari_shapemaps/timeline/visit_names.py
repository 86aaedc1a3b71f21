"""What the name of a visit says about its time."""

import re
import unicodedata
from dataclasses import dataclass

from napari_shapemaps.timeline.dates import without_dates

_YEAR = 365.25
DAYS_IN = {
    **dict.fromkeys(("d", "day", "days", "pod", "tag", "tage", "jour", "jours"), 1.0),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks", "woche", "wochen"), 7.0),
    **dict.fromkeys(("m", "mo", "mos", "mon", "mth", "mths", "month", "months"), _YEAR / 12),
    **dict.fromkeys(("mnth", "mnths", "mfu", "monat", "monate", "mois"), _YEAR / 12),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years", "yfu", "jahr", "jahre", "ans"), _YEAR),
}
"""Days in each unit of time, as it is spelled."""

_CARDINALS = "zero one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBER_WORDS = {
    word: str(number)
    for words in (_CARDINALS, _ORDINALS)
    for number, word in enumerate(words.split())
} | {"eighteen": "18", "thirty": "30"}
_STAGES = (
    r"pre(?! ?(discharge|dc))( ?(op|operative|t?evar))?|screening|planning|before",
    r"base ?line|bl|index|initial|intra ?op(erative)?",
    r"post( ?(op|operative|t?evar))?|after",
    r"(pre ?)?(discharge|dc)|entlassung",
    r"",
    r"final|last|latest",
)
"""In the order of time. The empty one stands for every other name."""
_BEFORE_REPAIR, _LATER = 0, _STAGES.index("")
_FOLLOW_UP = re.compile(r"\b(follow ?up|fu|fup|control|surveillance)\b")
_COUNTERS = {"v", "visit", "fu", "fup", "up", "followup", "t", "tp", "timepoint", "point", "ses"}
_COUNTERS |= {"session", "scan", "ct", "cta", "exam"}
"""The words after which a number in a file's name counts visits, and is not just any number."""
_NOT_A_TIME = re.compile(r"\b[234] d(?= (ct|cta|mr|mri|gated|volume|scan)\b)|(?<=ct )[234] d\b")
_EARLY = 60
"""Days within which a scan may itself be the one that is called baseline, or post-op."""


@dataclass(frozen=True)
class NamedTime:
    stage: int = _LATER
    """An index into `_STAGES`."""
    days: float | None = None
    count: tuple[str, float] | None = None
    """The words around a number, and the number: "V2" is the second of the Vs."""
    is_follow_up: bool = False

    def surely_precedes(self, other: "NamedTime") -> bool:
        if self.days is not None and other.days is not None:
            return self.days < other.days
        if self.count and other.count and self.count[0] == other.count[0]:
            return self.count[1] < other.count[1]
        if self.stage == _BEFORE_REPAIR:  # some call that scan the baseline
            return other.stage not in (_BEFORE_REPAIR, _BEFORE_REPAIR + 1, _LATER) or other._is_late
        return self.stage < _LATER and other._is_late

    def likely_precedes(self, other: "NamedTime") -> bool:
        return self._rank < other._rank

    @property
    def _is_late(self) -> bool:
        return self.is_follow_up if self.days is None else self.days > _EARLY

    @property
    def _rank(self) -> float:
        is_start = self.days == 0 or (self.count and self.count[1] == 0 and self.stage == _LATER)
        return _BEFORE_REPAIR + 1.5 if is_start else self.stage


def named_time(name: str, *, of_file: bool = False) -> NamedTime:
    """The name of a file has numbers for all sorts of reasons, so fewer of them count."""
    words = _words(name)
    text = " ".join(words)
    if (days := duration(name)) is not None:
        return NamedTime(_BEFORE_REPAIR if days < 0 else _LATER, days)
    is_follow_up = bool(_FOLLOW_UP.search(text))
    stages = (n for n, own in enumerate(_STAGES) if own and re.search(rf"\b({own})\b", text))
    stage = next(stages, _LATER)
    places = [place for place, word in enumerate(words) if word[-1].isdigit()]
    if of_file:
        places = [place for place in places if place and words[place - 1] in _COUNTERS]
        places = [place for place in places if len(words[place]) < 3]
    count = None
    if len(places) == 1:
        around = [words[places[0] - 1]] if of_file else [w for w in words if w.isalpha()]
        count = "".join(around), float(words[places[0]])
    return NamedTime(
        _LATER if is_follow_up and stage < _LATER else stage, None, count, is_follow_up
    )


def duration(name: str) -> float | None:
    """The time that a name states.

    Parameters
    ----------
    name
        Such as "6 months", "M6", "30d post-op", "one year" or "1y6m".

    Returns
    -------
    float or None
        Days, or None if it states none.
    """
    words = _NOT_A_TIME.sub("", " ".join(_words(name))).split()
    total, place = None, 0
    while place < len(words) - 1:
        pair = words[place : place + 2]
        unit, number = pair if pair[0] in DAYS_IN else pair[::-1]
        # In "P01 month 6", the number before the unit is the patient's.
        before, after = words[place - 1] if place else "", [*words[place + 2 : place + 4], "", ""]
        is_taken = unit == pair[1] and before.isalpha() and after[0].isdigit()
        is_taken &= after[1] not in DAYS_IN
        if unit in DAYS_IN and number[-1].isdigit() and not is_taken:
            total, place = (total or 0) + float(number) * DAYS_IN[unit], place + 1
        place += 1
    return total


def _words(name: str) -> list[str]:
    """Runs of letters, and numbers. A minus counts only after a space or at the start."""
    text = unicodedata.normalize("NFKC", without_dates(name)).casefold().replace("−", "-")
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    words = re.findall(r"(?:(?<!\S)-)?\d+(?:[.,]\d+)?|[^\W\d_]+", text)
    return [_NUMBER_WORDS.get(word, word.replace(",", ".")) for word in words]
