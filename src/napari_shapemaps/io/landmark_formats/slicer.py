"""What 3D Slicer's two formats share."""

import re

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
MILLIMETRES = {"m": 1000.0, "cm": 10.0}
"""Units that Slicer does not take, and their length."""


def positions_for_slicer(example: LandmarkSequence) -> np.ndarray:
    """(landmark, 3), where flat landmarks lie at z = 0."""
    points = example.coords[0] * MILLIMETRES.get(example.units, 1.0)
    return np.pad(points, ((0, 0), (0, 3 - example.n_dims)))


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
