"""The order of visits."""

import re
from collections import defaultdict
from collections.abc import Sequence

from napari_shapemaps.io import natural_key


def visit_order(patients: Sequence[str], visits: Sequence[str]) -> list[str]:
    """Numbers, ISO dates and names like "V2" sort themselves. Others keep the table's order."""
    names = list(dict.fromkeys(filter(None, visits)))
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names):
        return sorted(names, key=float)
    dated = all(re.match(r"\d{4}-\d\d-\d\d", name) for name in names)
    if dated or len({re.sub(r"\d+", "#", name.lower(), count=1) for name in names}) == 1:
        return sorted(names, key=natural_key)
    histories: dict[str, list[str]] = defaultdict(list)
    for patient, visit in zip(patients, visits, strict=True):
        if visit:
            histories[patient].append(visit)
    order: list[str] = []
    for history in histories.values():
        place = len(order)
        for visit in reversed(history):  # one that others lack goes before the patient's next
            if visit not in order:
                order.insert(place, visit)
            place = order.index(visit)
    return order
