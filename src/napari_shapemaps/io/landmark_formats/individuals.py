"""Recordings of several individuals, which stand side by side as rat/nose and mouse/nose."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.io.landmark_formats.table_rows import Grid, Keys, alike_merged


def names_of(individuals: Sequence[str], parts: Sequence[str]) -> list[str]:
    """Each part of each individual. One alone needs no name."""
    if len(individuals) < 2:
        return list(parts)
    return [f"{individual}/{part}" for individual in individuals for part in parts]


def side_by_side(
    source: Source, poses: Content, lines: pd.Index, frames: Keys, individuals: Keys
) -> Content:
    """An example for each frame, from `poses`, which has one for each individual in each frame.

    A pose whose individual is -1 was not assigned to any.
    """
    owners, names = alike_merged(individuals, frames)
    if len(names) < 2 and len(frames[1]) == len(owners):
        owners, names = np.zeros(len(owners), int), [""]
    if not names:
        raise source.error(
            "has several individuals in one frame, and no track says which is which. Track them, "
            "and export the file again."
        )
    if not (tracked := owners >= 0).all():
        source.notes.append(f"Poses that belong to no track were left out: {(~tracked).sum():,}.")
    source.check_size(len(frames[1]) * len(names) * len(poses["names"]))
    keys = (frames[0][tracked], frames[1]), (owners[tracked], names)
    grid = Grid(source, lines[tracked], *keys, noun="individual")
    coords = grid.spread(poses["coords"][tracked])
    content = poses.copy()
    content["coords"] = coords.reshape(len(coords), -1, coords.shape[-1])
    content["names"], content["example_names"] = names_of(names, poses["names"]), frames[1]
    if "confidence" in poses:
        content["confidence"] = grid.spread(poses["confidence"][tracked]).reshape(len(coords), -1)
    return content
