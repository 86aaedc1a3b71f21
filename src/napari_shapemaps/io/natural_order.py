"""Sort names as people count: phase 5 before phase 10."""

import re


def natural_key(text: str) -> tuple[str | int, ...]:
    """Make a sort key that ignores letter case and compares runs of digits as numbers.

    Parameters
    ----------
    text
        A name.

    Returns
    -------
    tuple
        Its words and numbers in turn.
    """
    parts = re.split(r"(\d{1,100})", text.casefold())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))
