"""The scans among DICOM files, described and ready to open."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.candidates import Candidate
from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    has_contrast,
    seconds,
)
from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, heart_rate
from napari_shapemaps.io.volume_formats.dicom.copies import without_copies
from napari_shapemaps.io.volume_formats.dicom.grid import lay_out
from napari_shapemaps.io.volume_formats.dicom.grouping import group_into_scans
from napari_shapemaps.io.volume_formats.dicom.images import (
    SEGMENTATIONS,
    Damage,
    Image,
    Inventory,
    forget_scrambled_uids,
    numbers,
    read_images,
)
from napari_shapemaps.io.volume_formats.dicom.levels import usual_step
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages
from napari_shapemaps.io.volume_formats.dicom.pixels import image_slabs
from napari_shapemaps.io.volume_formats.dicom.purposes import (
    is_incidental,
    is_open_ended,
    plainly_gated,
)
from napari_shapemaps.io.volume_formats.phase_names import uneven_steps
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_REPEATS = (
    "holds the same place taken again and again, as in bolus tracking, and no gated scan. "
    "Open it as a sequence nevertheless?"
)
_MODALITIES = ("CT", "MR", "PT", "NM", "US", "XA")


def dicom_candidates(
    place: Path, files: Sequence[Path], missing: str | None, progress: Progress
) -> dict[str, Candidate]:
    """The scans by their first series number. If `place` is a file, only those it is part of."""
    inventory, is_file = read_images(files, progress), place.is_file()
    originals = without_copies(inventory.images)
    if len(originals) < len(inventory.images):
        copies = {each.file for each in inventory.images} - {each.file for each in originals}
        inventory.set_aside |= {each.path: "copies of other files" for each in copies}
    named = {_identity(each) for each in inventory.images if is_file and each.file.path == place}
    forget_scrambled_uids(originals)
    scans, guesses = group_into_scans(originals)
    if is_file:
        scans = [each for each in scans if named & {*map(_identity, each.images)}]
        guesses = []
    if not scans:
        _refuse(place, inventory)
    studies = sorted({_study(scan.images[0]) for scan in scans})
    scans.sort(key=lambda scan: (_study(scan.images[0]), _series_numbers(scan), _start(scan)))
    candidates, seen = {}, Counter[int]()
    preferred = plainly_gated(scans)
    for scan in (*scans, *guesses):
        number = _series_numbers(scan)[0]
        seen[number] += 1
        description = _describe(scan)
        if len(studies) > 1:
            description += f", study {studies.index(_study(scan.images[0])) + 1} by date"
        candidates[f"{number}.{seen[number]}".removesuffix(".1")] = Candidate(
            description,
            gated=any(scan is each for each in preferred),
            open=partial(_open, place, scan, inventory, missing),
            incidental=is_incidental(scan),
            question=_REPEATS if is_incidental(scan) and len(scan.names) > 1 else "",
        )
    return candidates


def _identity(image: Image) -> tuple:
    """What an image shares with its copies."""
    return image.position, image.fields.get("SOPInstanceUID") or image.file.path


def _refuse(place: Path, inventory: Inventory) -> None:
    if place in inventory.damaged or (inventory.damaged and not place.is_file()):
        path = place if place.is_file() else min(inventory.damaged)
        raise FileError(path, inventory.damaged[path].problem)
    kinds = [inventory.set_aside.get(place)] if place.is_file() else inventory.set_aside.values()
    if SEGMENTATIONS in kinds:
        raise FileError(
            place,
            "holds a DICOM segmentation and no scan. Open a SEG file by itself, as labels. "
            "Save RTSTRUCT contours as .seg.nrrd first, as 3D Slicer can.",
        )
    raise FileError(
        place,
        "holds no slices of a scan: localisers, reports and pictures without a position in the "
        "patient do not count. Open the folder of the reconstructed series.",
    )


def _open(
    place: Path, scan: PhasedImages, inventory: Inventory, missing: str | None
) -> VolumeSequence:
    for path, damage in inventory.damaged.items():
        if _may_belong(damage, scan):
            raise FileError(path, damage.problem)
    grid = lay_out(place, scan, missing)
    first = grid.images[0, 0]
    notes = [*grid.notes, *uneven_steps(grid.phases)]
    if scan.inferred:
        notes.append(f"The phases were {scan.source}. Check their order.")
    if len(scan.names) == 1 and place.is_file() and _is_one_phase(first):
        notes.append("This is one phase of a gated scan. For all, open the folder above its own.")
    unused = Counter([*inventory.set_aside.values(), *["damaged files"] * len(inventory.damaged)])
    notes += [f"Set aside {kind}: {count}." for kind, count in unused.items()]
    return VolumeSequence(
        image_slabs(grid.images),
        grid.affine,
        grid.phases,
        scan.source,
        _modality(first),
        read_options={"missing": missing} if missing else {},
        notes=notes,
        ordering="sequence" if is_open_ended(scan) else "cycle",
        heart_rate=heart_rate(grid.images[0]),
        window=_window(grid.images[0, grid.images.shape[1] // 2]),
    )


def _may_belong(damage: Damage, scan: PhasedImages) -> bool:
    """Whether the scan lacks a file of its series, or one that holds a whole phase."""
    fields, first = damage.fields, scan.images[0].fields
    if any(
        fields.get("SOPInstanceUID", 0) == each.fields.get("SOPInstanceUID") for each in scan.images
    ):
        return False  # it is a copy
    series = {image.fields.get("SeriesInstanceUID", "") for image in scan.images}
    is_volume = sum(numbers(fields.get("NumberOfFrames", ""))) > 1
    is_alike = all(fields.get(key) == first.get(key) for key in ("Modality", "Rows", "Columns"))
    return fields.get("SeriesInstanceUID") in series or (is_volume and is_alike)


def _describe(scan: PhasedImages) -> str:
    first, series, heights = scan.images[0], _series_numbers(scan), scan.heights
    size = f"{first.fields['Columns']} × {first.fields['Rows']} × {len(heights)} voxels"
    phases = f"{len(scan.names)} phases ({scan.names[0]} to {scan.names[-1]})"
    kernel = re.fullmatch(
        r"[A-Z]{1,2}[a-z]?\d{0,2}[a-z]?|STANDARD|SOFT|DETAIL|BONE|LUNG",
        first.fields.get("ConvolutionKernel", "").split("\\")[0],
    )
    span = f"{series[0]} to {series[-1]}" if len(series) > 1 else series[0]
    parts = [
        f"{_modality(first)} series {span}".strip(),
        f"{phases if len(scan.names) > 1 else '1 phase'} of {size}",
        f"{usual_step(heights):.3g} mm apart" if len(heights) > 1 else "",
        f"kernel {kernel[0]}" if kernel else "",
        f"{energy:g} keV" if (energy := first.number("MonoenergeticEnergyEquivalent")) else "",
        "with contrast" if has_contrast(first) else "",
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


def _start(scan: PhasedImages) -> tuple[float, float]:
    """Orders the scans of one series."""
    first = scan.images[0]
    return float(np.nan_to_num(seconds([first])[0])), first.number("InstanceNumber")


def _study(image: Image) -> tuple[str, str]:
    return image.fields.get("StudyDate", ""), image.fields.get("StudyInstanceUID", "")
