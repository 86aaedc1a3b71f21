"""The scans among DICOM files, described and ready to open."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from napari_shapemaps.cycle import is_part_of_cycle
from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.candidates import Candidate
from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    LONGEST_CYCLE,
    has_contrast,
    pauses,
)
from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, heart_rate
from napari_shapemaps.io.volume_formats.dicom.copies import without_copies
from napari_shapemaps.io.volume_formats.dicom.descriptions import stated_range
from napari_shapemaps.io.volume_formats.dicom.grid import lay_out
from napari_shapemaps.io.volume_formats.dicom.grouping import group_into_scans
from napari_shapemaps.io.volume_formats.dicom.images import (
    Image,
    Inventory,
    forget_scrambled_uids,
    read_images,
)
from napari_shapemaps.io.volume_formats.dicom.levels import levels_of, usual_step
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages
from napari_shapemaps.io.volume_formats.dicom.pixels import image_slabs
from napari_shapemaps.io.volume_formats.phase_names import uneven_steps
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_DAMAGED = "is cut short or damaged. Copy it again, or move it out of the folder."
_MODALITIES = ("CT", "MR", "PT", "NM", "US", "XA")


def dicom_candidates(
    place: Path, files: Sequence[Path], missing: str | None, progress: Progress
) -> dict[str, Candidate]:
    """The scans by their first series number. If `place` is a file, only those it is part of."""
    inventory = read_images(files, progress)
    originals = without_copies(inventory.images)
    copies = {each.file for each in inventory.images} - {each.file for each in originals}
    inventory.set_aside["copies of other files"] = len(copies)
    named = {_identity(each) for each in inventory.images if each.file.path == place}
    forget_scrambled_uids(originals)
    scans, guesses = group_into_scans(originals)
    if place.is_file():
        scans = [each for each in scans if named & {*map(_identity, each.images)}]
        guesses = []
    if not scans:
        _refuse(place, inventory)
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
            open=partial(_open, place, scan, inventory, missing),
        )
    return candidates


def _identity(image: Image) -> tuple:
    """What an image shares with its copies."""
    return image.position, image.fields.get("SOPInstanceUID") or image.file.path


def _refuse(place: Path, inventory: Inventory) -> None:
    if place in inventory.damaged or (inventory.damaged and not place.is_file()):
        raise FileError(place if place.is_file() else min(inventory.damaged), _DAMAGED)
    raise FileError(
        place,
        "holds no slices of a scan: localisers, reports and pictures without a position in the "
        "patient do not count. Open the folder of the reconstructed series.",
    )


def _open(
    place: Path, scan: PhasedImages, inventory: Inventory, missing: str | None
) -> VolumeSequence:
    series = {image.fields.get("SeriesInstanceUID", "") for image in scan.images}
    whole = {image.fields.get("SOPInstanceUID", "") for image in scan.images}
    for path, fields in inventory.damaged.items():
        if fields.get("SeriesInstanceUID") in series and fields.get("SOPInstanceUID") not in whole:
            raise FileError(path, _DAMAGED)
    grid = lay_out(place, scan, missing)
    first = grid.images[0, 0]
    notes = [*grid.notes, *uneven_steps(grid.phases)]
    if scan.inferred:
        notes.append(f"The phases were {scan.source}. Check their order.")
    if len(scan.names) == 1 and place.is_file() and _is_one_phase(first):
        notes.append("This is one phase of a gated scan. For all, open the folder above its own.")
    unused = inventory.set_aside + Counter({"damaged files": len(inventory.damaged)})
    notes += [f"Set aside {kind}: {count}." for kind, count in unused.items()]
    return VolumeSequence(
        image_slabs(grid.images),
        grid.affine,
        grid.phases,
        scan.source,
        _modality(first),
        read_options={"missing": missing} if missing else {},
        notes=notes,
        ordering="sequence" if _is_open_ended(scan) else "cycle",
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
        "with contrast" if has_contrast(first) else "",
    ]
    return ", ".join(filter(None, parts))


def _is_open_ended(scan: PhasedImages) -> bool:
    """Whether phases that are only counted can be told not to go round."""
    if len(scan.names) == 1 or not scan.names[0].isdecimal():
        return False
    if span := stated_range(scan.images[0]):
        first, last, unit = span
        names = [f"{value:.1f}{unit}" for value in np.linspace(first, last, len(scan.names))]
        return is_part_of_cycle(names, heart_rate(scan.images[:1]))
    return bool(pauses(scan.volumes).sum() > LONGEST_CYCLE)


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
