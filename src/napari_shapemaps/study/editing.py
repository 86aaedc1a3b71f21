"""Correcting segments. Each function takes a segmented study and returns a new one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.segments import split_segment
from napari_shapemaps.study.requiring import required
from napari_shapemaps.study.segment_corrections import Correction
from napari_shapemaps.study.study import Study
from napari_shapemaps.wording import counted


def rename(study: Study, segment: int, name: str) -> Study:
    """Give a segment a name, which follows its landmarks into new results.

    Parameters
    ----------
    study
        With segments.
    segment
        Its number.
    name
        Printed as it is given.

    Returns
    -------
    Study
    """
    members = study.members_of(segment)
    if not name.strip():
        raise InputError("A segment's name cannot be empty.")
    others = tuple(
        correction
        for correction, target in zip(study.corrections, study.corrected.targets, strict=True)
        if correction.kind != "rename" or _now(study, correction, target) != segment
    )
    description = f"Named a segment of {len(members)} landmarks “{name.strip()}”"
    renaming = Correction("rename", description, _names(study, members), name=name.strip())
    return replace(study, corrections=(*others, renaming))


def merge(study: Study, segments: Sequence[int]) -> Study:
    """Join segments into the first of them.

    Parameters
    ----------
    study
        With segments.
    segments
        Two or more numbers.

    Returns
    -------
    Study
    """
    if len(set(segments)) < 2:
        raise InputError("Choose two or more segments to merge.")
    kept, *others = dict.fromkeys(segments)
    for other in others:
        members, anchors = (_names(study, study.members_of(number)) for number in (other, kept))
        description = f"Merged {study.segment_names[other]} into {study.segment_names[kept]}"
        study = _record(study, Correction("merge", description, members, anchors))
    return study


def split(study: Study, segment: int) -> Study:
    """Cut a segment in two where the shape map says that it is weakest.

    Parameters
    ----------
    study
        With segments.
    segment
        Its number, which the larger half keeps.

    Returns
    -------
    Study
    """
    members = study.members_of(segment)
    leaving = split_segment(required(study.shape_map, "shape map"), members)
    return move(study, members[leaving].tolist(), None)


def move(study: Study, landmarks: Sequence[int], segment: int | None) -> Study:
    """Put landmarks into another segment.

    Parameters
    ----------
    study
        With segments.
    landmarks
        Their indices.
    segment
        Its number. 0 makes them outliers, and None a segment of their own.

    Returns
    -------
    Study
    """
    moving = np.unique(np.asarray(landmarks, dtype=int))
    if not moving.size:
        raise InputError("Select the landmarks to move first.")
    names, what = _names(study, moving), counted(moving.size, "landmark")
    if segment == 0:
        return _record(study, Correction("reject", f"Marked {what} as outliers", names))
    if segment is None:
        source = np.bincount(study.labels[moving]).argmax()
        staying = _names(study, np.setdiff1d(np.flatnonzero(study.labels == source), moving))
        return _record(study, Correction("split", f"Split off {what}", names, staying))
    anchors = _names(study, study.members_of(segment))
    description = f"Moved {what} to {study.segment_names[segment]}"
    return _record(study, Correction("move", description, names, anchors))


def regroup(study: Study, labels: np.ndarray, description: str = "Cut the coupling tree") -> Study:
    """Make a segment of each group, in place of any earlier regrouping.

    Parameters
    ----------
    study
        With segments.
    labels
        (landmark,): groups from 1, as `Coupling.cut` gives them. With 0 a landmark stays where
        it is.
    description
        What was done, for the list of corrections.

    Returns
    -------
    Study
    """
    labels = np.asarray(labels)
    if labels.shape != study.labels.shape:
        raise InputError(f"There are {labels.size} labels for {study.labels.size} landmarks.")
    kept = [correction for correction in study.corrections if correction.kind != "group"]
    groups = [
        Correction("group", description, _names(study, np.flatnonzero(labels == group)))
        for group in np.unique(labels[labels > 0])
    ]
    return replace(study, corrections=(*kept, *groups))


def clear_corrections(study: Study) -> Study:
    """Go back to the segments as they were computed.

    Parameters
    ----------
    study
        With segments.

    Returns
    -------
    Study
        Corrections to the device stay.
    """
    return replace(study, corrections=())


def describe_corrections(study: Study) -> list[str]:
    """What the user changed, in words.

    Parameters
    ----------
    study
        Corrections to segments are listed only while it has segments.

    Returns
    -------
    list of str
        A line for each, the device's first. It says so if one no longer applies.
    """
    lines = list(study.device.corrections if study.device else ())
    lines += ["Took the vessel's outline from labels"] * (study.vessel_outline is not None)
    lines += study.vessel_edits.descriptions
    if study.segmentation is None:
        return lines
    for correction, target in zip(study.corrections, study.corrected.targets, strict=True):
        line = correction.description + (" (no longer applies)" if target is None else "")
        if correction.kind != "group" or line not in lines:
            lines.append(line)
    return lines


def _now(study: Study, correction: Correction, target: int | None) -> int | None:
    """The segment that carries a name today: its own, or the one that it was merged into."""
    if target is None or target in study.segment_names:
        return target
    members = np.isin(study.need_landmarks().names, correction.landmarks)
    return int(np.bincount(study.labels[members]).argmax())


def _names(study: Study, landmarks: np.ndarray) -> tuple[str, ...]:
    names = study.need_landmarks().names
    return tuple(names[landmark] for landmark in landmarks)


def _record(study: Study, correction: Correction) -> Study:
    return replace(study, corrections=(*study.corrections, correction))
