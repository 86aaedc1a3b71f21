"""Several label files: one for each phase, or one for each structure."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.io.volume_formats.file_formats import open_file
from napari_shapemaps.io.volume_formats.phase_names import common_wording
from napari_shapemaps.vectors import box_corners

_CHOICES = {"phases": "each file is a phase", "structures": "each file holds other structures"}
_NAMES_A_PHASE = re.compile(r"[\d.]+ ?(?:%|ms(?![a-z]))|(?:phase|frame)[ _-]?\d+", re.IGNORECASE)
_SAME_PLACE = 0.5
"""The share of their joint box that two phases of one structure have in common, at least."""
_MOST_COMPARED = 3


def names_a_phase(file: Path) -> bool:
    return _NAMES_A_PHASE.search(str(file)) is not None


def are_phases(files: Sequence[Path], options: Mapping[str, str]) -> bool:
    """Numbers alone do not tell, as in rib_1 and rib_2. But a structure stays where it is."""
    if (answer := options.get("masks")) in _CHOICES:
        return answer == "phases"
    is_numbered = len({common_wording(str(file)) for file in files}) == 1
    phases = {tuple(_NAMES_A_PHASE.findall(str(file))) for file in files}
    if answer is None and is_numbered and len(phases) == len(files):
        return True
    boxes = [box for file in files[:_MOST_COMPARED] if (box := _box(file, options)) is not None]
    stay = len(boxes) > 1 and all(_overlap(*pair) > _SAME_PLACE for pair in pairwise(boxes))
    if answer is None and (is_numbered or not stay):
        return stay
    question = "and the files with it hold labels in one place. What are they?"
    raise ChoiceNeeded(files[0], question, "masks", _CHOICES)


def structure_names(files: Sequence[Path]) -> list[str]:
    """The files' names without the words that all share, such as a patient's name."""
    words = [re.split(r"[ _]+", re.sub(r"(\.seg)?\.\w+(\.gz)?$", "", file.name)) for file in files]
    shared = set.intersection(*map(set, words))
    return [" ".join(word for word in own if word not in shared) for own in words]


def _box(file: Path, options: Mapping[str, str]) -> np.ndarray | None:
    """The lowest and the highest corner around a file's labels, or None if it has none."""
    volumes = open_file(file, {"layer": "1", **options})
    labelled = volumes.voxels.read(0, range(volumes.voxels.shape[1])) != 0
    used = [np.flatnonzero(labelled.any(axes)) for axes in ((0, 1), (0, 2), (1, 2))]
    if not used[0].size:
        return None
    first, last = np.transpose([each[[0, -1]] for each in used])
    corners = volumes.to_world(box_corners(first - 0.5, last + 0.5))
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    shared = (np.minimum(one[1], other[1]) - np.maximum(one[0], other[0])).clip(0)
    return float(np.prod(shared / (np.maximum(one[1], other[1]) - np.minimum(one[0], other[0]))))
