"""Notice that a whole phase is missing."""

from collections.abc import Sequence

import numpy as np


def uneven_steps(phases: Sequence[str]) -> list[str]:
    """A note on the gaps among phases named by rising numbers, such as 0%, 10% and 30%."""
    steps = np.diff([float(name.rstrip("% ms")) for name in phases])
    if len(steps) < 2:
        return []
    wide = np.flatnonzero(steps > 1.6 * np.sort(steps)[(len(steps) - 1) // 2])
    gaps = ", and ".join(f"between {phases[index]} and {phases[index + 1]}" for index in wide[:5])
    return [f"A phase may be missing {gaps}."] if gaps else []
