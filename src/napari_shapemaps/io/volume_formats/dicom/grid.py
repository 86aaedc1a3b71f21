"""Lay a scan's images on one even grid, and name every slice that is missing or doubled."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import ChoiceNeeded, FileError
from napari_shapemaps.io.volume_formats.dicom.images import Image, numbers
from napari_shapemaps.io.volume_formats.dicom.levels import axes_of, levels_of, usual_step
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages
from napari_shapemaps.wording import listed

_OFF_GRID = 0.2
"""Share of a voxel by which a slice may miss its place, since positions are written rounded."""
_LEAST_TILT = 0.2
"""Degrees. Less is rounding too, and not worth a note."""


@dataclass(frozen=True)
class SliceGrid:
    images: np.ndarray
    """(phase, z), of `Image`."""
    phases: Sequence[str]
    affine: np.ndarray
    notes: Sequence[str]


def lay_out(place: Path, scan: PhasedImages, missing: str | None) -> SliceGrid:
    """The grid. `missing` says what to do about gaps: "crop" the slices or "skip" the phases."""
    levels, heights = levels_of(scan.images)
    images = _filled(place, scan, levels, heights)
    present, phases, notes = images.astype(bool), list(scan.names), []
    even = np.abs(np.diff(heights) - usual_step(heights)) <= _OFF_GRID * usual_step(heights)
    if gaps := _gaps(scan, present, heights, even):
        run, whole = _longest_run(present, even), present.all(axis=1)
        choices = {}
        if len(run) > 1:
            choices["crop"] = f"keep the longest unbroken run, {len(run)} of {len(heights)} slices"
        if whole.any() and even.all() and not scan.ranked:
            choices["skip"] = f"keep the {whole.sum()} of {len(phases)} phases that are complete"
        if not choices:
            raise FileError(place, f"{gaps} Copy or export the scan again.")
        if missing not in choices:
            question = f"{gaps} Copy the scan again, or open a part of it."
            raise ChoiceNeeded(place, question, "missing", choices)
        if missing == "crop":
            images = images[:, run]
        else:
            images, phases = images[whole], np.array(phases)[whole].tolist()
        notes.append(f"{gaps} The choice was to {choices[missing]}.")
    affine = _affine(place, images)
    across, down, along = axes_of(images[0, 0]) @ affine[:3, 2]
    tilt = np.degrees(np.arctan2(np.hypot(across, down), along))
    if tilt > _LEAST_TILT:
        notes.append(f"The slices are tilted by {tilt:.1f}°. The grid is sheared to match.")
    return SliceGrid(images, phases, affine, notes)


def _filled(place: Path, scan: PhasedImages, levels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The image of each phase and level, or None."""
    images = np.full((len(scan.names), len(heights)), None)
    for image, phase, level in zip(scan.images, scan.phase.tolist(), levels.tolist(), strict=True):
        if images[phase, level] is not None:
            rivals = (scan.phase == phase) | scan.ranked
            files = [
                scan.images[i].file.path.name
                for i in np.flatnonzero(rivals & (levels == level)).tolist()
            ]
            raise FileError(
                place,
                f"{_slice_name(level, heights)} is doubled{_in_phase(scan, phase)}, among "
                f"{listed(files, 12)}. Move the file that does not belong out of the folder.",
            )
        images[phase, level] = image
    if scan.ambiguous:
        raise FileError(
            place,
            "has doubled slices: several images share a position, and neither a phase nor an "
            "instance number in a regular order tells them apart, nor a time. Export the "
            "scan again, with its cardiac fields.",
        )
    return images


def _gaps(scan: PhasedImages, present: np.ndarray, heights: np.ndarray, even: np.ndarray) -> str:
    gaps = []
    for level in np.flatnonzero(~even):
        low, high = heights[level : level + 2]
        lost = (high - low) / usual_step(heights) - 1
        between = f"between {low:.2f} and {high:.2f} mm"
        if lost > 0.5 and abs(lost - round(lost)) < _OFF_GRID:
            gaps.append(f"{round(lost)} slice{'s are' if lost > 1.5 else ' is'} missing {between}")
        else:
            gaps.append(f"the spacing changes from {usual_step(heights):.2f} mm {between}")
    for phase in np.flatnonzero(~present.all(axis=1)).tolist():
        lacking = [_slice_name(each, heights) for each in np.flatnonzero(~present[phase]).tolist()]
        verb = "is" if len(lacking) == 1 else "are"
        gaps.append(f"{listed(lacking, 4)} {verb} missing{_in_phase(scan, phase)}")
    return f"The scan has gaps: {listed(gaps, 4, '; ')}." if gaps else ""


def _slice_name(level: int, heights: np.ndarray) -> str:
    return f"slice {level + 1} (at {heights[level]:.2f} mm)"


def _in_phase(scan: PhasedImages, phase: int) -> str:
    if len(scan.names) == 1:
        return ""
    return " in one of the phases" if scan.ranked else f" in phase {scan.names[phase]}"


def _longest_run(present: np.ndarray, even: np.ndarray) -> np.ndarray:
    usable = np.all(present.T, axis=1)
    joined = even & usable[:-1] & usable[1:]
    return max(np.split(np.arange(len(usable)), np.flatnonzero(~joined) + 1), key=len)


def _affine(place: Path, images: np.ndarray) -> np.ndarray:
    """The slice step is taken from the positions, so gantry tilt stays in as shear."""
    first: Image = images[0, 0]
    positions = np.array([[image.position for image in phase] for phase in images])
    across, down, normal = axes_of(first)
    between_rows, between_columns = numbers(first.fields["PixelSpacing"])
    depth = images.shape[1]
    step = normal * (abs(first.number("SliceThickness")) or 1)
    if depth > 1:
        step = (positions[0, -1] - positions[0, 0]) / (depth - 1)
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [across * between_columns, down * between_rows, step, first.position]
    )
    if abs(np.linalg.det(affine)) < 1e-12:
        raise FileError(first.file.path, "states an impossible pixel size or orientation.")
    expected = first.position + np.arange(depth)[:, None] * step
    miss = np.abs((positions - expected) @ np.linalg.inv(affine[:3, :3]).T).max(axis=-1)
    if miss.max() > _OFF_GRID:
        level = miss.max(axis=0).argmax()
        raise FileError(
            place,
            f"The slices do not lie on an even grid: slice {level + 1} is {miss.max():.1f} voxels "
            "from its place. Export a reconstruction with one spacing and one centre.",
        )
    return affine
