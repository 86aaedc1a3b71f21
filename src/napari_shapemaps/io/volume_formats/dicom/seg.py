"""DICOM segmentations (PS3.3 A.51): a frame for each structure in each slice that it reaches."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import iter_pixels

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import reading
from napari_shapemaps.io.volume_formats.colour_tables import unnamed_label
from napari_shapemaps.io.volume_formats.dicom.headers import HeaderReader
from napari_shapemaps.io.volume_formats.dicom.levels import SAME_PLACE
from napari_shapemaps.io.volume_formats.label_values import smaller_on_top
from napari_shapemaps.io.volume_formats.slabs import check_size
from napari_shapemaps.label_volume import Label, LabelLegend
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

_OFF_GRID = 0.2
"""Share of a voxel by which a frame may miss its place, since positions are written rounded."""
_ADVICE = "Save this segmentation as .seg.nrrd, as 3D Slicer can."


def is_seg(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            header = HeaderReader().read(file)
    except Exception:  # pydicom has many ways to fail, and reading it as a scan names the fault
        return False
    return header is not None and header.fields.get("Modality") == "SEG"


def read_seg(path: Path, progress: Progress) -> tuple[VolumeSequence, LabelLegend]:
    """All structures in one volume, with the smaller ones on top. Fractions count from a half."""
    with reading(path):
        seg = dcmread(path)
        if not {"SegmentSequence", "PerFrameFunctionalGroupsSequence"} <= set(seg.dir()):
            raise FileError(path, f"does not list its structures and frames. {_ADVICE}")
        frames = seg.PerFrameFunctionalGroupsSequence
        if len(frames) != seg.get("NumberOfFrames", 1):
            raise FileError(path, "declares another number of frames than it describes.")
        affine, levels = _grid(path, seg)
        check_size(path, shape := (1, max(levels) + 1, seg.Rows, seg.Columns), np.dtype(np.uint8))
        places: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for done, (frame, pixels) in enumerate(zip(frames, _planes(seg), strict=True)):
            progress(done / len(frames), "Reading labels")
            for number, inside in _structures(seg, frame, pixels).items():
                if levels[done] in places[number]:
                    raise FileError(path, f"has one slice of a structure twice. {_ADVICE}")
                places[number][levels[done]] = np.flatnonzero(inside) + levels[done] * inside.size
        legend = {
            each.SegmentNumber: Label(each.SegmentLabel, unnamed_label(each.SegmentNumber).colour)
            for each in seg.SegmentSequence
        }
    regions = {number: np.concatenate([*slices.values()]) for number, slices in places.items()}
    voxels, notes = smaller_on_top(regions, shape)
    return VolumeSequence(voxels, affine, paths=(path,), notes=notes), legend


def _planes(seg: Dataset) -> Iterable[np.ndarray]:
    """One at a time, which pydicom cannot do where frames of single bits end within a byte."""
    if seg.Rows * seg.Columns % 8:
        return seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    return iter_pixels(seg)


def _group(seg: Dataset, frame: Dataset, keyword: str) -> Dataset:
    return (frame.get(keyword) or seg.SharedFunctionalGroupsSequence[0][keyword].value)[0]


def _structures(seg: Dataset, frame: Dataset, pixels: np.ndarray) -> dict[int, np.ndarray]:
    if seg.get("SegmentationType") == "LABELMAP":
        return {value: pixels == value for value in np.unique(pixels).tolist() if value}
    number = _group(seg, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber
    return {number: pixels >= seg.get("MaximumFractionalValue", 1) / 2}


def _grid(path: Path, seg: Dataset) -> tuple[np.ndarray, list[int]]:
    """The affine, and each frame's slice. Empty slices have no frame."""
    frames = seg.PerFrameFunctionalGroupsSequence
    plane, measures = (
        _group(seg, frames[0], name)
        for name in ("PlaneOrientationSequence", "PixelMeasuresSequence")
    )
    positions = np.array(
        [_group(seg, each, "PlanePositionSequence").ImagePositionPatient for each in frames], float
    )
    across, down = np.array(plane.ImageOrientationPatient, float).reshape(2, 3)
    heights = positions @ (normal := np.cross(across, down))
    gaps = np.diff(np.sort(heights))
    stated = abs(float(measures.get("SpacingBetweenSlices") or 0))
    apart = min(
        gaps[gaps > SAME_PLACE], default=stated or float(measures.get("SliceThickness") or 1)
    )
    if 0 < stated < apart and abs(apart / stated - round(apart / stated)) < _OFF_GRID / 2:
        apart = stated
    levels = np.concatenate([[0], np.round(gaps / apart).cumsum()])[heights.argsort().argsort()]
    first, last = positions[levels.argmin()], positions[levels.argmax()]
    step = (last - first) / levels.max() if levels.max() else apart * normal
    between_rows, between_columns = map(float, measures.PixelSpacing)
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * between_columns, down * between_rows, step, first])
    misses = np.linalg.solve(affine[:3, :3], (positions - first - np.outer(levels, step)).T)
    if np.abs(misses).max() > _OFF_GRID:
        raise FileError(path, f"has slices that lie on no even grid. {_ADVICE}")
    return affine, levels.astype(int).tolist()
