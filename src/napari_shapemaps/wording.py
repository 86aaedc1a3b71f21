"""Counts, lists and units in messages and headings."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Such as "1 phase" or "8 phases"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def capitalised(text: str) -> str:
    """With a capital first. `str.capitalize` would also turn "side branch A" into "... a"."""
    return text[:1].upper() + text[1:]


def with_unit(words: str, unit: str) -> str:
    """Such as "Diameter (mm)", or the words alone if the unit is not known."""
    return f"{words} ({unit})" if unit else words


def listed(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    shown = separator.join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
