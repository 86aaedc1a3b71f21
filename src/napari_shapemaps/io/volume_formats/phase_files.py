"""Scans that come as one NIfTI, NRRD or MetaImage file for each phase."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.candidates import Candidate
from napari_shapemaps.io.volume_formats.file_formats import open_file
from napari_shapemaps.io.volume_formats.label_values import holds_labels
from napari_shapemaps.io.volume_formats.mask_files import are_phases, names_a_phase
from napari_shapemaps.io.volume_formats.phase_names import (
    breaths,
    common_wording,
    settings_in,
    uneven_steps,
)
from napari_shapemaps.io.volume_formats.slabs import Slabs
from napari_shapemaps.progress import Progress
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import VolumeSequence

_NUMBER = re.compile(r"\d+(?:\.\d+)?(?: ?%| ?ms(?![a-z]))?")
_COUNTS_NO_PHASE = re.compile(
    r"(?<![a-z])(?:visit|patient|pat|case|sub|subject|ses|session|day|month|year|echo)[ _-]?\d+",
    re.IGNORECASE,
)
_LIKE_A_DATE_OR_ID = 1900
"""A number from here on could identify a patient, so it does not name a phase."""
_SAME_PLACE = 0.05
"""Share of a voxel by which the grids of two phases may differ."""


def open_phase_files(
    files: Sequence[Path], options: dict[str, str], progress: Progress
) -> VolumeSequence:
    """The files, which are in natural order, as the phases of one scan."""
    files, names = _ordered(files)
    phases = []
    for done, path in enumerate(files):
        progress(done / len(files), "Reading headers")
        phases.append(open_file(path, options))
    first = phases[0]
    if len(phases) == 1:
        return first
    for phase in phases:
        check_belongs(phase, first, "Open one file, or one file for each phase of a single scan.")
    parts = [phase.voxels for phase in phases]
    _, depth, height, width = first.voxels.shape
    slabs = Slabs(
        (len(parts), depth, height, width),
        np.result_type(*(part.dtype for part in parts)),
        partial(_read_phase, parts),
        streams=[stream for part in parts for stream in part.streams],
        whole_phases=any(part.whole_phases for part in parts),
    )
    return replace(
        first,
        voxels=slabs,
        phases=names,
        phase_source=f"the {'numbers in' if names else 'order of'} the file names",
        paths=tuple(files),
        orientation_assumed=any(phase.orientation_assumed for phase in phases),
        notes=(*first.notes, *uneven_steps(names)),
    )


def file_candidates(
    files: Sequence[Path], options: dict[str, str], progress: Progress
) -> dict[str, Candidate]:
    """The scans among a folder's files. Phases have names that differ in numbers only."""
    families = defaultdict(list)
    for path in files:
        pattern = common_wording(re.sub(r"\d+(\.\d+)?", "<n>", str(path)))
        other_things = tuple(_COUNTS_NO_PHASE.findall(str(path)))
        families[pattern, settings_in(path.name), other_things].append(path)
    candidates = []
    for family in families.values():
        alone = len(family) > 1 and (
            _peek(family[0], options)[0] > 1
            or (len(families) == 1 and holds_labels(family[0]) and not are_phases(family, {}))
        )
        for group in ([path] for path in family) if alone else [family]:
            n_phases, description = _peek(group[0], options)
            labels = (alone or len(families) > 1) and holds_labels(group[0])
            description += ", labels" if labels else ""
            candidates.append(
                Candidate(
                    f"{len(group)} files, each {description}" if len(group) > 1 else description,
                    incidental=labels,
                    gated=n_phases > 1
                    or (len(group) > 1 and (not labels or names_a_phase(group[0]))),
                    open=partial(open_phase_files, group, options, progress),
                )
            )
    if len(files) > 1 and not any(each.gated or each.incidental for each in candidates):
        together = partial(open_phase_files, files, options, progress)
        candidates.append(Candidate(f"all {len(files)} files as phases", False, together))
    return {str(number): each for number, each in enumerate(candidates, 1)}


def _peek(path: Path, options: dict[str, str]) -> tuple[int, str]:
    """The number of phases and a description. A bad file matters only once it is chosen."""
    try:
        volumes = open_file(path, options)
    except FileError:
        return 1, "a file that cannot be read as it is"
    return volumes.n_phases, f"{volumes.summary}, {volumes.voxels.dtype}"


def check_belongs(phase: VolumeSequence, first: VolumeSequence, advice: str) -> None:
    """Refuse a file that is not one volume on the grid of the first."""
    if phase.n_phases > 1:
        raise FileError(phase.paths[0], f"holds {phase.n_phases} phases by itself. {advice}")
    corners = box_corners(0, np.subtract(first.grid_size, 1))
    apart = np.abs(first.to_index(phase.to_world(corners)) - corners).max()
    if phase.voxels.shape != first.voxels.shape or apart > _SAME_PLACE:
        what = "place" if phase.voxels.shape == first.voxels.shape else "size"
        raise FileError(phase.paths[0], f"differs in {what} from {first.paths[0].name}. {advice}")


def _ordered(files: Sequence[Path]) -> tuple[Sequence[Path], list[str]]:
    """The files by the one number that tells them apart, and that number as each phase's name.

    Without such a number they stay in natural order, and unnamed.
    """
    root = os.path.commonpath(files)
    names = [str(path.relative_to(root)) for path in files]
    stems = [re.sub(r"\.[a-z]+(\.gz)?$", "", name, flags=re.IGNORECASE) for name in names]
    if len(places := breaths(stems)) == len(files):
        in_order = sorted(zip(map(places.__getitem__, stems), files, strict=True))
        return [path for _, path in in_order], [name for (_, name), _ in in_order]
    columns = zip(*(_NUMBER.findall(name) for name in names), strict=False)
    varying = [column for column in columns if len(set(column)) > 1]
    if len(varying) != 1:
        return files, []
    (texts,) = varying
    values = [float(text.rstrip("% ms")) for text in texts]
    unit = {"%": "%", "s": " ms"}.get(texts[0][-1], "")
    counted = not unit and int(min(values)) == int(max(values)) > 0  # 5.1, 5.2, ... 5.10
    if counted or max(values) >= _LIKE_A_DATE_OR_ID or len(set(values)) < len(values):
        return files, []
    order = np.argsort(values).tolist()
    return [files[index] for index in order], [f"{values[index]:g}{unit}" for index in order]


def _read_phase(parts: Sequence[Slabs], phase: int, slices: range) -> np.ndarray:
    return parts[phase].read(0, slices)
