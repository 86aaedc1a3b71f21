"""Read and write landmarks in any format of `FORMATS`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io.guards import check_bytes, reading
from napari_shapemaps.io.landmark_formats.joining import Part, join
from napari_shapemaps.io.landmark_formats.ordering import likely_ordering
from napari_shapemaps.io.landmark_formats.placeholders import without_placeholders
from napari_shapemaps.io.landmark_formats.registry import (
    FORMATS,
    Format,
    format_to_read,
    format_to_write,
    recognised_format,
)
from napari_shapemaps.io.landmark_formats.source import Source
from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.landmarks import LandmarkSequence, Ordering, example_name
from napari_shapemaps.units import unit_name
from napari_shapemaps.wording import listed

__all__ = ["FORMATS", "is_landmark_file", "landmark_paths_for", "read_landmarks", "write_landmarks"]

AnyPath = str | os.PathLike[str]

_COMMON_OPTIONS = ("ordering", "units", "format", "file", "match", "placeholders")
_ORDERINGS = {
    "cycle": "phases of one cycle",
    "sequence": "frames in time",
    "specimens": "specimens in no order",
}
_SUFFIXES = tuple({suffix for known in FORMATS for suffix in known.suffixes})
_SHARED_SUFFIX = re.compile(
    r"(?<!\.mrk)\.(txt|csv|tsv|xlsx|json|npy|npz|h5|hdf5|am)$", re.IGNORECASE
)


def read_landmarks(path: AnyPath | Iterable[AnyPath], **options: str) -> LandmarkSequence:
    """Read landmarks in any known format, which is told by content.

    Parameters
    ----------
    path
        A file. Several files, or those of a folder, are joined in natural order.
    **options
        Answers to what a file leaves open, such as `units="mm"`. The manual lists them.

    Returns
    -------
    LandmarkSequence
        Its `notes` say what was assumed or left out.

    Raises
    ------
    ChoiceNeeded
        If a file leaves open something that matters. Call again with that option.
    FileError
        If a file cannot be read.
    """
    options = {name: str(value) for name, value in options.items()}
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    if not paths:
        raise InputError("No landmark file was given.")
    whole = Source(paths[0], options)
    files = [file for one in _in_order(paths) for file in _files_to_read(one, whole)]
    _check_options(whole, [known for _, known in files])
    parts = _read_parts(whole, files)
    with reading(paths[0]):
        landmarks = parts[0].landmarks if len(parts) == 1 else join(parts)
        if "placeholders" in options or not all(part.source.is_ours for part in parts):
            landmarks = without_placeholders(whole, landmarks)
    units, ordering = _units(whole, landmarks), _ordering(whole, landmarks, parts)
    return replace(landmarks, units=units, ordering=ordering, notes=_notes(whole, parts))


def is_landmark_file(path: AnyPath) -> bool:
    """Tell landmark files from others, by their start alone.

    Parameters
    ----------
    path
        A file, or a folder.

    Returns
    -------
    bool
        Whether it is in one of the landmark formats, or holds a file that is.
    """
    path = Path(path)
    try:
        files = islice(_candidates(path), 20) if path.is_dir() else [path]
        return any(_claimed_format(file) for file in files)
    except OSError:
        return False


def write_landmarks(
    landmarks: LandmarkSequence,
    path: AnyPath,
    *,
    segments: ArrayLike | None = None,
    keep_file_names: bool = False,
) -> list[Path]:
    """Write landmarks in the format that the suffix names.

    Parameters
    ----------
    landmarks
        What to write.
    path
        Ends in .csv, .tsv, .xlsx, .npz, .tps, .mrk.json or .fcsv.
    segments
        Each landmark's segment, which colours Slicer files and is added to tables.
    keep_file_names
        Let examples that were named after files keep those names. By default they are numbered,
        because a file can be named after a patient.

    Returns
    -------
    list of Path
        The files written: one for each example in Slicer's formats.
    """
    landmarks = landmarks if keep_file_names else landmarks.without_file_names()
    known = format_to_write(Path(path))
    paths = landmark_paths_for(landmarks, path, keep_file_names=True)
    if landmarks.missing.size == 0:
        raise FileError(path, "was not written, because there are no landmarks.")
    labels = None if segments is None else replace(landmarks, labels=np.asarray(segments)).labels
    with ExitStack() as pending:  # no file is replaced until all are written
        for example, target in enumerate(paths):
            part = landmarks.select(examples=example) if known.file_per_example else landmarks
            known.write(part, pending.enter_context(atomic_path(target)), labels)
    return paths


def landmark_paths_for(
    landmarks: LandmarkSequence, path: AnyPath, *, keep_file_names: bool = False
) -> list[Path]:
    """The files that `write_landmarks` would write.

    Parameters
    ----------
    landmarks, path, keep_file_names
        As for `write_landmarks`.

    Returns
    -------
    list of Path
        `path` itself, or one for each example in Slicer's formats.
    """
    path = Path(path)
    landmarks = landmarks if keep_file_names else landmarks.without_file_names()
    if not format_to_write(path).file_per_example or landmarks.n_examples == 1:
        return [path]
    tags = [re.sub(r"[^\w%.-]+", "_", name)[:60] for name in landmarks.example_names]
    keys = list(map(natural_key, tags))
    if keys != sorted(set(keys)):  # the names would not bring the examples back in order
        tags = [f"{number:0{len(str(len(tags)))}}_{tag}" for number, tag in enumerate(tags, 1)]
    stem = example_name(path)
    return [path.with_name(f"{stem}_{tag}{path.name[len(stem) :]}") for tag in tags]


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Natural order, in which 12.5% comes after 12% and before 12.75%."""

    def key(path: Path) -> tuple[object, ...]:
        stem = re.sub(
            r"(\d+)(?:\.(\d+))?(?=%)", lambda n: f"{n[1]}.{n[2] or '':0<9}", example_name(path)
        )
        return natural_key(str(path.parent)), natural_key(stem), path.name

    return sorted(set(paths), key=key)


def _candidates(folder: Path) -> Iterator[Path]:
    for file in folder.iterdir():
        if file.name.lower().endswith(_SUFFIXES) and not file.name.startswith((".", "~$")):
            yield file


def _claimed_format(path: Path) -> Format | None:
    if not path.name.lower().endswith(_SUFFIXES) or not path.is_file():
        return None
    known = recognised_format(Source(path))
    return known if known and known.has_suffix(path) else None


def _files_to_read(path: Path, whole: Source) -> list[tuple[Path, Format]]:
    with reading(path):
        if not path.is_dir():
            check_bytes(path)
            return [(path, format_to_read(Source(path, whole.options)))]
        found = {file: _claimed_format(file) for file in _in_order(_candidates(path))}
    if (name := whole.options.get("file", "all")) != "all":
        return _files_to_read(path / name, whole)
    formats = {known.key: known for known in found.values() if known}
    if not formats:
        raise FileError(path, "holds no landmark files. Choose the folder that they are in.")
    choices = {key: known.name for key, known in formats.items()}
    only = next(iter(formats)) if len(formats) == 1 else None
    known = formats[whole.choice("format", "Which of the folder's formats?", choices, only)]
    suffixes = {file.suffix.lower() for file in found if found[file] is known}
    odd = [file for file in found if not found[file] and file.suffix.lower() in suffixes]
    # Under the format's own suffix a file is damaged, and its reader will say how.
    found |= {file: known for file in odd if not _SHARED_SUFFIX.search(file.name)}
    if others := [file.name for file in odd if not found[file]]:
        whole.notes.append(f"Left out, as no landmarks were found in them: {listed(others, 5)}.")
    return [(file, known) for file in found if found[file] is known]


def _check_options(whole: Source, formats: list[Format]) -> None:
    allowed = dict.fromkeys(
        [*(name for known in formats for name in known.options), *_COMMON_OPTIONS]
    )
    if unknown := [name for name in whole.options if name not in allowed]:
        problem = f"there is no option {unknown[0]!r} for {formats[0].name}."
        raise whole.error(f"{problem} Its options are {', '.join(allowed)}.")


def _read_parts(whole: Source, files: list[tuple[Path, Format]]) -> list[Part]:
    parts: list[Part] = []
    undigitised: list[str] = []
    positions = 0
    for file, known in files:
        if (part := _read_part(Source(file, whole.options), known)) is None:
            if known.ordering != "specimens" or len(undigitised) + 1 == len(files):
                raise FileError(file, "holds no landmarks.")
            undigitised.append(file.name)
            continue
        parts.append(part)
        positions += part.landmarks.missing.size
        whole.check_size(positions)
        if len(parts) == 1 < len(files) and whole.path.is_dir() and _is_recording(part):
            # Each file is a recording of its own, which few would want end to end.
            choices = {file.name: "this file alone" for file, _ in files} | {"all": "end to end"}
            whole.choice("file", "The folder holds several recordings. Which one?", choices)
    if {True, False} <= {part.source.is_scaled for part in parts}:
        whole.options = {**whole.options, "scale": "no"}
        whole.notes.append("Some files have no scale, so none was scaled and sizes are in pixels.")
        return _read_parts(whole, files)
    if len(parts) > 1 and all(part.landmarks.example_names == ("1",) for part in parts):
        parts = list(map(_named_after_file, parts))  # each was written alone, without a name
    if undigitised:
        whole.notes.append(f"Left out, as they are not digitised yet: {listed(undigitised, 5)}.")
    return parts


def _read_part(source: Source, known: Format) -> Part | None:
    with reading(source.path):
        check_bytes(source.path)
        content = known.read(source)
        coords = content["coords"]
        if coords.size == 0:
            return None
        gaps = np.isnan(coords)
        if gaps.any() and (partial := np.argwhere(gaps.any(-1) & ~gaps.all(-1))).size:
            source.notes.append(
                f"Positions that lack a coordinate were read as missing: {len(partial):,}. The "
                f"first is landmark {partial[0, 1] + 1} of example {partial[0, 0] + 1}."
            )
        if known.ordering:
            content.setdefault("ordering", known.ordering)
        part = Part(source, LandmarkSequence(**content), "names" in content, "ordering" in content)
    return _named_after_file(part) if len(coords) == 1 and "example_names" not in content else part


def _named_after_file(part: Part) -> Part:
    file = part.source.path.absolute()
    named = replace(part.landmarks, example_names=[example_name(file)], named_after=[file])
    return replace(part, landmarks=named)


def _is_recording(part: Part) -> bool:
    return part.landmarks.n_examples > 1 and part.landmarks.ordering != "specimens"


def _units(whole: Source, landmarks: LandmarkSequence) -> str:
    units = unit_name(whole.options.get("units", landmarks.units))
    if landmarks.units not in ("", units):
        raise whole.error(f"is in {landmarks.units}, not {units}. Leave out the option units.")
    return units


def _ordering(whole: Source, landmarks: LandmarkSequence, parts: list[Part]) -> Ordering:
    if "ordering" in whole.options:
        return cast(Ordering, whole.choice("ordering", "What are the examples?", _ORDERINGS))
    if parts[0].has_ordering or landmarks.n_examples == 1:
        return landmarks.ordering
    ordering = likely_ordering(landmarks, from_files=len(parts) > 1)
    if ordering != "sequence" or len(parts) > 1:
        whole.notes.append(
            f"The examples were taken to be {_ORDERINGS[ordering]}. If they are not, set the "
            "option ordering to cycle, sequence or specimens."
        )
    return ordering


def _notes(whole: Source, parts: list[Part]) -> list[str]:
    """Each note once, with the file that it concerns unless it concerns all."""
    files: dict[str, list[str]] = {}
    for part in parts:
        for note in part.source.notes:
            files.setdefault(note, []).append(part.source.path.name)
    notes = list(whole.notes)
    for note, names in files.items():
        notes.append(note if len(names) == len(parts) else f"{listed(names, 1)}: {note}")
    return notes
