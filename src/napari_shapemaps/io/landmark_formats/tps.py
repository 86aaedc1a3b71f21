"""Rohlf's TPS: specimens with landmarks, curves, a scale and a picture."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path, PureWindowsPath
from typing import get_args

import numpy as np

from napari_shapemaps.io.landmark_formats.picture_files import (
    files_named,
    find_picture,
    note_absent,
    picture_size,
)
from napari_shapemaps.io.landmark_formats.source import Content, Line, Source
from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence, Ordering

_KEYWORD = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_OURS = "shapemaps "
"""Starts a COMMENT that holds, as JSON, what TPS has no place for."""


@dataclass
class _Block:
    """The rows below LM= or POINTS=."""

    opening: Line
    declared: int
    rows: list[Line] = field(default_factory=list)


@dataclass
class _Specimen:
    blocks: list[_Block]
    """The landmarks, then each curve."""
    fields: dict[str, Line] = field(default_factory=dict)

    def get(self, keyword: str) -> str:
        return self.fields[keyword].text if keyword in self.fields else ""


def recognises(source: Source) -> bool:
    return re.search(r"^\s*LM3?\s*=\s*\d", source.head[:1000], re.I | re.MULTILINE) is not None


def read(source: Source) -> Content:
    specimens = _specimens(source)
    if not specimens:
        raise source.error("has no line LM= or LM3=, which starts a specimen.")
    coords, names = _points(source, specimens, _wants_curves(source, specimens))
    ours = [_our_comment(specimen) for specimen in specimens]
    source.is_ours = bool(ours[0])
    if not ours[0].get("real_negatives"):
        _blank_out_missing(source, coords)
    if not source.is_ours:
        source.blank_out(coords, 9999)  # MorphoJ's mark, which scaling would hide
    scales = _scales(source, specimens, ~np.isnan(coords).all(axis=(1, 2)))
    pictures = [specimen.get("IMAGE") for specimen in specimens]
    content = Content(coords=coords * scales[:, None, None], units=str(ours[0].get("units", "")))
    if names:
        content["names"] = names
    if any(titles := _titles(specimens)):
        content["example_names"] = [title or str(n) for n, title in enumerate(titles, 1)]
        content["named_after"] = [
            None if _stated_title(one) or not name else files_named(source, "file", [name])[0]
            for one, name in zip(specimens, pictures, strict=True)
        ]
    if ours[0].get("ordering") in get_args(Ordering):
        content["ordering"] = ours[0]["ordering"]
    if any(comment.get("filled") for comment in ours):
        numbers = np.arange(1, coords.shape[1] + 1)
        content["filled"] = np.array([np.isin(numbers, one.get("filled", [])) for one in ours])
    if coords.shape[2] == 2 and (any(pictures) or len(specimens) == 1):
        images = [
            _image(source, name, scale) if name or len(specimens) == 1 else None
            for name, scale in zip(pictures, scales, strict=True)
        ]
        content["images"] = images if any(images) else ()
        note_absent(source, pictures, images)
    return content


def write(landmarks: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    # tpsDig's mark for a gap, -1 -1, is only safe where no real coordinate is negative.
    real_negatives = bool((landmarks.coords < 0).any())
    keyword = "LM" if landmarks.n_dims == 2 else "LM3"
    with path.open("w", encoding="utf-8") as stream:
        for example, points in enumerate(landmarks.coords):
            scale, picture = _digitised_on(landmarks, example)
            points = points / scale if real_negatives else np.nan_to_num(points / scale, nan=-1)
            ours: dict[str, object] = {"units": landmarks.units, "ordering": landmarks.ordering}
            if real_negatives:
                ours["real_negatives"] = True
            if landmarks.filled is not None and landmarks.filled[example].any():
                ours["filled"] = (np.flatnonzero(landmarks.filled[example]) + 1).tolist()
            lines = [f"{keyword}={len(points)}"]
            lines += [" ".join(map(repr, row)).replace("nan", "NaN") for row in points.tolist()]
            lines += [f"IMAGE={picture}"] if picture else []
            lines += ["ID=" + re.sub(r"[\r\n]", " ", landmarks.example_names[example])]
            lines += [f"SCALE={scale!r}"] if scale != 1 else []
            stream.write("\n".join([*lines, f"COMMENT={_OURS}{json.dumps(ours)}", ""]))


def _digitised_on(landmarks: LandmarkSequence, example: int) -> tuple[float, str]:
    """The scale and picture of an example whose y runs up its picture, as TPS requires."""
    images = landmarks.images
    if not images or not all(image and image.to_pixels[1, 1] < 0 for image in images):
        return 1.0, ""
    image = images[example]
    return (1 / float(image.to_pixels[0, 0]), image.path.name) if image else (1.0, "")


def _specimens(source: Source) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    stray: list[Line] = []
    rows = stray  # where the next line without a keyword belongs
    for line in source.lines(comment=("#", '"', "'")):
        if "=" not in line.text or not (found := _KEYWORD.match(line.text)):
            rows.append(line)
            continue
        keyword, value = found[1].upper(), found[2]
        if keyword in ("LM", "LM3") or (keyword == "POINTS" and specimens):
            count, _, title = value.replace("\t", " ").partition(" ")
            if keyword != "POINTS":
                specimens.append(_Specimen([], {"TITLE": Line(line.number, title.strip())}))
            specimens[-1].blocks.append(_Block(line, source.count(count, line)))
            rows = specimens[-1].blocks[-1].rows
        elif specimens:
            specimens[-1].fields.setdefault(keyword, Line(line.number, value))
            if keyword not in ("ID", "IMAGE", "SCALE", "COMMENT"):
                rows = []  # variables, radii and chain codes are no landmarks
            elif rows:
                rows = stray
    for line in stray:
        if re.fullmatch(r"[-+.,\deE]+(\s+[-+.,\deE]+)+", line.text):
            raise source.error("holds a position outside any specimen. Add its line LM=.", line)
    return specimens


def _wants_curves(source: Source, specimens: list[_Specimen]) -> bool:
    if all(len(specimen.blocks) == 1 for specimen in specimens):
        return False
    default = "no" if any(specimen.blocks[0].declared for specimen in specimens) else "yes"
    choices = {"no": "fixed landmarks only", "yes": "curve points are landmarks too"}
    wanted = source.choice("curves", "Do curves count as landmarks?", choices, default) == "yes"
    if "curves" not in source.options:
        source.notes.append(
            "There are only curves, so their points are the landmarks."
            if wanted
            else "Curves were left out. Set the option curves to yes to use their points too."
        )
    return wanted


def _points(
    source: Source, specimens: list[_Specimen], curves: bool
) -> tuple[np.ndarray, list[str]]:
    """(specimen, landmark, axis) as digitised, and names if curves call for them."""
    used = [specimen.blocks if curves else specimen.blocks[:1] for specimen in specimens]
    # tpsUtil lists every picture with LM=0, which stays until it is digitised.
    digitised = [any(block.declared or block.rows for block in blocks) for blocks in used]
    used = list(compress(used, digitised)) or used[:1]
    sizes = [block.declared for block in used[0]]
    rows = [row for blocks in used for block in blocks for row in block.rows]
    points = source.table(rows, (3,) if used[0][0].opening.text[:3].upper() == "LM3" else (2, 3))
    for blocks in used:
        for block in blocks:
            source.check_count(len(block.rows), block.declared, block.opening)
        if (own := [block.declared for block in blocks]) != sizes:
            ours, theirs = (" + ".join(map(str, counts)) for counts in (own, sizes))
            problem = f"this specimen has {ours} points, but the first has {theirs}."
            advice = "Mark absent ones as -1 -1."
            if own[0] == sizes[0]:
                advice = "Resample the curves in tpsDig, or set the option curves to no."
            raise source.error(f"{problem} {advice}", blocks[0].opening)
    names = [
        f"curve {curve}: {point + 1}" if curve else str(point + 1)
        for curve, size in enumerate(sizes)
        for point in range(size)
    ]
    source.check_size(len(specimens) * sum(sizes))
    coords = np.full((len(specimens), sum(sizes), points.shape[1]), np.nan)
    coords[digitised] = points.reshape(len(used), *coords.shape[1:])
    if not all(digitised):
        source.notes.append(f"Specimens that are not digitised yet: {digitised.count(False):,}.")
    return coords, names if curves else []


def _blank_out_missing(source: Source, coords: np.ndarray) -> None:
    marked = (coords == -1).all(axis=-1)
    if not marked.any():
        return
    others = coords[~marked]
    # Only among other negative whole numbers could -1 -1 be a real position.
    doubtful = (others < 0).sum() > 0.05 * others.size and (others % 1 == 0).mean() > 0.5
    choices = {"yes": "missing, as in tpsDig", "no": "a real position"}
    if source.choice("missing", "Is -1 -1 a gap?", choices, None if doubtful else "yes") == "yes":
        source.blank_out(coords, -1)


def _scales(source: Source, specimens: list[_Specimen], digitised: np.ndarray) -> np.ndarray:
    """Each specimen's SCALE, if all that are digitised have one."""
    scales = np.full(len(specimens), np.nan)
    for place, specimen in enumerate(specimens):
        if line := specimen.fields.get("SCALE"):
            scales[place] = source.numbers([line.text], line)[0]
    known = scales > 0
    lacking = digitised & ~known
    if known.any() and lacking.any():
        source.notes.append(
            f"Only {known.sum()} of {len(known)} specimens have a SCALE, so none was scaled and "
            f"sizes are in pixels. The first without one is specimen {lacking.argmax() + 1}."
        )
    if source.is_ours and not known.any():
        return np.ones(len(specimens))
    return np.where(known & source.wants_scale(not lacking.any()), scales, 1.0)


def _stated_title(specimen: _Specimen) -> str:
    return specimen.get("ID") or specimen.get("TITLE")


def _titles(specimens: list[_Specimen]) -> list[str]:
    return [_stated_title(one) or PureWindowsPath(one.get("IMAGE")).stem for one in specimens]


def _our_comment(specimen: _Specimen) -> dict:
    if specimen.get("COMMENT").startswith(_OURS + "{"):
        with suppress(json.JSONDecodeError):
            return json.loads(specimen.get("COMMENT").removeprefix(_OURS))
    return {}


def _image(source: Source, name: str, scale: float) -> ExampleImage | None:
    path = find_picture(source, name)
    if path is None or (size := picture_size(path)) is None:
        return None
    to_pixels = np.array([[1 / scale, 0, 0], [0, -1 / scale, size[1] - 1], [0, 0, 1]])
    return ExampleImage(path, to_pixels)
