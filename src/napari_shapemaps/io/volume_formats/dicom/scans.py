"""The scans among DICOM files, described and ready to open."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.choice import Candidate
from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, heart_rate
from napari_shapemaps.io.volume_formats.dicom.grid import lay_out
from napari_shapemaps.io.volume_formats.dicom.grouping import group_into_scans
from napari_shapemaps.io.volume_formats.dicom.images import Contents, Image, read_images
from napari_shapemaps.io.volume_formats.dicom.levels import levels_of, usual_step
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages
from napari_shapemaps.io.volume_formats.dicom.pixels import image_slabs
from napari_shapemaps.io.volume_formats.phase_steps import uneven_steps
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_DAMAGED = "is cut short or damaged. Copy it again, or move it out of the folder."
_MODALITIES = ("CT", "MR", "PT", "NM", "US", "XA")


def dicom_candidates(
    place: Path, files: Sequence[Path], missing: str | None, progress: Progress
) -> dict[str, Candidate]:
    """The scans by their first series number. If `place` is a file, only those it is part of."""
    contents = read_images(files, progress)
    scans, guesses = group_into_scans(contents.images)
    if place.is_file():
        scans = [each for each in scans if any(image.file.path == place for image in each.images)]
        guesses = []
    if not scans:
        _refuse(place, contents)
    studies = sorted({_study(scan.images[0]) for scan in scans})
    scans.sort(key=lambda scan: (_study(scan.images[0]), _series_numbers(scan)))
    candidates, seen = {}, Counter[int]()
    for index, scan in enumerate([*scans, *guesses]):
        number = _series_numbers(scan)[0]
        seen[number] += 1
        description = _describe(scan)
        if len(studies) > 1:
            description += f", study {studies.index(_study(scan.images[0])) + 1} by date"
        candidates[f"{number}.{seen[number]}".removesuffix(".1")] = Candidate(
            description,
            gated=len(scan.names) > 1 and index < len(scans),
            open=partial(_open, place, scan, contents, missing),
        )
    return candidates


def _refuse(place: Path, contents: Contents) -> None:
    if place in contents.damaged or (contents.damaged and not place.is_file()):
        raise FileError(place if place.is_file() else min(contents.damaged), _DAMAGED)
    raise FileError(
        place,
        "holds no slices of a scan: localisers, reports and pictures without a position in the "
        "patient do not count. Open the folder of the reconstructed series.",
    )


def _open(
    place: Path, scan: PhasedImages, contents: Contents, missing: str | None
) -> VolumeSequence:
    series = {image.fields.get("SeriesInstanceUID", "") for image in scan.images}
    for path, belongs_to in contents.damaged.items():
        if belongs_to in series:
            raise FileError(path, _DAMAGED)
    grid = lay_out(place, scan, missing)
    first = grid.images[0, 0]
    notes = [*grid.notes, *uneven_steps(grid.phases)]
    if scan.source.startswith("inferred"):
        notes.append(f"The phases were {scan.source}. Check their order.")
    if len(scan.names) == 1 and place.is_file() and _is_one_phase(first):
        notes.append("This is one phase of a gated scan. For all, open the folder above its own.")
    unused = contents.set_aside + Counter({"damaged files": len(contents.damaged)})
    notes += [f"Set aside {kind}: {count}." for kind, count in unused.items()]
    return VolumeSequence(
        image_slabs(grid.images),
        grid.affine,
        grid.phases,
        scan.source,
        _modality(first),
        read_options={"missing": missing} if missing else {},
        notes=notes,
        heart_rate=heart_rate(grid.images[0]),
        window=_window(grid.images[0, grid.images.shape[1] // 2]),
    )


def _describe(scan: PhasedImages) -> str:
    first, series = scan.images[0], _series_numbers(scan)
    _, heights = levels_of(scan.images)
    size = f"{first.fields['Columns']} × {first.fields['Rows']} × {len(heights)} voxels"
    phases = f"{len(scan.names)} phases ({scan.names[0]} to {scan.names[-1]})"
    kernel = re.fullmatch(
        r"[A-Z]{1,2}[a-z]?\d{0,2}[a-z]?|STANDARD|SOFT|DETAIL|BONE|LUNG",
        first.fields.get("ConvolutionKernel", "").split("\\")[0],
    )
    numbers = f"{series[0]} to {series[-1]}" if len(series) > 1 else series[0]
    parts = [
        f"{_modality(first)} series {numbers}".strip(),
        f"{phases if len(scan.names) > 1 else '1 phase'} of {size}",
        f"{usual_step(heights):.3g} mm apart" if len(heights) > 1 else "",
        f"kernel {kernel[0]}" if kernel else "",
    ]
    return ", ".join(filter(None, parts))


def _window(image: Image) -> tuple[float, float] | None:
    centre, width = image.number("WindowCenter"), image.number("WindowWidth")
    return (centre - width / 2, centre + width / 2) if width > 0 else None


def _is_one_phase(image: Image) -> bool:
    return any(clue.value(image) is not None for clue in CLUES if clue.unit == "%")


def _modality(image: Image) -> str:
    modality = image.fields.get("Modality", "")
    return modality if modality in _MODALITIES else ""


def _series_numbers(scan: PhasedImages) -> list[int]:
    one_of_each = {image.fields.get("SeriesNumber"): image for image in scan.images}
    return sorted(int(image.number("SeriesNumber", 1)) for image in one_of_each.values())


def _study(image: Image) -> tuple[str, str]:
    return image.fields.get("StudyDate", ""), image.fields.get("StudyInstanceUID", "")
