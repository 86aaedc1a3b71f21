"""What 3D Slicer's two formats share."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.units import MILLIMETRES

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
OURS = "shapemaps"
"""Starts the id of each point that we write."""

_AUTOMATIC = re.compile(r"(?P<list>.+?)(?P<gap>[-_]?)(?P<number>P?\d+)")
_DEFAULT_LIST = re.compile(r"(F|L|A|P|C|OC|CC|LM|Markups[A-Za-z]*)(_\d+)*")


def positions_for_slicer(example: LandmarkSequence) -> np.ndarray:
    """(landmark, 3), in millimetres, as Slicer ignores any other unit. Flat ones lie at z = 0."""
    points = example.coords[0] * MILLIMETRES.get(example.units, 1.0)
    return np.pad(points, ((0, 0), (0, 3 - example.n_dims)))


def without_list_name(labels: Sequence[str], titles: Sequence[str]) -> list[str]:
    """Slicer names points after their list, as in SMITH-1, and the list after a file or a patient.

    Only the number is kept. A list's name is known by its likeness to one of `titles`, or, since
    files get renamed, by its starting most labels.
    """
    found = [_AUTOMATIC.fullmatch(label.strip()) for label in labels]
    counts = Counter((match["list"], match["gap"]) for match in found if match)
    lists = set()
    for (name, gap), count in counts.items():
        starts_most = len(counts) == 1 and count > max(1, len(labels) / 2)
        is_title = any(_are_alike(name, title) for title in titles)
        # Only Slicer 3 leaves no gap, as people do too, so then it takes both signs.
        if (starts_most or is_title) if gap else (starts_most and is_title):
            lists.add(name)
    lists = {name for name in lists if not _DEFAULT_LIST.fullmatch(name)}
    return [
        match["number"] if match and match["list"] in lists else label
        for match, label in zip(found, labels, strict=True)
    ]


def is_ours(point_id: object) -> bool:
    return re.fullmatch(rf"{OURS}_\d+", str(point_id)) is not None


def _are_alike(first: str, second: str) -> bool:
    short, long = sorted(
        (re.sub(r"[\W_]+", "", text.casefold()) for text in (first, second)), key=len
    )
    return len(short) > 2 and short in long


def descriptions(example: LandmarkSequence, segments: np.ndarray | None) -> list[str]:
    """Each point's segment, and whether its position was filled in."""
    texts = []
    for place in range(example.n_landmarks):
        words = [] if segments is None else [segment_name(segments[place])]
        if example.filled is not None and example.filled[0, place]:
            words.append("filled")
        texts.append("; ".join(words))
    return texts


def segment_name(segment: int) -> str:
    return f"segment {segment}" if segment else "outlier"


def is_filled(description: str) -> bool:
    return re.fullmatch(r"((segment \d+|outlier); )?filled", description.strip()) is not None
