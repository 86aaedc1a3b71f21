"""Numbers as people and programs write them.

One rule holds everywhere. A point or a comma is the decimal mark, unless the number shows that it
groups thousands, as in 1.234,5. Only a number like 1.234 or 1,234 does not show which it is: there
the rest of its table decides, and failing that it is refused.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MISSING = (
    *("", "NA", "na", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-", "?", "."),
    *("NaN", "nan", "NAN", "-nan", "nan(ind)", "-nan(ind)", "1.#QNAN", "-1.#IND"),
)
"""What stands in for a number that is not known."""

_WHOLE = re.compile(r"[-+]?\d+")
_PLAIN = re.compile(r"[-+]?(\d+(?P<mark>[.,])?\d*|(?P<first>[.,])\d+)([eE][-+]?\d+)?")
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}((?P=mark)\d{3})*(?!(?P=mark))(?P<rest>[.,]\d*)?"
)
_LONGEST = 400
"""Characters. No float needs more, and longer texts would keep the patterns busy."""


def parse_number(text: str, decimal: str = ".,") -> float:
    """Read one number.

    Parameters
    ----------
    text
        With a decimal point or comma, and perhaps thousands separators.
    decimal
        The marks that are decimal in a number like 1.234. By default both are, as in typed
        settings and in the files of programs. For a table, see `decimal_mark`.

    Returns
    -------
    float
        NaN for any of `MISSING`.

    Raises
    ------
    ValueError
        With a message for the user, if it is no number or could be two.
    """
    plain = _plain(text)
    if plain in MISSING:
        return float("nan")
    if _UNCLEAR.fullmatch(plain):
        if plain[-4] not in decimal:
            raise ValueError(
                f"{text!r} could be a decimal or thousands. Save the numbers with no thousands "
                "separator, and write one of them with a further decimal place."
            )
    elif grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped["mark"], "")
    try:
        return float(plain.replace(",", ".").replace("_", " "))
    except ValueError:
        raise ValueError(
            f"{text[:40]!r} is not a number. Correct it, or write NaN if it is missing."
        ) from None


def is_number(text: str) -> bool:
    """Whether `text` spells a number in digits."""
    plain = _plain(text)
    return len(plain) < _LONGEST and bool(_PLAIN.fullmatch(plain) or _GROUPED.fullmatch(plain))


def decimal_mark(
    columns: Iterable[Iterable[str]], separator: str, *, coordinates: bool = False
) -> str:
    """Tell a table's decimal mark.

    Parameters
    ----------
    columns
        The cells of each column. Those that are no numbers do not count.
    separator
        What parts the cells. Semicolons go with decimal commas, and all others with points.
    coordinates
        Whether the numbers are positions, which often have three decimals throughout.

    Returns
    -------
    str
        "." or ",", or "" if the table does not show it.
    """
    shown: Counter[str] = Counter()
    unclear: set[str] = set()
    among_whole_numbers = False
    for column in columns:
        numbers = [_plain(cell) for cell in column if is_number(cell)]
        marks = {number[-4] for number in numbers if _UNCLEAR.fullmatch(number)}
        shown.update(filter(None, map(_mark_shown, numbers)))
        digits = [len(number.lstrip("+-")) for number in numbers if _WHOLE.fullmatch(number)]
        # 632 beside 1.219 is how a spreadsheet groups thousands. 1632 beside it is not.
        among_whole_numbers |= bool(marks and digits) and max(digits) < 4
        unclear |= marks
    if shown:
        return max(".,", key=shown.__getitem__)
    usual = "," if separator == ";" else "."
    if len(unclear) == 1 and not among_whole_numbers and separator != ",":
        return unclear.pop() if coordinates or usual in unclear else ""
    return "." if separator in (",", " ") else ""


def split_numbers(text: str) -> list[str]:
    """The words of a line, which commas either part (1.5,2.5) or belong to (1,5 2,5)."""
    words = text.replace(";", " ").split()
    if "," in text:
        with_comma = [word for word in words if "," in word]
        are_decimal = all(
            is_number(w) and w.count(",") == 1 and w == w.strip(",") for w in with_comma
        )
        if len(words) == 1 or not are_decimal:
            return text.replace(",", " ").replace(";", " ").split()
    return words


def typed_numbers(text: str) -> list[float]:
    """Read the numbers that a user typed in one field.

    Parameters
    ----------
    text
        Such as "0.8,0.8,1", "0,8 0,8 1" or "(0.8 x 0.8 x 1)".

    Returns
    -------
    list of float
        Empty if any is not a finite number.
    """
    words = split_numbers(re.sub(r"[x×()\[\]]", " ", text))
    numbers = [parse_number(word) if is_number(word) else math.nan for word in words]
    return numbers if all(map(math.isfinite, numbers)) else []


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().replace("−", "-")


def _mark_shown(number: str) -> str | None:
    if _UNCLEAR.fullmatch(number):
        return None
    if grouped := _GROUPED.fullmatch(number):
        return (grouped["rest"] or "")[:1] or {".": ",", ",": "."}.get(grouped["mark"])
    plain = _PLAIN.fullmatch(number)
    return plain and (plain["mark"] or plain["first"])
