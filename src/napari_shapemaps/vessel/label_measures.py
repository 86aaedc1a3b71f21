"""Volume, density and sections of any label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_shapemaps.errors import InputError
from napari_shapemaps.intervals import estimate_columns
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.vectors import moved
from napari_shapemaps.vessel.label_outlines import Labelled
from napari_shapemaps.vessel.sac import section_columns
from napari_shapemaps.volumes import VolumeSequence, check_scan

NOISE_GRAIN = 8
"""Voxels that share their noise, in a scan reconstructed with a usual kernel."""


@dataclass(frozen=True, eq=False, repr=False)
class LabelMeasures:
    """The figures of labels, as `measure_labels` gives them.

    The errors are those of the voxels and the noise. They take the label itself as right.
    """

    labels: pd.DataFrame
    """A row for each label and phase: volume, mean value, length and largest diameter."""
    profile: pd.DataFrame
    """A row for each section across each label's own centreline, in each phase of the labels."""


def measure_labels(
    volumes: VolumeSequence, labels: LabelVolume, progress: Progress = silent
) -> LabelMeasures:
    """Measure each label of a segmentation, such as one from TotalSegmentator or 3D Slicer.

    Parameters
    ----------
    volumes
        The scan.
    labels
        On any grid that overlaps it, of one phase or of each.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    LabelMeasures
        Sections follow the longest path through a label's largest piece.
    """
    check_scan(volumes)
    check_is_labels(labels)
    on_scan = labels.on_grid_of(volumes)
    own = labels.volumes if labels.volumes.units == volumes.units else on_scan.volumes
    rows, profiles = [], []
    shapes: dict[int, dict] = {}
    for phase, phase_name in enumerate(volumes.phases):
        if phase < own.n_phases:
            voxels, placed = own.volume(phase), on_scan.volumes.volume(phase)
            boxes, shapes = _boxes(placed), {}
            present = _boxes(voxels)
            for done, (value, box) in enumerate(present.items()):
                progress((phase + done / len(present)) / own.n_phases, "Measuring labels")
                name = labels.legend[value].name if value in labels.legend else f"label {value}"
                affine = own.affine.copy()
                affine[:3, 3] = moved(own.affine, np.array([part.start for part in box[::-1]]))
                shapes[value], profile = _shape(Labelled(voxels[box] == value, affine), name)
                profiles.append(
                    pd.DataFrame({"label": value, "name": name, "phase": phase_name} | profile)
                )
        image = volumes.volume(phase)
        for value, shape in shapes.items():
            box = boxes.get(value, (slice(0),) * 3)
            density = _density(image[box][placed[box] == value])
            rows.append(
                pd.DataFrame({"label": value, "name": "", "phase": phase_name} | shape | density)
            )
    if not rows:
        raise InputError("The labels are empty: every voxel is 0.")
    table = pd.concat(rows).sort_values("label", kind="stable", ignore_index=True)
    return LabelMeasures(table, pd.concat(profiles, ignore_index=True))


def check_is_labels(labels: object) -> None:
    if not isinstance(labels, LabelVolume):
        raise InputError(
            f"Labels are a LabelVolume, not {type(labels).__name__}. Open files with read_labels, "
            "or wrap an array as LabelVolume(VolumeSequence(voxels, affine))."
        )


def _boxes(voxels: np.ndarray) -> dict[int, tuple[slice, ...]]:
    values = np.unique(voxels[voxels > 0])
    boxes = ndimage.find_objects(np.searchsorted(values, voxels, "right").astype(np.int32))
    return dict(zip(map(int, values), boxes, strict=True))


def _shape(labelled: Labelled, name: str) -> tuple[dict, dict]:
    mask, voxel = labelled.mask > 0, abs(np.linalg.det(labelled.affine)) / 1000
    # Each voxel of the surface is right to within a half, and neighbours err together.
    rim = np.count_nonzero(mask & ~ndimage.binary_erosion(mask))
    outline = labelled.outline(name, labelled.centreline())
    at = [int(outline.largest_diameters.argmax())]
    figures = estimate_columns(
        volume_ml=(np.array([mask.sum() * voxel]), 0.45 * rim**0.75 * voxel),
        length_mm=(outline.axis.along[-1:], labelled.spacing.max()),
        diameter_mm=(outline.largest_diameters[at], outline.diameter_deviations[at]),
        area_mm2=(outline.areas[at], outline.area_deviations[at]),
    )
    return {"name": name} | figures, section_columns(outline)


def _density(values: np.ndarray) -> dict[str, np.ndarray]:
    values = values.astype(float) if len(values) else np.array([np.nan])
    deviation = values.std() / np.sqrt(max(len(values) / NOISE_GRAIN, 1))
    return estimate_columns(mean_hu=(np.array([values.mean()]), deviation))
